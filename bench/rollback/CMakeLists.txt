cushion_cuda_program(rollback_costs SOURCES costs.cu)
add_executable(rollback_discovery discovery.c)
target_link_libraries(rollback_discovery PRIVATE rollback)
add_executable(rollback_protect protect.c)
target_link_libraries(rollback_protect PRIVATE passes)
set_target_properties(rollback_discovery rollback_protect PROPERTIES BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR}
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
