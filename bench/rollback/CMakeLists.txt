cushion_cuda_program(rollback_costs SOURCES costs.cu)
