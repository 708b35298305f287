/* Every way that work reaches an SM stays off the bad ones. */
#include <stdio.h>
#include <stdlib.h>

#include "fenced.h"

#define LAUNCHES                                                                                   \
    "null_stream per_thread_stream created_streams cluster_of_2 dependent_launch cooperative"
#define GRAPHS                                                                                     \
    "captured_graph built_graph_instantiated_twice child_graph graph_update node_updates "         \
    "allocation_nodes"

static void every_fence_size(void **state)
{
    (void)state;
    for (int size = 0; size < FENCE_SIZES; size++)
        assert_fenced("fence_cases",
                      LAUNCHES " " GRAPHS " cluster_occupancy blocking_memset stream_copy",
                      bad_sms(size));
}

static void only_the_bad_pair_is_lost(void **state)
{
    (void)state;
    char expected[64];
    snprintf(expected, sizeof expected, "null_stream: right on %u SMs\n", gpu_sm_count() - 2);
    const char *options = "--bad-sm 7 --fence partition --report report.json";
    assert_string_equal(run_faulty(0, "7", options, "fence_cases null_stream").out, expected);
    assert_string_equal(json_at("report.json", "/gpus/0/bad_sms"), "[7]");
    assert_string_equal(json_at("report.json", "/gpus/0/fenced_sms"), "[6,7]");
    assert_string_equal(json_at("report.json", "/gpus/0/launches"), "1");
    assert_string_equal(json_at("report.json", "/gpus/0/proofs"), "1");
}

static void a_healthy_gpu_is_left_alone(void **state)
{
    (void)state;
    run_faulty(0, "511", "--report report.json",
               "fence_cases " LAUNCHES " " GRAPHS " cooperative_on_every_sm");
    assert_string_equal(json_at("report.json", "/gpus/0/launches"), "0");
    assert_string_equal(json_at("report.json", "/gpus/0/proofs"), "0");
}

static void large_clusters(void **state)
{
    (void)state;
    for (int size = ONE_BAD; size <= EIGHT_BAD; size++)
        assert_fenced("fence_cases",
                      "clusters_of_4_and_8 compiled_cluster cluster_node impossible_cluster",
                      bad_sms(size));
}

static void clusters_of_16(void **state)
{
    (void)state;
    assert_fenced("fence_cases", "cluster_of_16",
                  on_real_gpu ? "7" : "1"); /* one of two GPCs stays whole */
}

static void streams_keep_their_promises(void **state)
{
    (void)state;
    assert_fenced(
        "fence_cases",
        "blocking_streams_order_with_the_null_stream events_and_host_functions_see_the_work "
        "streams_run_at_once priority_is_kept many_threads synchronising_calls_return "
        "blocking_calls_wait_for_host_memory device_waits_cover_all_work device_reset",
        "7");
}

static void a_wait_is_skipped_only_when_nothing_can_have_come_between(void **state)
{
    (void)state;
    assert_fenced("fence_cases", "five_kernels_in_a_row", "7");
    assert_string_equal(json_at("report.json", "/gpus/0/waits"), "1");
    assert_fenced("driver_cases", "unknown_private_table", "7");
    assert_string_equal(json_at("report.json", "/gpus/0/waits"), "5");
    assert_fenced("fence_cases", "kernels_wait_for_what_comes_between_them", "7");
    assert_fenced("driver_cases", "kernels_wait_for_an_unlisted_call", "7");
}

static void memsets_and_copies(void **state)
{
    (void)state;
    assert_fenced("fence_cases",
                  "blocking_memset stream_memset blocking_memset_2d stream_memset_2d blocking_copy "
                  "blocking_default_copy stream_copy tiny_copy blocking_copy_2d stream_copy_2d "
                  "blocking_copy_3d stream_copy_3d blocking_peer_copy stream_peer_copy memset_node "
                  "copy_node batch_copy",
                  "7");
}

static void arrays(void **state)
{
    (void)state;
    needs_real_gpu();
    assert_fenced("fence_cases", "array_copy", "7");
    assert_fenced("driver_cases", "array_copies", "7");
}

static void conditional_graphs(void **state)
{
    (void)state;
    needs_real_gpu();
    assert_fenced("fence_cases", "conditional_node", "7");
}

