# Flags, output folders and libraries that every module shares.

option(CUSHION_SANITIZE "Build the host code with ASan and UBSan" OFF)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# The build tree has the layout of an installed one, so the tool finds its libraries in both.
set(CUSHION_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(CUSHION_LIB_DIR ${PROJECT_BINARY_DIR}/lib/cushion)

# CMake 3.25 expects this library, which CUDA 13 no longer has.
set(CUDA_nvToolsExt_LIBRARY /dev/null CACHE FILEPATH "")
find_package(CUDAToolkit REQUIRED)
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
find_path(NVML_INCLUDE_DIR nvml.h REQUIRED
          HINTS ${CUDAToolkit_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/.tools/nvml/nvidia/cu13/include)
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS} ${NVML_INCLUDE_DIR})
add_compile_definitions("$<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>")
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Werror;-Wshadow;-Wmissing-prototypes>")

if(CUSHION_SANITIZE)
    set(sanitizers -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all
                   -fno-omit-frame-pointer)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitizers}>")
    add_link_options("$<HOST_LINK:${sanitizers}>") # CUDA programs link C objects too
endif()

# Static, because they end up inside other people's processes.
find_library(JSON_C_ARCHIVE libjson-c.a REQUIRED)

# cushion_test(NAME SOURCES file... [LIBRARIES target...] [DEPENDS target...] [LABELS label...])
# A cmocka program under CTest, built as tests/bin/NAME.
function(cushion_test name)
    cmake_parse_arguments(test "" "" "SOURCES;LIBRARIES;DEPENDS;LABELS" ${ARGN})
    add_executable(${name} ${test_SOURCES})
    target_link_libraries(${name} PRIVATE test_support ${test_LIBRARIES})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    if(test_DEPENDS)
        add_dependencies(${name} ${test_DEPENDS})
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS "${test_LABELS}")
endfunction()

# The same, for a program that runs on the virtual GPU and, as NAME_real, on a real one.
function(cushion_gpu_test name)
    cushion_test(${name} ${ARGN})
    add_dependencies(${name} cushion cushion-preload vgpu)
    add_test(NAME ${name}_real COMMAND ${name} --real)
    set_tests_properties(${name}_real PROPERTIES LABELS gpu TIMEOUT 900)
endfunction()
