file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(base STATIC ${sources})
target_link_libraries(base PUBLIC ${JSON_C_ARCHIVE} m)