static void static_runtime_and_no_ptx(void **state)
{
    (void)state;
    needs_real_gpu();
    for (int size = 0; size < FENCE_SIZES; size++) {
        assert_fenced("fence_cases_static", LAUNCHES, bad_sms(size));
        assert_fenced("fence_cases_no_ptx", LAUNCHES, bad_sms(size));
    }
}

static void per_thread_default_stream(void **state)
{
    (void)state;
    assert_fenced("fence_cases_per_thread", "null_stream cluster_of_2 cooperative", "7");
}

static void driver_api(void **state)
{
    (void)state;
    for (int size = 0; size < FENCE_SIZES; size++)
        assert_fenced("driver_cases",
                      "direct_link by_dlsym by_get_proc_address library_kernel "
                      "arguments_in_a_buffer legacy_grid",
                      bad_sms(size));
}

static void every_version_of_every_call_gets_its_own_hook(void **state)
{
    (void)state;
    assert_fenced("driver_cases", "lookups_agree_with_the_driver", "7");
}

static void contexts_of_the_programs_own(void **state)
{
    (void)state;
    assert_fenced("driver_cases", "released_context_ends own_green_contexts own_contexts", "7");
    assert_fenced("fence_cases", "runtime_in_an_own_context", "7");
}

static void the_fence_changes_in_mid_run(void **state)
{
    (void)state;
    static const char *const starts[] = {"--report report.json", "--report report.json --bad-sm 2"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        run_faulty(0, "7", starts[i], "fence_cases fence_changes");
        assert_string_equal(json_at("report.json", "/gpus/0/fence_changes"), "1");
        assert_string_equal(json_at("report.json", "/gpus/0/fenced_sms"),
                            i ? "[2,3,6,7]" : "[6,7]");
        run_expecting(0, "cushion map %s remove 7", gpu_options);
    }
    run_faulty(1, "7", "--fence off", "fence_cases fence_changes");
}

static void a_failed_read_of_the_map_is_tried_again(void **state)
{
    (void)state;
    needs_virtual_gpu(); /* NVIDIA's driver does not survive having no descriptors */
    const char *command = "fence_cases fence_changes_while_the_map_is_unreadable";
    assert_contains(run_faulty(0, "7", "", command).err, "until the map can be read");
    run_faulty(1, "7", "--fence off", command);
}

static void a_wrong_layout_cache_is_noticed(void **state)
{
    (void)state;
    assert_fenced("fence_cases", "null_stream", "7");
    /* As if the pairs 6-7 and 8-9 had changed places since the cache was written. */
    run_expecting(
        0, "sed -i -E 's/^( *)6,/\\18,/;t;s/^( *)7$/\\19/;t;s/^( *)8,/\\16,/;t;s/^( *)9$/\\17/' "
           "state/cache/layout-*.json && cp state/cache/layout-*.json wrong");
    assert_fenced("fence_cases", "null_stream", "7");
    run_expecting(1, "cmp -s wrong state/cache/layout-*.json");
    run_expecting(0, "for cache in state/cache/layout-*; do echo '{\"version\": 1' > $cache; done");
    assert_fenced("fence_cases", "null_stream", "7");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_fence_size),
        SCRATCH_TEST(only_the_bad_pair_is_lost),
        SCRATCH_TEST(a_healthy_gpu_is_left_alone),
        SCRATCH_TEST(large_clusters),
        SCRATCH_TEST(clusters_of_16),
        SCRATCH_TEST(streams_keep_their_promises),
        SCRATCH_TEST(a_wait_is_skipped_only_when_nothing_can_have_come_between),
        SCRATCH_TEST(memsets_and_copies),
        SCRATCH_TEST(arrays),
        SCRATCH_TEST(conditional_graphs),
        SCRATCH_TEST(static_runtime_and_no_ptx),
        SCRATCH_TEST(per_thread_default_stream),
        SCRATCH_TEST(driver_api),
        SCRATCH_TEST(every_version_of_every_call_gets_its_own_hook),
        SCRATCH_TEST(contexts_of_the_programs_own),
        SCRATCH_TEST(the_fence_changes_in_mid_run),
        SCRATCH_TEST(a_failed_read_of_the_map_is_tried_again),
        SCRATCH_TEST(a_wrong_layout_cache_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
