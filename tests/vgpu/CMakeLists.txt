set(on_virtual_gpu cushion cushion-preload vgpu)

add_executable(vgpu_run_cases run_cases.c)
target_link_libraries(vgpu_run_cases PRIVATE test_support)
set_target_properties(vgpu_run_cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_dependencies(vgpu_run_cases ${on_virtual_gpu})

# A program of cases, run on the virtual GPU and, to show that the two agree, on a real one.
function(vgpu_cases name)
    cushion_cuda_program(vgpu_${name} ${ARGN})
    target_link_libraries(vgpu_${name} PRIVATE CUDA::cuda_driver)
    add_dependencies(vgpu_run_cases vgpu_${name})
    add_test(NAME vgpu_${name} COMMAND vgpu_run_cases virtual vgpu_${name})
    if(NOT name STREQUAL virtual_only)
        add_test(NAME vgpu_${name}_real COMMAND vgpu_run_cases real vgpu_${name})
        set_tests_properties(vgpu_${name}_real PROPERTIES LABELS gpu)
    endif()
endfunction()

foreach(name driver graphs launches memory streams thrust virtual_only)
    vgpu_cases(${name} SOURCES ${name}.cu)
endforeach()
vgpu_cases(per_thread SOURCES streams.cu FLAGS -arch=sm_90 --default-stream=per-thread)
vgpu_cases(linked SOURCES linked.cu linked_other.cu)
vgpu_cases(linked_debug SOURCES linked.cu linked_other.cu FLAGS -arch=sm_90 -G)
set_target_properties(vgpu_linked vgpu_linked_debug PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
vgpu_cases(gemm SOURCES gemm.cu LIBRARIES CUDA::cublas CUDA::cublasLt)

cushion_cuda_program(vgpu_no_ptx SOURCES one_launch.cu FLAGS -gencode=arch=compute_90,code=sm_90)
cushion_cuda_program(vgpu_static_runtime SOURCES one_launch.cu RUNTIME Static)
cushion_test(vgpu_messages SOURCES messages.c
             DEPENDS ${on_virtual_gpu} vgpu_virtual_only vgpu_no_ptx vgpu_static_runtime)
target_compile_definitions(vgpu_messages PRIVATE TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
