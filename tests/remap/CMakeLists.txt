cushion_cuda_program(remap_cases LIBRARIES witness SOURCES ../fence/programs/runtime.cu
                     programs/blocks.cu programs/transfers.cu programs/waiting.cu
                     programs/threads.cu programs/limits.cu)
target_include_directories(remap_cases PRIVATE ${PROJECT_SOURCE_DIR}/tests)
cushion_gpu_test(test_strategies SOURCES test_strategies.c ../fence/fenced.c
                 DEPENDS remap_cases fence_cases fence_cases_static fence_cases_no_ptx driver_cases)
cushion_test(test_remap_pass SOURCES test_remap_pass.c LIBRARIES ptx_test_support passes
             DEPENDS ptx_samples)
