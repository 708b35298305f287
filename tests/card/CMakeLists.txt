# These change a card's settings, so they run on the virtual GPU alone, and load its NVML by path.

cushion_cuda_program(card_work SOURCES work.cu LIBRARIES CUDA::cublas)
