add_library(link STATIC calls.c link.c)
target_link_libraries(link PUBLIC base)
