file(GLOB sources CONFIGURE_DEPENDS *.cu)
# Without contraction the CPU rounds as the GPU does.
cushion_cuda_program(papers SOURCES ${sources} FLAGS -arch=sm_90 -Xcompiler=-O3,-ffp-contract=off
                     LIBRARIES pthread)
