find_library(ZLIB_ARCHIVE libz.a REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(campaign STATIC ${sources})
target_link_libraries(campaign PUBLIC passes PRIVATE ${ZLIB_ARCHIVE})
