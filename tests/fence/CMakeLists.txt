add_library(witness OBJECT programs/witness.c)
target_link_libraries(witness PUBLIC base)

set(basic programs/runtime.cu programs/launches.cu)
cushion_cuda_program(fence_cases LIBRARIES witness SOURCES ${basic} programs/streams.cu
                     programs/held.cu programs/memory.cu programs/graphs.cu)
cushion_cuda_program(fence_cases_static RUNTIME Static SOURCES ${basic} LIBRARIES witness)
cushion_cuda_program(fence_cases_no_ptx RUNTIME Static SOURCES ${basic} LIBRARIES witness
                     FLAGS -gencode=arch=compute_90,code=sm_90)
cushion_cuda_program(fence_cases_per_thread SOURCES ${basic} LIBRARIES witness
                     FLAGS -arch=sm_90 --default-stream=per-thread)
cushion_cuda_program(fence_cases_nested SOURCES programs/runtime.cu programs/nested.cu
                     LIBRARIES witness)
set_target_properties(fence_cases_nested PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

add_executable(driver_cases programs/driver.c)
cushion_embed_kernels(driver_cases witness_image programs/driver_kernel.cu PTX 90 MACHINE_CODE 90)
target_compile_options(driver_cases PRIVATE $<$<COMPILE_LANGUAGE:C>:-Wno-deprecated-declarations>)
target_link_libraries(driver_cases PRIVATE witness driver virtual_cuda)
add_executable(starter programs/starter.c)
add_library(unknown_import MODULE programs/unknown_import.c)
target_link_libraries(unknown_import PRIVATE virtual_cuda)
add_library(plugin MODULE programs/plugin.c)
target_link_libraries(plugin PRIVATE virtual_cuda)
add_library(lazy_stub SHARED programs/lazy_stub.c)
add_executable(stub_user programs/stub_user.c)
target_link_libraries(stub_user PRIVATE lazy_stub)
set_target_properties(lazy_stub stub_user PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
add_library(user_preload MODULE programs/user_preload.c)
add_library(profiler MODULE programs/profiler.c)
target_link_libraries(profiler PRIVATE -Wl,--no-as-needed virtual_cuda)
# They link to the virtual driver for its names only, and must load whichever one the run has.
set_target_properties(driver_cases starter plugin unknown_import user_preload profiler
                      PROPERTIES SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

set(needs fence_cases fence_cases_static fence_cases_no_ptx
          fence_cases_per_thread fence_cases_nested driver_cases starter plugin stub_user
          unknown_import user_preload profiler)
add_custom_target(fence_tests)
foreach(name fence_work fence_processes fence_refusals)
    cushion_gpu_test(test_${name} SOURCES test_${name}.c fenced.c DEPENDS ${needs})
    add_dependencies(fence_tests test_${name})
endforeach()
