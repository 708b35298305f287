cushion_cuda_program(energy_job SOURCES job.cu LIBRARIES CUDA::cublas CUDA::cuda_driver)

# These change a card, so they run on the virtual GPU alone.
foreach(name kills profiles refusals runs)
    cushion_test(energy_${name} SOURCES ${name}.c setting.c ../card/rig.c LIBRARIES vgpu_card
                 DEPENDS cushion cushion-preload vgpu card-watcher gemm-load energy_job energy_load)
endforeach()
cushion_test(energy_parts SOURCES parts.c LIBRARIES energy_tool)

# This one only reads.
cushion_gpu_test(energy_measure SOURCES measure.c LIBRARIES ${CMAKE_DL_LIBS} DEPENDS energy_load)
cushion_cuda_program(energy_load SOURCES load.cu LIBRARIES CUDA::cublas)
