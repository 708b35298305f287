file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(product STATIC ${sources})
target_link_libraries(product PUBLIC driver)
