add_executable(papers_chart chart.c)
target_link_libraries(papers_chart PRIVATE base)
set_target_properties(papers_chart PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

add_custom_target(bench_papers)
add_dependencies(bench_papers cushion cushion-preload papers papers_chart)
