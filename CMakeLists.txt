cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES OFF) # cmake/cuda.cmake names the targets of each program
project(cushion VERSION 0.1.0 LANGUAGES C CXX CUDA ASM)

include(cmake/compile.cmake)
include(cmake/cuda.cmake)
enable_testing()

# Every folder with a CMakeLists.txt is a module; adding one needs no edit here.
file(GLOB modules CONFIGURE_DEPENDS
     src/*/CMakeLists.txt tests/*/CMakeLists.txt bench/*/CMakeLists.txt examples/*/CMakeLists.txt)
foreach(module IN LISTS modules)
    cmake_path(GET module PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
add_subdirectory(packaging) # last, since it looks at what the modules build
