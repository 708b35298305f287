file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(check STATIC ${sources})
target_link_libraries(check PUBLIC driver faultmap inventory launch steer)
