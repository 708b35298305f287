cushion_cuda_program(rollback_costs SOURCES costs.cu)
target_include_directories(rollback_costs PRIVATE ${PROJECT_SOURCE_DIR}/examples)
