cushion_cuda_program(inject_kernels SOURCES kernels.cu scale.cu)
cushion_cuda_program(inject_kernels_no_ptx SOURCES kernels.cu scale.cu FLAGS -gencode=arch=compute_90,code=sm_90)
cushion_cuda_program(inject_products SOURCES products.cu LIBRARIES CUDA::cublas CUDA::cublasLt)

add_executable(inject_loads loads.c)
cushion_embed_kernels(inject_loads scale_image scale.cu)
target_link_libraries(inject_loads PRIVATE virtual_cuda)
set_target_properties(inject_loads PROPERTIES SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

cushion_gpu_test(test_inject_run SOURCES test_inject_run.c
                 DEPENDS inject_kernels inject_kernels_no_ptx inject_products inject_loads)
