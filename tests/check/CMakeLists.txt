# The tests of `cushion check`.
cushion_gpu_test(test_scheduler SOURCES scheduler.c LIBRARIES check)
cushion_test(check_injectable SOURCES injectable.c LIBRARIES ptx_test_support passes
             DEPENDS cushion-check-worker)
