file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(check STATIC ${sources})
cushion_embed_kernels(check scheduler_probe_image scheduler_probe.cu)
target_link_libraries(check PUBLIC driver faultmap inventory launch steer)
