# Building CUDA code: whole programs for tests and examples, and kernels embedded in the product.

set(CUSHION_NVCC_WARNINGS -Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror)

# cushion_cuda_program(NAME SOURCES file... [RUNTIME Shared|Static|None] [FLAGS nvcc-flag...]
#                      [LIBRARIES target...])
# A program as a user would build it, as programs/NAME. By default it has a shared runtime and
# sm_90 code with PTX, so it also runs on the virtual GPU.
function(cushion_cuda_program name)
    cmake_parse_arguments(program "" "RUNTIME" "SOURCES;FLAGS;LIBRARIES" ${ARGN})
    if(NOT program_RUNTIME)
        set(program_RUNTIME Shared)
    endif()
    if(NOT program_FLAGS)
        set(program_FLAGS -arch=sm_90)
    endif()
    add_executable(${name} ${program_SOURCES})
    target_compile_options(${name} PRIVATE
                           "$<$<COMPILE_LANGUAGE:CUDA>:${CUSHION_NVCC_WARNINGS};${program_FLAGS}>")
    target_link_options(${name} PRIVATE "$<DEVICE_LINK:${program_FLAGS}>")
    target_link_libraries(${name} PRIVATE ${program_LIBRARIES})
    set_target_properties(${name} PROPERTIES CUDA_RUNTIME_LIBRARY ${program_RUNTIME}
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
endfunction()

# cushion_embed_file(TARGET SYMBOL file)
# Links the file in as `const char SYMBOL[]`, with a NUL after it.
function(cushion_embed_file target symbol file)
    set(embedded ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S)
    file(CONFIGURE OUTPUT ${embedded} CONTENT [[
    .section .rodata
    .balign 16
    .globl @symbol@
    .hidden @symbol@
@symbol@:
    .incbin "@file@"
    .byte 0
    .section .note.GNU-stack,"",%progbits
]] @ONLY)
    set_source_files_properties(${embedded} PROPERTIES OBJECT_DEPENDS ${file})
    target_sources(${target} PRIVATE ${embedded})
endfunction()

# cushion_embed_kernels(TARGET SYMBOL file.cu [PTX architecture... MACHINE_CODE architecture...])
# Compiles the file, by default for every supported GPU, into `const unsigned char SYMBOL[]`.
# Machine code keeps the driver's compiler, and its start-up time, out of the user's process.
function(cushion_embed_kernels target symbol source)
    set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin)
    cmake_parse_arguments(wanted "" "" "PTX;MACHINE_CODE" ${ARGN})
    if(NOT ARGN)
        set(wanted_PTX 75)
        set(wanted_MACHINE_CODE 75 80 90 100 120)
    endif()
    set(architectures)
    foreach(architecture IN LISTS wanted_PTX)
        list(APPEND architectures -gencode=arch=compute_${architecture},code=compute_${architecture})
    endforeach()
    foreach(architecture IN LISTS wanted_MACHINE_CODE)
        list(APPEND architectures -gencode=arch=compute_${architecture},code=sm_${architecture})
    endforeach()
    add_custom_command(
        OUTPUT ${fatbin}
        COMMAND ${CMAKE_CUDA_COMPILER} -fatbin ${architectures} ${CUSHION_NVCC_WARNINGS}
                -I${PROJECT_SOURCE_DIR}/src -MD -MF ${fatbin}.d -o ${fatbin}
                ${CMAKE_CURRENT_SOURCE_DIR}/${source}
        DEPENDS ${source}
        DEPFILE ${fatbin}.d)
    cushion_embed_file(${target} ${symbol} ${fatbin})
endfunction()
