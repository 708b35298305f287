# The virtual card's model and its file, for the virtual driver, the virtual NVML and tests.

add_library(vgpu_card STATIC file.c identity.c model.c spec.c state.c)
target_link_libraries(vgpu_card PUBLIC base pthread m)
