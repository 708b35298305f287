add_library(inventory STATIC cache.c inventory.c)
target_link_libraries(inventory PUBLIC driver faultmap base ${CMAKE_DL_LIBS})
