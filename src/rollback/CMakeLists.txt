file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(rollback STATIC ${sources})
target_link_libraries(rollback PUBLIC passes driver report)
install(FILES ${PROJECT_SOURCE_DIR}/include/cushion/checkpoint.h DESTINATION include/cushion)
