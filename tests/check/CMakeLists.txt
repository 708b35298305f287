# The tests of `cushion check`.
cushion_gpu_test(test_scheduler SOURCES scheduler.c LIBRARIES check)
