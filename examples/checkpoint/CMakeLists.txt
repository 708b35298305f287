# Without contraction the CPU rounds as the GPU does.
cushion_cuda_program(checkpoints SOURCES main.cu FLAGS -arch=sm_90 -Xcompiler=-ffp-contract=off)
