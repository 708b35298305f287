file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(remap STATIC ${sources})
cushion_embed_kernels(remap transfer_image transfer_kernel.cu)
target_link_libraries(remap PUBLIC passes driver)
