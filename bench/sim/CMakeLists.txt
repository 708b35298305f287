add_executable(bench_sim bench_sim.c)
target_link_libraries(bench_sim PRIVATE sim synthetic_trace)
set_target_properties(bench_sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
