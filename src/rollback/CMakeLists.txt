file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(rollback STATIC ${sources})
target_link_libraries(rollback PUBLIC passes driver faultmap report)
