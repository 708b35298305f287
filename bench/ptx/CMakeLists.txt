add_executable(bench_ptx bench_ptx.c)
target_link_libraries(bench_ptx PRIVATE passes)
set_target_properties(bench_ptx PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
