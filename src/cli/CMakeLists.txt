add_executable(cushion accusation.c arguments.c campaign.c check.c check_evidence.c check_json.c
               check_metrics.c check_text.c energy.c energy_measure.c energy_plan.c
               energy_profile.c energy_restore.c energy_run.c main.c map.c map_view.c measurement.c profile_view.c run.c trace.c
               simulate.c simulate_json.c simulate_text.c)
target_link_libraries(cushion PRIVATE campaign check energy_tool passes faultmap inventory launch link report sim
                      trace_file vgpu_card)
target_compile_definitions(cushion PRIVATE CUSHION_VERSION="${PROJECT_VERSION}")
set_target_properties(cushion PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CUSHION_BIN_DIR})
