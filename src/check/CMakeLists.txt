file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(check STATIC ${sources})
cushion_embed_kernels(check scheduler_probe_image scheduler_probe.cu)
target_link_libraries(check PUBLIC driver faultmap inventory launch steer)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.c)
add_executable(cushion-check-worker ${worker_sources})
target_link_libraries(cushion-check-worker PRIVATE check)
set_target_properties(cushion-check-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CUSHION_LIB_DIR})
# The injector and the virtual GPU need PTX that has each generation's instructions.
cushion_embed_kernels(cushion-check-worker check_image worker/kernels.cu
                      PTX 75 80 89 90 MACHINE_CODE 75 80 89 90 100 120)
cushion_embed_kernels(cushion-check-worker check_wgmma_image worker/wgmma.cu PTX 90a MACHINE_CODE 90a)
