cushion_test(test_bench_runner SOURCES runner.c)
