add_executable(bench_ptx bench_ptx.c)
target_link_libraries(bench_ptx PRIVATE passes)
set_target_properties(bench_ptx PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

# CUB is slow to compile, so only `run` asks for these.
function(bench_sample name source)
    add_custom_command(
        OUTPUT ${name}.ptx
        COMMAND ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_90 -o ${name}.ptx ${CMAKE_CURRENT_SOURCE_DIR}/${source}
        DEPENDS ${source})
endfunction()
bench_sample(library library.cu)
bench_sample(kernels ../inject/slowdown.cu)
add_custom_target(bench_ptx_samples DEPENDS library.ptx kernels.ptx bench_ptx)
target_compile_definitions(bench_ptx PRIVATE PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
