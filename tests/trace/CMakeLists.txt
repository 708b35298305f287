cushion_cuda_program(trace_cases SOURCES cases.cu LIBRARIES ${CMAKE_DL_LIBS})
cushion_test(test_trace_file SOURCES test_trace_file.c events.c LIBRARIES trace)
cushion_gpu_test(test_tracing SOURCES test_tracing.c events.c DEPENDS trace_cases)
cushion_gpu_test(test_imposed_link SOURCES test_imposed_link.c events.c LIBRARIES m
                 DEPENDS trace_cases link_programs)
