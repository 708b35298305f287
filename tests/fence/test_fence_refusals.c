/* What cannot be fenced is refused by name, and never run unfenced. */
#include <stdio.h>

#include <string.h>

#include "fenced.h"

static void a_cooperative_grid_that_needs_every_sm(void **state)
{
    (void)state;
    char message[128];
    snprintf(message, sizeof message, "needs %u SMs, and %u are left", gpu_sm_count(),
             gpu_sm_count() - 2);
    assert_refused("fence_cases", "cooperative_on_every_sm", "7", message);
    assert_contains(json_at("report.json", "/refusals/0"), "witness_kernel");
}

static void a_refusal_that_the_program_ignores_still_fails_the_run(void **state)
{
    (void)state;
    const char *careless = "fence_cases unchecked_cooperative_on_every_sm";
    run_faulty(125, "7", "--bad-sm 7 --report report.json", careless);
    assert_string_equal(json_at("report.json", "/refused"), "1");
    run_faulty(0, "511", "", careless);
}

static void a_cluster_with_no_room_left(void **state)
{
    (void)state;
    char all_but_a_pair[32];
    snprintf(all_but_a_pair, sizeof all_but_a_pair, "2-%u", gpu_sm_count() - 1);
    assert_refused("fence_cases", "clusters_of_4_and_8", all_but_a_pair, "a cluster of 4 blocks");
    assert_fenced("fence_cases", "cluster_occupancy", all_but_a_pair);
}

static void no_pair_left(void **state)
{
    (void)state;
    char all_but_one[32];
    snprintf(all_but_one, sizeof all_but_one, "1-%u", gpu_sm_count() - 1);
    assert_refused("fence_cases", "null_stream", all_but_one, "no SM is left");
}

static void grids_launched_from_the_gpu(void **state)
{
    (void)state;
    needs_real_gpu();
    assert_refused("fence_cases_nested", "grid_launched_from_the_gpu", "7", "dynamic parallelism");
    assert_contains(json_at("report.json", "/refusals/0"), "parent_kernel");
    assert_fenced("fence_cases_nested", "ordinary_kernel_of_that_module", "7");
}

static void a_fence_that_the_driver_widens(void **state)
{
    (void)state;
    needs_real_gpu();
    if (gpu_sm_count() != 132) /* which SMs are added is known only for these cards */
        skip();
    assert_refused("fence_cases_nested", "ordinary_kernel_of_that_module", "124",
                   "the driver has added bad SM 124 to every green context");
}

static void a_multi_device_launch(void **state)
{
    (void)state;
    needs_real_gpu();
    assert_refused("driver_cases", "multi_device_launch", "7",
                   "cuLaunchCooperativeKernelMultiDevice");
}

static void unknown_entry_points(void **state)
{
    (void)state;
    const char *message =
        run_faulty(125, "7", "--bad-sm 7", "driver_cases unknown_entry_point").err;
    assert_contains(message, "refused cuMemsetD8: Cushion does not know this entry point");
    /* With no fence the call reaches the driver, and the virtual one lacks it. */
    message = run_faulty(on_real_gpu ? 0 : 125, "511", "", "driver_cases unknown_entry_point").err;
    assert_null(strstr(message, "refused cuMemsetD8"));
    assert_refused("env PLUGIN=$BUILD/programs/libunknown_import.so driver_cases",
                   "unknown_import_in_a_plugin", "7", "libunknown_import.so links to cuMemsetD8");
}

static void a_context_from_before_the_fence(void **state)
{
    (void)state;
    const char *command = "driver_cases own_context_from_before_the_fence";
    assert_contains(run_faulty(125, "7", "", command).err, "its context was created before");
    run_faulty(1, "7", "--fence off", command);
}

static void what_sharing_the_primary_context_would_change(void **state)
{
    (void)state;
    assert_refused("driver_cases", "variable_in_two_contexts", "7", "would share its value");
    assert_refused("driver_cases", "reset_under_an_own_context", "7", "a reset would end them too");
}

static void libraries_that_go_round_the_public_calls(void **state)
{
    (void)state;
    run_expecting(0, "cp $BUILD/programs/libplugin.so libnvcuvid.so.1");
    assert_refused("env PLUGIN=./libnvcuvid.so.1 driver_cases", "plugin", "7", "libnvcuvid.so.1");
    run_expecting(0, "cp $BUILD/programs/libplugin.so libnvoptix.so.1");
    assert_refused("env PLUGIN=./libnvoptix.so.1 driver_cases", "optix", "7", "uses OptiX");
    assert_fenced("env PLUGIN=./libnvoptix.so.1 driver_cases", "optix_under_a_profiler", "7");
}

static void a_graph_that_cannot_follow_the_fence(void **state)
{
    (void)state;
    const char *command = "fence_cases fence_changes_under_a_fixed_graph";
    assert_contains(run_faulty(125, "7", "", command).err, "cannot follow the fence");
    run_expecting(0, "cushion map %s remove 7", gpu_options);
    run_faulty(0, "7", "--bad-sm 6", command); /* SM 7 was fenced already, as a neighbour */
    run_faulty(1, "7", "--fence off", command);
}

static void cards_that_cannot_be_fenced(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_refused("env CUSHION_VIRTUAL_QUIRKS=mps fence_cases", "null_stream", "7", "under MPS");
    assert_refused("env CUSHION_VIRTUAL_QUIRKS=mig fence_cases", "null_stream", "7", "under MIG");
    assert_refused("env CUSHION_VIRTUAL_QUIRKS=no-green-contexts fence_cases", "null_stream", "7",
                   "green context");
    run_faulty(0, "511", "",
               "env CUSHION_VIRTUAL_QUIRKS=mps,mig,no-green-contexts fence_cases null_stream");
}

static void a_map_damaged_after_the_start(void **state)
{
    (void)state;
    run_expecting(0, "cushion map %s add 7", gpu_options);
    const struct outcome outcome =
        run_faulty(125, "7", "",
                   "sh -c 'for map in $(find state -name \"GPU-*.json\"); do echo { > $map; done; "
                   "fence_cases null_stream'");
    assert_contains(outcome.err, "not valid JSON");
    assert_contains(outcome.out, "CUDA error");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_cooperative_grid_that_needs_every_sm),
        SCRATCH_TEST(a_refusal_that_the_program_ignores_still_fails_the_run),
        SCRATCH_TEST(a_cluster_with_no_room_left),
        SCRATCH_TEST(no_pair_left),
        SCRATCH_TEST(grids_launched_from_the_gpu),
        SCRATCH_TEST(a_fence_that_the_driver_widens),
        SCRATCH_TEST(a_multi_device_launch),
        SCRATCH_TEST(unknown_entry_points),
        SCRATCH_TEST(a_context_from_before_the_fence),
        SCRATCH_TEST(what_sharing_the_primary_context_would_change),
        SCRATCH_TEST(libraries_that_go_round_the_public_calls),
        SCRATCH_TEST(a_graph_that_cannot_follow_the_fence),
        SCRATCH_TEST(cards_that_cannot_be_fenced),
        SCRATCH_TEST(a_map_damaged_after_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
