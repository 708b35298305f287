cushion_cuda_program(rollback_cases SOURCES cases.cu FLAGS -arch=sm_90 -lineinfo)
cushion_cuda_program(rollback_debug SOURCES small.cu FLAGS -arch=sm_90 -G)
cushion_cuda_program(rollback_linked SOURCES small.cu)
set_target_properties(rollback_linked PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
cushion_cuda_program(random_kernels SOURCES random_kernels.c RUNTIME None LIBRARIES virtual_cuda)
set_target_properties(random_kernels PROPERTIES SKIP_BUILD_RPATH ON)
cushion_gpu_test(test_rollback SOURCES test_rollback.c
                 DEPENDS cushion-check-worker checkpoints papers random_kernels
                         rollback_cases rollback_debug rollback_linked)
cushion_test(test_checkpoint_pass SOURCES test_checkpoint_pass.c LIBRARIES ptx_test_support passes)
