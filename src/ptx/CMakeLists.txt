find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
find_library(LZ4_ARCHIVE liblz4.a REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ptx STATIC ${sources})
target_link_libraries(ptx PUBLIC base ${ZSTD_ARCHIVE} ${LZ4_ARCHIVE})
