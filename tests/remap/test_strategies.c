/* Sleep, Wait, Smart Wait and Handoff, as users run them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/smset.h"
#include "fence/fenced.h"

#define NO_PARTITION "CUSHION_VIRTUAL_QUIRKS"
#define BOTH_KINDS "random_grids random_grids_at_once"
#define GRAPHS "captured_graph built_graph_instantiated_twice child_graph graph_update node_updates"

static const char *const strategies[] = {"sleep", "wait", "smart-wait", "handoff"};

static struct outcome run_under(int status, const char *fence, const char *faulty,
                                const char *command)
{
    char options[1024];
    snprintf(options, sizeof options,
             "--bad-sm %s --report report.json --hold-limit 10s --fence %s", faulty, fence);
    return run_faulty(status, faulty, options, command);
}

static unsigned long counted(const char *key)
{
    char pointer[64];
    snprintf(pointer, sizeof pointer, "/gpus/0/%s", key);
    return strtoul(json_at("report.json", pointer), NULL, 10);
}

static void assert_all_remapped(void)
{
    assert_true(counted("remapped") > 0);
    assert_int_equal(counted("proofs"), 0);
}

static void assert_corrupted_unfenced(const char *faulty, const char *command)
{
    assert_null(strstr(run_under(1, "off", faulty, command).out, ": right"));
}

static void assert_each_strategy_protects(const char *faulty, const char *command)
{
    assert_corrupted_unfenced(faulty, command);
    for (size_t i = 0; i < COUNT_OF(strategies); i++) {
        run_under(0, strategies[i], faulty, command);
        assert_all_remapped();
    }
}

static int take_partition_away(void **state)
{
    if (!on_real_gpu)
        setenv(NO_PARTITION, "no-green-contexts", 1);
    return enter_scratch_folder(state);
}

static int give_partition_back(void **state)
{
    unsetenv(NO_PARTITION);
    return leave_scratch_folder(state);
}
#define TEST_WITHOUT_PARTITION(test)                                                               \
    cmocka_unit_test_setup_teardown(test, take_partition_away, give_partition_back)

static struct smset random_map(unsigned short *seed, unsigned sms, unsigned bad)
{
    struct smset map = {0};
    while (smset_count(&map) < bad)
        smset_add(&map, (unsigned)nrand48(seed) % sms);
    return map;
}

/* `gpu` has `sms` SMs. The first map leaves one healthy. */
static void try_random_maps(const char *name, const char *gpu, unsigned sms, unsigned short seed,
                            int maps)
{
    unsigned short draws[3] = {seed, 2, 3};
    for (int i = 0; i < maps; i++) {
        const struct smset map =
            random_map(draws, sms, i == 0 ? sms - 1 : 1 + (unsigned)nrand48(draws) % (sms - 1));
        const char *faulty = smset_format(&map).text;
        for (size_t fence = 0; fence <= COUNT_OF(strategies); fence++) {
            const bool off = fence == COUNT_OF(strategies);
            run_expecting(off,
                          "SEED=%d FAULTY_SMS=%s timeout 100 cushion run %s --bad-sm %s --fence %s "
                          "--inject unit=fp32,bit=22,sm=%s --hold-limit 10s --report report.json "
                          "remap_cases %s",
                          seed + i, faulty, gpu, faulty, off ? "off" : strategies[fence], faulty,
                          name);
            assert_int_equal(strcmp(json_at("report.json", "/injected"), "0") != 0, off);
        }
    }
}

static void random_grids_and_fault_maps(void **state)
{
    (void)state;
    if (on_real_gpu) {
        try_random_maps(BOTH_KINDS, "", gpu_sm_count(), 1, 2);
        return;
    }
    try_random_maps(BOTH_KINDS, "--virtual=8 --virtual-scheduler fermi", 8, 10, 4);
    try_random_maps(BOTH_KINDS, "--virtual=5 --virtual-scheduler random:1", 5, 20, 4);
}

static void the_order_of_dispatch_does_not_matter(void **state)
{
    (void)state;
    needs_virtual_gpu();
    try_random_maps("random_grids", "--virtual=6 --virtual-scheduler shuffled:1", 6, 30, 4);
    run_under(0, "handoff --virtual=17 --virtual-scheduler shuffled", "5",
              "remap_cases random_grids_at_once");
    run_under(0, "handoff --virtual=6 --virtual-scheduler shuffled", "1,4",
              "remap_cases chain_of_blocks cub_scan");
}

static void only_the_bad_sm_is_lost(void **state)
{
    (void)state;
    char expected[64];
    snprintf(expected, sizeof expected, "null_stream: right on %u SMs\n", gpu_sm_count() - 1);
    assert_string_equal(run_under(0, "handoff", "7", "fence_cases null_stream").out, expected);
    assert_string_equal(json_at("report.json", "/gpus/0/fenced_sms"), "[7]");
    assert_int_equal(counted("faulty_grids") + counted("in_order"), 0);
}

