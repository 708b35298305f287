cushion_cuda_program(fence_overhead SOURCES overhead.cu RUNTIME Static LIBRARIES ${CMAKE_DL_LIBS})
