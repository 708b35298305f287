# The checksums alone, for the verifier and for the public library.
add_library(checksums STATIC checksums.c kernels.c operands.c tolerance.c)
cushion_embed_kernels(checksums checksums_image kernels/checksums.cu)
cushion_embed_kernels(checksums replays_image kernels/replays.cu)
target_link_libraries(checksums PUBLIC product)

add_library(evidence STATIC evidence.c)
target_link_libraries(evidence PUBLIC checksums)

add_library(gemm STATIC alarm.c blame.c budget.c choice.c confine.c exposed.c lifeline.c online.c pool.c
                        replays.c retrial.c specimen.c stand_in.c station.c
                        verdicts.c verifier.c)
target_link_libraries(gemm PUBLIC evidence faultmap fence)

add_executable(cushion-retry programs/retry.c)
target_link_libraries(cushion-retry PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(cushion-retry PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CUSHION_LIB_DIR})

add_library(cushion-verify SHARED api/verify.c)
target_include_directories(cushion-verify PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(cushion-verify PRIVATE checksums)
target_link_options(cushion-verify PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cushion-verify PROPERTIES SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
