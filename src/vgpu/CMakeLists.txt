# The virtual GPU: stand-ins for NVIDIA's libraries, under their names, in lib/cushion/virtual.

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/engine/CMakeLists.txt)
    add_subdirectory(engine)
endif()
add_custom_target(vgpu)
list(GET CUDAToolkit_INCLUDE_DIRS 0 headers)

# Writes a table for one library by running an awk script, with further arguments, on toolkit files.
function(vgpu_table target table script)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${target}/${table})
    add_custom_command(OUTPUT ${output} DEPENDS ${script} VERBATIM
                       COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN} > ${output})
    target_sources(${target} PRIVATE ${output})
endfunction()

# Builds target virtual_NAME as libNAME.so.VERSION. It binds to its own symbols, so that its inner
# calls, and the addresses that it hands out, do not lead back into the preloaded library.
function(vgpu_library name version)
    set(target virtual_${name})
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
    add_library(${target} SHARED ${ARGN} shim/unsupported.c)
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target})
    target_link_libraries(${target} PRIVATE base)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic,--exclude-libs,ALL,-z,nodelete)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                          LIBRARY_OUTPUT_DIRECTORY ${CUSHION_LIB_DIR}/virtual)
    add_dependencies(vgpu ${target})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS cuda/*.c)
file(GLOB typedefs ${headers}/cuda*Typedefs.h)
vgpu_library(cuda 1 ${sources})
vgpu_table(virtual_cuda entries.def cuda/entries.awk ${typedefs})
vgpu_table(virtual_cuda errors.def shim/errors.awk -v "pattern=^CUDA_(SUCCESS|ERROR_)" ${headers}/cuda.h)
