add_library(faultmap STATIC edit.c gpu_choice.c journal.c map.c sources.c units.c)
target_link_libraries(faultmap PUBLIC base)
