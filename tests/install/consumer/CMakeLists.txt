# A stranger's project.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CUDA)

find_package(Cushion 0.1 REQUIRED)
add_executable(consumer consumer.cu)
target_link_libraries(consumer PRIVATE Cushion::checkpoint Cushion::verify)
