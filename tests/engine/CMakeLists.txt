add_library(engine_job STATIC job.c)
target_link_libraries(engine_job PUBLIC vgpu_engine)
target_include_directories(engine_job PUBLIC .)

foreach(name execution faults properties scheduling)
    cushion_test(engine_${name} SOURCES ${name}.c fixture.c LIBRARIES engine_job)
endforeach()
