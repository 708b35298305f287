cushion_cuda_program(gemm_products SOURCES products.cu LIBRARIES CUDA::cublas CUDA::cublasLt)
cushion_cuda_program(gemm_hard SOURCES hard.cu LIBRARIES CUDA::cublas CUDA::cublasLt)
cushion_cuda_program(gemm_api SOURCES api.cu LIBRARIES CUDA::cublas CUDA::cublasLt cushion-verify)
cushion_cuda_program(gemm_rounding SOURCES rounding.cu
                     LIBRARIES CUDA::cublas CUDA::cublasLt cushion-verify)
# The host's answers are most of their time.
foreach(program gemm_products gemm_api gemm_rounding)
    target_compile_options(${program} PRIVATE -O2)
endforeach()

# It calls the module as the preloaded library does.
cushion_cuda_program(gemm_exposed SOURCES exposed.c LIBRARIES gemm CUDA::cudart CUDA::cublas)
cushion_gpu_test(test_exposed SOURCES test_exposed.c DEPENDS gemm_exposed)

cushion_test(test_verify_parts SOURCES test_parts.c LIBRARIES gemm)
cushion_gpu_test(test_verify SOURCES test_verify.c
                 DEPENDS gemm_products gemm_hard gemm_api gemm_rounding cushion-retry)

# Needs a real GPU, and a python3 with pytest and PyTorch.
add_test(NAME verify_pytorch COMMAND python3 -m pytest -v -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(verify_pytorch PROPERTIES LABELS gpu TIMEOUT 900
                     ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CUSHION_BIN_DIR})
