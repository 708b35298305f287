cushion_cuda_program(together_job SOURCES job.cu LIBRARIES CUDA::cublas)
cushion_gpu_test(test_together SOURCES test_together.c ../trace/events.c DEPENDS together_job)
