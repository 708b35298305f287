# Each NAME.c is a libFuzzer target, fuzz_NAME, which `make fuzz` builds with clang. Other builds
# only compile it, so that it cannot rot.

option(CUSHION_FUZZ "Link the fuzz targets with libFuzzer" OFF)

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    if(CUSHION_FUZZ)
        add_executable(fuzz_${name} ${source})
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        set_target_properties(fuzz_${name} PROPERTIES
                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
    else()
        add_library(fuzz_${name} OBJECT ${source})
    endif()
    target_compile_options(fuzz_${name} PRIVATE -Wno-missing-prototypes -UNDEBUG)
    target_link_libraries(fuzz_${name} PRIVATE faultmap launch passes sim vgpu_engine)
endforeach()
target_link_libraries(fuzz_evidence PRIVATE evidence)
target_link_libraries(fuzz_card_spec PRIVATE vgpu_card)
target_link_libraries(fuzz_profile PRIVATE energy)
