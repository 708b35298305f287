set(libraries ptx_test_support passes)
cushion_test(test_fault_spec SOURCES test_fault_spec.c LIBRARIES ${libraries})
cushion_test(test_critical SOURCES test_critical.c LIBRARIES ${libraries})
cushion_test(test_rewrite SOURCES test_rewrite.c LIBRARIES ${libraries} DEPENDS ptx_samples)
cushion_test(test_inject_compiles SOURCES test_inject_compiles.c LIBRARIES ${libraries}
             DEPENDS ptx_samples)
cushion_test(test_inject_runs SOURCES test_inject_runs.c machine.c
             LIBRARIES ${libraries} vgpu_engine)
