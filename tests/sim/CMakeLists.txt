add_library(synthetic_trace STATIC synthetic.c)
target_include_directories(synthetic_trace PUBLIC ${PROJECT_SOURCE_DIR}/tests)

cushion_test(sim_times SOURCES times.c small_trace.c LIBRARIES sim)
cushion_test(sim_waits SOURCES waits.c small_trace.c LIBRARIES sim)
cushion_test(sim_properties SOURCES properties.c LIBRARIES sim synthetic_trace)
cushion_test(sim_command SOURCES command.c LIBRARIES synthetic_trace DEPENDS cushion)
