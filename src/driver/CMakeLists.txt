file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(driver STATIC ${sources})
target_link_libraries(driver PUBLIC base ${CMAKE_DL_LIBS})
