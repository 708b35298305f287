# The tests of `cushion check`.
cushion_gpu_test(test_scheduler SOURCES scheduler.c LIBRARIES check)
cushion_test(check_injectable SOURCES injectable.c LIBRARIES ptx_test_support passes
             DEPENDS cushion-check-worker)

cushion_cuda_program(check_victim SOURCES victim.cu)
add_library(check_sabotage MODULE sabotage.c)
target_link_libraries(check_sabotage PRIVATE ptx)
target_link_options(check_sabotage PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(check_sabotage PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

set(needs cushion cushion-check-worker cushion-preload vgpu check_sabotage check_victim)
cushion_gpu_test(check_data_faults SOURCES data_faults.c DEPENDS ${needs})
cushion_test(check_isolation SOURCES isolation.c LIBRARIES check DEPENDS ${needs})
cushion_test(check_operations SOURCES operations.c DEPENDS ${needs})
