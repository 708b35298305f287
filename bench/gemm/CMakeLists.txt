foreach(name speed detection)
    cushion_cuda_program(gemm_${name} SOURCES ${name}.cu
                         LIBRARIES CUDA::cublas CUDA::cublasLt cushion-verify ${CMAKE_DL_LIBS})
endforeach()
