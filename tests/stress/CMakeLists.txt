cushion_cuda_program(stress_churn SOURCES churn.cu LIBRARIES CUDA::cublas CUDA::cuda_driver)
cushion_embed_kernels(stress_churn marked_image marked.cu PTX 90)
cushion_embed_kernels(stress_churn unmarked_image unmarked.cu PTX 90)
cushion_gpu_test(test_stress SOURCES test_stress.c DEPENDS stress_churn)
