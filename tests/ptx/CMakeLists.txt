# What nvcc makes of our kernels, as ptx/NAME in the build. The injection tests use them too.
set(folder ${PROJECT_BINARY_DIR}/ptx)
file(MAKE_DIRECTORY ${folder})
function(compile_sample name source)
    add_custom_command(
        OUTPUT ${folder}/${name}
        COMMAND ${CMAKE_CUDA_COMPILER} ${CUSHION_NVCC_WARNINGS} ${ARGN} -o ${folder}/${name}
                ${CMAKE_CURRENT_SOURCE_DIR}/${source}
        DEPENDS ${source})
    set(samples ${samples} ${folder}/${name} PARENT_SCOPE)
endfunction()

compile_sample(plain.ptx everyday.cu -ptx -arch=sm_90)
compile_sample(debug.ptx everyday.cu -ptx -arch=sm_90 -G)
compile_sample(lineinfo.ptx everyday.cu -ptx -arch=sm_100 -lineinfo)
compile_sample(relocatable.ptx everyday.cu -ptx -arch=sm_75 -rdc=true)
compile_sample(hopper.ptx recent.cu -ptx -arch=sm_90a)
compile_sample(blackwell.ptx recent.cu -ptx -arch=sm_100a)

set(small scale.cu -fatbin)
compile_sample(zstd.fatbin ${small} -arch=sm_90)
compile_sample(lz4.fatbin ${small} -arch=sm_90 --compress-mode speed)
compile_sample(uncompressed.fatbin ${small} -arch=sm_90 --no-compress)
compile_sample(machine_code.fatbin ${small} -gencode=arch=compute_90,code=sm_90)
compile_sample(older_ptx.fatbin ${small} -gencode=arch=compute_90,code=sm_90
               -gencode=arch=compute_80,code=compute_80)
compile_sample(hopper_only.fatbin ${small} -arch=sm_90a)
set(targets 80 90 90a 100f)
list(TRANSFORM targets REPLACE ".+" "-gencode=arch=compute_\\0,code=compute_\\0")
compile_sample(many.fatbin ${small} ${targets})
add_custom_target(ptx_samples DEPENDS ${samples})

add_library(ptx_test_support STATIC support.c)
target_link_libraries(ptx_test_support PUBLIC test_support ptx)
target_compile_definitions(ptx_test_support PUBLIC PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")

cushion_test(test_ptx_parser SOURCES test_parser.c LIBRARIES ptx_test_support)
cushion_test(test_ptx_analysis SOURCES test_analysis.c LIBRARIES ptx_test_support)
cushion_test(test_ptx_fatbin SOURCES test_fatbin.c LIBRARIES ptx_test_support DEPENDS ptx_samples)
# Not CUDA::nvrtc, which would link the driver too.
cushion_test(test_ptx_round_trip SOURCES test_round_trip.c LIBRARIES ptx_test_support ${CUDA_nvrtc_LIBRARY}
             DEPENDS ptx_samples)
target_compile_definitions(test_ptx_round_trip PRIVATE CUDA_HOME="${CUDAToolkit_BIN_DIR}/..")
# NVRTC opens its built-ins by name. Unlike a RUNPATH, the program's RPATH serves that search too.
target_link_options(test_ptx_round_trip PRIVATE LINKER:--disable-new-dtags)
