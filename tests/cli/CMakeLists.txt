add_executable(cli_guest guest.c)
target_link_libraries(cli_guest PRIVATE report)
set_target_properties(cli_guest PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

cushion_cuda_program(cli_static_runtime SOURCES device_name.cu RUNTIME Static)

foreach(name map report run signals)
    cushion_test(cli_${name} SOURCES ${name}.c DEPENDS cushion cushion-preload vgpu cli_guest)
endforeach()
add_dependencies(cli_run cli_static_runtime)
