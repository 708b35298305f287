cushion_gpu_test(test_papers SOURCES test_papers.c DEPENDS bench_papers)
