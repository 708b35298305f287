set(ptx ${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx)
add_custom_command(OUTPUT ${ptx} DEPENDS kernels.cu
                   COMMAND ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_90 ${CUSHION_NVCC_WARNINGS} -o ${ptx}
                           ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu)
add_executable(bench_vgpu speed.c ${ptx})
target_compile_definitions(bench_vgpu PRIVATE KERNELS_PATH="${ptx}")
target_link_libraries(bench_vgpu PRIVATE engine_job)
set_target_properties(bench_vgpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
