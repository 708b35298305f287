add_library(inventory STATIC cache.c inventory.c)
target_link_libraries(inventory PUBLIC driver faultmap report ${CMAKE_DL_LIBS})