static void limits_of_grids_and_kernels(void **state)
{
    (void)state;
    assert_each_strategy_protects(
        "7",
        "remap_cases axes_that_the_kernel_ignores longest_in_y_and_z "
        "parameters_and_shared_memory_at_their_limits impossible_grids_are_the_programs_error");
}

static void kernels_keep_all_their_shared_memory(void **state)
{
    (void)state;
    assert_each_strategy_protects(
        "7", "remap_cases all_the_static_shared_memory all_the_dynamic_shared_memory_and_a_call");
}

static void threads_never_see_half_a_kernel(void **state)
{
    (void)state;
    assert_each_strategy_protects(
        "7", "remap_cases threads_share_a_stream threads_meet_in_the_null_stream");
}

static void work_may_belong_to_a_gpu_that_is_not_current(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run_under(0, "handoff --virtual-gpus 2", "7",
              "remap_cases a_graph_from_another_gpu host_copies_from_another_gpu");
}

static void the_longest_row_of_blocks(void **state)
{
    (void)state;
    needs_real_gpu();
    run_under(0, "handoff", "7", "remap_cases longest_in_x");
    run_under(0, "wait", "7", "remap_cases longest_in_x");
}

static void blocks_that_wait_for_others_start_in_order(void **state)
{
    (void)state;
    assert_each_strategy_protects(bad_sms(EIGHT_BAD), "remap_cases chain_of_blocks cub_scan");
    assert_int_equal(counted("in_order"), 3);
}

static void copies_and_fills(void **state)
{
    (void)state;
    assert_each_strategy_protects(bad_sms(HALF_BAD), "remap_cases random_transfers");
    assert_true(counted("memsets") == 18 && counted("copies") >= 6);
    run_under(0, "handoff", bad_sms(HALF_BAD), "remap_cases random_transfers_in_a_graph");
    assert_all_remapped();
}

static void the_driver_still_judges_bad_transfers(void **state)
{
    (void)state;
    run_under(0, "handoff", "7", "remap_cases a_fill_past_the_end_is_an_error");
}

static void copies_to_and_from_the_host_need_no_sm(void **state)
{
    (void)state;
    run_under(0, "off", "7", "remap_cases host_copies_need_no_sm");
}

static void streams_and_launch_calls(void **state)
{
    (void)state;
    assert_each_strategy_protects("7", "fence_cases per_thread_stream created_streams many_threads "
                                       "dependent_launch events_and_host_functions_see_the_work "
                                       "blocking_streams_order_with_the_null_stream device_reset");
    run_under(0, "handoff", "7", "fence_cases streams_run_at_once");
    run_under(0, "handoff", "7",
              "driver_cases direct_link library_kernel arguments_in_a_buffer own_contexts");
    assert_all_remapped();
}

static void streams_give_their_memory_back(void **state)
{
    (void)state;
    needs_virtual_gpu(); /* a real card counts its memory in pages of 2 MiB */
    run_under(0, "handoff", "7", "remap_cases streams_come_and_go");
}

static void handoff_works_inside_graphs(void **state)
{
    (void)state;
    assert_corrupted_unfenced("7", "remap_cases a_graph_looks_as_it_was_built");
    run_under(0, "handoff", "7", "remap_cases a_graph_looks_as_it_was_built");
    assert_all_remapped();
    run_under(0, "handoff", bad_sms(EIGHT_BAD), "fence_cases " GRAPHS);
    assert_all_remapped();
}

static void the_fence_changes_in_mid_run(void **state)
{
    (void)state;
    run_faulty(0, "7", "--fence handoff --bad-sm 2 --report report.json",
               "fence_cases fence_changes");
    assert_string_equal(json_at("report.json", "/gpus/0/fenced_sms"), "[2,7]");
    run_under(0, "handoff", "7", "remap_cases graph_launches_meet_a_growing_map");
}

static void what_cannot_be_remapped_goes_to_the_partition(void **state)
{
    (void)state;
    const char *command = "fence_cases cluster_of_2 compiled_cluster cooperative cluster_node "
                          "allocation_nodes";
    run_under(0, "handoff", "7", command);
    assert_true(counted("proofs") > 0);
    run_under(0, "wait", "7", "fence_cases " GRAPHS);
    if (!on_real_gpu)
        return;
    run_under(0, "handoff", "7", "fence_cases_no_ptx null_stream");
    assert_int_equal(counted("remapped"), 0);
    run_under(0, "handoff", "7", "fence_cases_static null_stream");
    assert_all_remapped();
}

