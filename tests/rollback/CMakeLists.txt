cushion_cuda_program(rollback_cases SOURCES cases.cu FLAGS -arch=sm_90 -lineinfo)
cushion_cuda_program(rollback_debug SOURCES small.cu FLAGS -arch=sm_90 -G)
cushion_cuda_program(rollback_linked SOURCES small.cu)
set_target_properties(rollback_linked PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
cushion_cuda_program(random_kernels SOURCES random_kernels.c RUNTIME None LIBRARIES virtual_cuda)
cushion_cuda_program(load_module SOURCES load_module.c RUNTIME None LIBRARIES virtual_cuda)
set_target_properties(random_kernels load_module PROPERTIES SKIP_BUILD_RPATH ON)
cushion_cuda_program(everyday_marked SOURCES everyday.cu FLAGS -arch=sm_90 -lineinfo)
cushion_cuda_program(everyday_unmarked SOURCES everyday.cu FLAGS -arch=sm_90 -lineinfo -DUNMARKED)

set(machine_code ${PROJECT_BINARY_DIR}/programs/marked)
set(compile ${CMAKE_CUDA_COMPILER} -gencode arch=compute_90,code=sm_90
            -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/small.cu)
add_custom_command(OUTPUT ${machine_code}.cubin ${machine_code}.fatbin
                   COMMAND ${compile} -cubin -o ${machine_code}.cubin
                   COMMAND ${compile} -fatbin -Xfatbin=-compress-all -o ${machine_code}.fatbin
                   DEPENDS small.cu ${PROJECT_SOURCE_DIR}/include/cushion/checkpoint.h VERBATIM)
add_custom_target(marked_machine_code DEPENDS ${machine_code}.cubin ${machine_code}.fatbin)

cushion_gpu_test(test_rollback SOURCES test_rollback.c runs.c
                 DEPENDS cushion-check-worker checkpoints papers random_kernels
                         rollback_cases rollback_debug rollback_linked load_module marked_machine_code)
cushion_gpu_test(test_everyday_kernels SOURCES test_everyday_kernels.c runs.c
                 DEPENDS everyday_marked everyday_unmarked)
cushion_test(test_checkpoint_pass SOURCES test_checkpoint_pass.c LIBRARIES ptx_test_support passes)
