add_executable(energy_table table.c)
target_link_libraries(energy_table PRIVATE energy)
set_target_properties(energy_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
