file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(steer STATIC ${sources})
cushion_embed_kernels(steer probe_image probe.cu)
target_link_libraries(steer PUBLIC driver)
