add_library(trace_file STATIC file.c)
target_link_libraries(trace_file PUBLIC report)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX /file.c$)
add_library(trace STATIC ${sources})
cushion_embed_kernels(trace empty_image empty.cu)
target_compile_options(trace PRIVATE $<$<COMPILE_LANGUAGE:C>:-ftls-model=initial-exec>)
target_link_libraries(trace PUBLIC trace_file fence link passes)
