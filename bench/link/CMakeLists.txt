cushion_cuda_program(link_programs SOURCES programs.cu LIBRARIES ${CMAKE_DL_LIBS})
