# The virtual GPU: stand-ins for NVIDIA's libraries, under their names, in lib/cushion/virtual.

add_subdirectory(card)
add_subdirectory(engine)
add_custom_target(vgpu)
list(GET CUDAToolkit_INCLUDE_DIRS 0 headers)

# Writes a table for one library by running an awk script, with further arguments, on toolkit files.
function(vgpu_table target table script)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${target}/${table})
    list(GET ARGN -1 input)
    add_custom_command(OUTPUT ${output} DEPENDS ${script} ${input} VERBATIM
                       COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN} > ${output})
    target_sources(${target} PRIVATE ${output})
endfunction()

# Builds target virtual_NAME as libNAME.so.VERSION. It binds to its own symbols, so that its inner
# calls, and the addresses that it hands out, do not lead back into the preloaded library.
function(vgpu_library name version)
    set(target virtual_${name})
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
    add_library(${target} SHARED ${ARGN})
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target})
    target_link_libraries(${target} PRIVATE base)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic,--exclude-libs,ALL,-z,nodelete)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                          LIBRARY_OUTPUT_DIRECTORY ${CUSHION_LIB_DIR}/virtual)
    add_dependencies(vgpu ${target})
endfunction()

# The same for a library above the driver. NVIDIA's own gives the list of its functions, and its
# name is also the version of each.
function(vgpu_upper_library name)
    set(target virtual_${name})
    set(version ${CUDAToolkit_VERSION_MAJOR})
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target})
    vgpu_library(${name} ${version} ${ARGN} shim/unsupported.c)
    add_custom_command(OUTPUT ${folder}/symbols.txt VERBATIM
                       COMMAND ${CMAKE_NM} -D --defined-only ${CUDA_${name}_LIBRARY} > ${folder}/symbols.txt)
    vgpu_table(${target} entries.def shim/exports.awk ${folder}/symbols.txt)
    file(CONFIGURE OUTPUT ${folder}/versions.map CONTENT "lib${name}.so.${version} { global: *; };")
    target_link_options(${target} PRIVATE LINKER:--version-script=${folder}/versions.map)
    target_link_libraries(${target} PRIVATE virtual_cuda)
endfunction()

file(GLOB typedefs ${headers}/cuda*Typedefs.h)

file(GLOB sources CONFIGURE_DEPENDS cuda/*.c)
vgpu_library(cuda 1 ${sources} shim/unsupported.c)
vgpu_table(virtual_cuda entries.def cuda/entries.awk ${typedefs})
vgpu_table(virtual_cuda errors.def shim/errors.awk -v "pattern=^CUDA_(SUCCESS|ERROR_)" ${headers}/cuda.h)
target_link_libraries(virtual_cuda PRIVATE vgpu_card vgpu_engine ptx)

vgpu_library(nvidia-ml 1 nvml/library.c nvml/readings.c nvml/settings.c)
target_link_libraries(virtual_nvidia-ml PRIVATE vgpu_card)

file(GLOB sources CONFIGURE_DEPENDS cudart/*.c)
vgpu_upper_library(cudart ${sources})
vgpu_table(virtual_cudart driver_entries.def cuda/entries.awk ${typedefs})
vgpu_table(virtual_cudart errors.def shim/errors.awk -v "pattern=^cuda(Success|Error)" ${headers}/driver_types.h)

vgpu_upper_library(cupti cupti/cupti.c)

set(products cublas/element.c cublas/product.c cublas/tile.c)
set_source_files_properties(${products} PROPERTIES COMPILE_OPTIONS -O3)
vgpu_upper_library(cublas cublas/gemm.c cublas/handle.c ${products})
vgpu_upper_library(cublasLt cublas/lt.c ${products})
foreach(target virtual_cublas virtual_cublasLt)
    vgpu_table(${target} errors.def shim/errors.awk -v "pattern=^CUBLAS_STATUS_" ${headers}/cublas_api.h)
    target_link_libraries(${target} PRIVATE virtual_cudart)
endforeach()
