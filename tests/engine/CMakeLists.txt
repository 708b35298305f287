add_library(engine_job STATIC job.c)
target_link_libraries(engine_job PUBLIC vgpu_engine)
target_include_directories(engine_job PUBLIC .)
