# These change a card's settings, so they run on the virtual GPU alone, and load its NVML by path.

cushion_cuda_program(card_work SOURCES work.cu LIBRARIES CUDA::cublas)

cushion_test(card_model SOURCES model.c LIBRARIES vgpu_card)
foreach(name energy faults nvml)
    cushion_test(card_${name} SOURCES ${name}.c rig.c LIBRARIES vgpu_card
                 DEPENDS cushion cushion-preload vgpu card_work)
endforeach()
