add_executable(conformance conformance.c families.c kernels.c operands.c)
target_link_libraries(conformance PRIVATE CUDA::cuda_driver)
set_target_properties(conformance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs
                      SKIP_BUILD_RPATH ON) # or it would find the toolkit's stub of the driver
target_link_libraries(conformance PRIVATE base)

# Built for debugging, the same kernels use calls, local memory and generic addresses throughout.
cushion_cuda_program(behaviour SOURCES behaviour.cu FLAGS -arch=sm_90 -fmad=false)
cushion_cuda_program(behaviour_debug SOURCES behaviour.cu FLAGS -arch=sm_90 -fmad=false -G
                     -Xptxas=-suppress-stack-size-warning)

cushion_test(conformance_matches SOURCES matches.c
             DEPENDS cushion cushion-preload vgpu conformance behaviour behaviour_debug)
add_test(NAME conformance_matches_real COMMAND conformance_matches real)
set_tests_properties(conformance_matches_real PROPERTIES LABELS gpu)
