file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
add_library(cushion-preload SHARED ${sources})
target_link_libraries(cushion-preload PRIVATE energy_window trace fence gemm inject rollback)
# The library is loaded at start-up, so its thread-local data can use the fastest model.
target_compile_options(cushion-preload PRIVATE $<$<COMPILE_LANGUAGE:C>:-ftls-model=initial-exec>)
target_link_options(cushion-preload PRIVATE
                    LINKER:--exclude-libs,ALL LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(cushion-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CUSHION_LIB_DIR}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
