file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fence STATIC ${sources})
target_link_libraries(fence PUBLIC remap steer faultmap report)
