option(CUSHION_CARD_CONTROL "Let `cushion energy` change the settings of real cards" OFF)

add_library(energy STATIC fitness.c meter.c plan.c profile.c profile_file.c trial_mark.c)
target_link_libraries(energy PUBLIC driver faultmap)
set_source_files_properties(fitness.c PROPERTIES COMPILE_DEFINITIONS
                            CUSHION_CARD_CONTROL=$<BOOL:${CUSHION_CARD_CONTROL}>)

add_library(energy_protocol STATIC protocol.c)
target_link_libraries(energy_protocol PUBLIC faultmap)

# For the tool, and for the preloaded library.
add_library(energy_tool STATIC figures.c fingerprint.c governor.c hold.c profiler.c)
target_link_libraries(energy_tool PUBLIC energy energy_protocol campaign)
add_library(energy_window STATIC tally.c window.c)
target_link_libraries(energy_window PUBLIC energy_protocol gemm)

add_executable(card-watcher programs/watcher.c programs/keeper.c control.c)
add_executable(gemm-load programs/load.c)
foreach(program card-watcher gemm-load)
    target_link_libraries(${program} PRIVATE energy_tool)
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CUSHION_LIB_DIR})
endforeach()