static void or_is_refused_where_there_is_none(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_contains(run_under(125, "handoff", "7", "fence_cases cooperative").err,
                    "its grid is cooperative; nor partitioned");
    assert_contains(run_under(125, "handoff", "7", "fence_cases cluster_of_2").err, "clusters");
    assert_contains(run_under(125, "sleep", "7", "fence_cases captured_graph").err,
                    "in a graph the host cannot launch a faulty grid");
    setenv(NO_PARTITION, "mps", 1);
    assert_contains(run_under(125, "handoff", "7", "fence_cases null_stream").err, "under MPS");
}

static void with_no_bad_sm_nothing_is_rewritten(void **state)
{
    (void)state;
    run_faulty(0, "511", "--fence handoff --report report.json", "fence_cases null_stream");
    assert_int_equal(counted("launches"), 0);
    run_expecting(1, "test -e state/cache/ptx");
}

static void auto_falls_back_only_on_units_known_to_be_sound(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const char *command = "fence_cases null_stream captured_graph";
    run_expecting(0, "cushion map %s add 7 --unit fp32,tensor", gpu_options);
    run_faulty(0, "7", "--report report.json", command);
    assert_all_remapped();
    assert_contains(run_faulty(125, "7", "--bad-sm 3", command).err, "--fence handoff could");

    unsetenv(NO_PARTITION);
    run_faulty(0, "7", "--report report.json", command);
    assert_int_equal(counted("remapped"), 0);
    run_expecting(0, "cushion map %s add 1-31 --unit fp32", gpu_options); /* no pair is left */
    run_faulty(0, "1-31", "--report report.json", command);
    assert_all_remapped();
    run_expecting(0, "cushion map %s add 7 --unit int", gpu_options);
    run_faulty(125, "1-31", "", command);
}

static void smart_wait_needs_no_faulty_grid_when_it_predicts_right(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run_under(0, "wait", "3,8", "fence_cases null_stream");
    assert_int_equal(counted("faulty_grids"), 1);
    run_under(0, "smart-wait", "3,8", "fence_cases null_stream");
    assert_int_equal(counted("faulty_grids"), 0);
    run_under(0, "smart-wait --virtual-scheduler random", "3,8", "fence_cases null_stream");
    assert_true(counted("faulty_grids") > 0);
}

static void busy_healthy_sms_cost_only_time(void **state)
{
    (void)state;
    assert_each_strategy_protects("7", "remap_cases healthy_sms_are_busy");
    run_under(0, "sleep --sleep-time 1us", "7", "remap_cases healthy_sms_are_busy");
    assert_true(counted("faulty_grids") > 2);
}

static void a_hold_that_runs_out_fails_the_launch(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const char *command = "remap_cases healthy_sms_are_busy";
    assert_contains(run_under(2, "handoff --hold-limit 50ms", "7", command).out, "CUDA error 719");
    assert_contains(run_under(125, "sleep --sleep-time 0", "7", command).err, "--sleep-time must");
    assert_contains(run_under(125, "handoff --hold-limit soon", "7", command).err, "--hold-limit");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        TEST_WITHOUT_PARTITION(only_the_bad_sm_is_lost),
        TEST_WITHOUT_PARTITION(random_grids_and_fault_maps),
        TEST_WITHOUT_PARTITION(the_order_of_dispatch_does_not_matter),
        TEST_WITHOUT_PARTITION(limits_of_grids_and_kernels),
        TEST_WITHOUT_PARTITION(kernels_keep_all_their_shared_memory),
        TEST_WITHOUT_PARTITION(threads_never_see_half_a_kernel),
        TEST_WITHOUT_PARTITION(work_may_belong_to_a_gpu_that_is_not_current),
        TEST_WITHOUT_PARTITION(the_longest_row_of_blocks),
        TEST_WITHOUT_PARTITION(blocks_that_wait_for_others_start_in_order),
        TEST_WITHOUT_PARTITION(copies_and_fills),
        SCRATCH_TEST(the_driver_still_judges_bad_transfers),
        SCRATCH_TEST(copies_to_and_from_the_host_need_no_sm),
        TEST_WITHOUT_PARTITION(streams_and_launch_calls),
        TEST_WITHOUT_PARTITION(streams_give_their_memory_back),
        TEST_WITHOUT_PARTITION(handoff_works_inside_graphs),
        TEST_WITHOUT_PARTITION(the_fence_changes_in_mid_run),
        SCRATCH_TEST(what_cannot_be_remapped_goes_to_the_partition),
        TEST_WITHOUT_PARTITION(or_is_refused_where_there_is_none),
        SCRATCH_TEST(with_no_bad_sm_nothing_is_rewritten),
        TEST_WITHOUT_PARTITION(auto_falls_back_only_on_units_known_to_be_sound),
        TEST_WITHOUT_PARTITION(smart_wait_needs_no_faulty_grid_when_it_predicts_right),
        TEST_WITHOUT_PARTITION(busy_healthy_sms_cost_only_time),
        TEST_WITHOUT_PARTITION(a_hold_that_runs_out_fails_the_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
