add_library(launch STATIC elf_file.c environment.c faults.c program.c supervise.c)
target_link_libraries(launch PUBLIC base passes)

if(CUSHION_SANITIZE)
    # A sanitized library loads into a plain program only behind the sanitizer's runtime.
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(REAL_PATH ${runtime} runtime)
    target_compile_definitions(launch PRIVATE SANITIZER_RUNTIME="${runtime}")
endif()
