cushion_cuda_program(inject_kernels SOURCES kernels.cu scale.cu)
cushion_cuda_program(inject_kernels_no_ptx SOURCES kernels.cu scale.cu FLAGS -gencode=arch=compute_90,code=sm_90)
cushion_cuda_program(inject_kernels_linked SOURCES kernels.cu scale.cu)
set_target_properties(inject_kernels_linked PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
cushion_cuda_program(inject_products SOURCES products.cu LIBRARIES CUDA::cublas CUDA::cublasLt)

foreach(name loads contexts mishaps)
    add_executable(inject_${name} ${name}.c)
    cushion_embed_kernels(inject_${name} ${name}_image scale.cu)
    target_link_libraries(inject_${name} PRIVATE virtual_cuda)
    set_target_properties(inject_${name} PROPERTIES SKIP_BUILD_RPATH ON
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
endforeach()

cushion_gpu_test(test_inject_run SOURCES test_inject_run.c
                 DEPENDS inject_kernels inject_kernels_no_ptx inject_kernels_linked inject_products
                         inject_loads inject_contexts inject_mishaps ptx_samples)
