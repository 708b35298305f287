cushion_cuda_program(inject_slowdown SOURCES slowdown.cu)
