file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(inject STATIC ${sources})
cushion_embed_kernels(inject gemm_fault_image gemm_fault.cu)
target_link_libraries(inject PUBLIC passes product report)
