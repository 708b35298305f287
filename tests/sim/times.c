/* Small traces whose predictions are derived on paper. */
#include "sim/small_trace.h"

static void each_protocol_waits_for_its_own_calls(void **state)
{
    (void)state;
    call("cuFuncGetAttribute", 0, 2, "");
    call("cuLaunchKernel", 10, 15, ON(1));
    kernel(15, 115, ON(1));
    call("cuLaunchKernel", 20, 25, ON(1));
    kernel(116, 216, ON(1));
    call("cuStreamSynchronize", 30, 218, ON(1));
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 0), 218 * US);
    /* One way for the first launch, and one back for the wait. */
    assert_int_equal(predicted(LINK_CACHED, 50, 0), (218 + 100) * US);
    /* Four round trips. Each launch takes 5 to start, 100 to run and 2 to be seen done. */
    assert_int_equal(predicted(LINK_BLOCKING, 50, 0), (400 + 10 + 107 + 5 + 107 + 5 + 2) * US);
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (218 + 200) * US);

    const struct critical_path *path = &prediction.critical;
    assert_int_equal(path->host_ns, 8 * US);
    assert_int_equal(path->driver_ns, (2 + 5 + 2) * US);
    assert_int_equal(path->gpu_ns, 201 * US);
    assert_int_equal(path->link_ns, 200 * US);
    assert_string_equal(path->calls[0].call, "cuFuncGetAttribute");
    assert_int_equal(path->calls[0].link_ns, 100 * US);
}

/* The only work that met an idle GPU is a slow copy's, which says little of a launch's own time. */
static void queued_work_would_start_soon_after_its_call_returns(void **state)
{
    (void)state;
    call("cuMemcpyHtoDAsync_v2", 0, 30, ON(1));
    copy(UP, 32, 82, ON(1) BYTES(1000));
    call("cuLaunchKernel", 30, 34, ON(1));
    kernel(83, 183, ON(1));
    call("cuStreamSynchronize", 34, 185, ON(1));
    assert_int_equal(predicted(LINK_BLOCKING, 0, 0), ((82 + 2) + (4 + 2 + 100 + 2) + 2) * US);
}

static void a_long_kernel_hides_round_trips(void **state)
{
    (void)state;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 1005, ON(1));
    for (int i = 1; i <= 3; i++)
        call("cuMemAlloc_v2", 10 * i, 10 * i + 2, "");
    call("cuCtxSynchronize", 40, 1007, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 100, 0), (1007 + 200) * US);
    assert_int_equal(predicted(LINK_NONBLOCKING, 1000, 0), (40 + 2 + 4 * 2000) * US);
}

/* At 1 GB/s a byte takes 1 ns: a call 64 ns and a reply 16. */
static void a_copy_takes_its_bytes_over_the_bandwidth(void **state)
{
    (void)state;
    call("cuMemcpyHtoD_v2", 0, 207, ON(1));
    copy(UP, 5, 205, ON(1) BYTES(2000000));
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (5 + 2000 + 2) * US + 16);
    assert_int_equal(prediction.critical.link_ns, 64 + 1800 * US + 16);
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 16e9), 4 + (5 + 125 + 2) * US + 1);
}

static void two_copies(const char *second, const char *arguments)
{
    call("cuMemcpyAsync", 0, 5, ON(1));
    copy(UP, 5, 55, ON(1) BYTES(1000000));
    call("cuMemcpyAsync", 5, 10, arguments);
    copy(second, 10, 60, arguments);
}

static void gpus_share_each_direction_of_the_link(void **state)
{
    (void)state;
    two_copies(UP, ",\"device\":1,\"stream\":2" BYTES(1000000));
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (5 + 2000) * US);
    two_copies(DOWN, ON(2) BYTES(1000000));
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (10 + 1000) * US);
}

static void a_copy_does_not_queue_behind_one_that_it_overtook(void **state)
{
    (void)state;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 5005, ON(1));
    call("cuMemcpyAsync", 10, 15, ON(1));
    copy(DOWN, 5006, 5056, ON(1) BYTES(1000000));
    call("cuMemcpyAsync", 20, 25, ON(2));
    copy(DOWN, 25, 75, ON(2) BYTES(1000000));
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (5006 + 1000) * US);
}

/* The copy ended long before the kernel was launched, so only the order of streams ties them. */
static void copy_then_kernel(bool waits)
{
    call("cuMemcpyAsync", 0, 5, ON(1));
    copy(UP, 5, 55, ON(1) BYTES(1000000));
    call("cuEventRecord", 10, 11, ON(1));
    if (waits)
        call("cuStreamWaitEvent", 100, 101, ON(2) EVENT(2));
    call("cuLaunchKernel", 110, 115, ON(2));
    kernel(115, 215, ON(2));
}

static void events_and_the_default_stream_order_work(void **state)
{
    (void)state;
    copy_then_kernel(false);
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + 1005 * US);
    copy_then_kernel(true);
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (1005 + 1 + 100) * US);
    for (int legacy = 1; legacy <= 2; legacy++) {
        copy_then_kernel(false);
        stream_kind(legacy, "legacy");
        stream_kind(3 - legacy, "blocking");
        assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (1005 + 1 + 100) * US);
    }
}

static void the_profilers_sync_events_name_the_stream(void **state)
{
    (void)state;
    call("cudaMemcpyAsync", 0, 5, "");
    copy(UP, 5, 55, ON(1) BYTES(1000000));
    call("cudaMemsetAsync", 10, 15, "");
    copy("Memset (Device)", 15, 20, ON(2));
    call("cudaStreamSynchronize", 100, 102, "");
    event("cuda_sync", "Stream Sync", 0, 100, 102, ON(1));
    event("cpu_op", "aten::add", 1, 110, 132, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (1005 + 2 + 30) * US + 16);
}

static void the_branches_of_a_graph_overlap(void **state)
{
    (void)state;
    call("cuGraphLaunch", 0, 5, ON(1));
    kernel(5, 305, ON(1));
    kernel(6, 106, ON(1));
    kernel(306, 406, ON(1));
    call("cuStreamSynchronize", 10, 408, ON(1));
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (408 + 100) * US);
}

static void a_quicker_link_does_not_shorten_a_query(void **state)
{
    (void)state;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 8, ON(1));
    call("cuDeviceGetAttribute", 10, 13, "");
    call("cuMemAlloc_v2", 20, 30, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, -1, 0), (30 - 2) * US);
}

static void a_call_of_no_known_name_is_a_launch_if_it_has_a_kernel(void **state)
{
    (void)state;
    call("INVALID", 0, 5, "");
    event("Kernel", "kernel", 0, 5, 10, ON(1));
    event("cpu_op", "aten::add", 1, 10, 300, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), 300 * US);
}

static void a_call_inside_another_crosses_the_link_once(void **state)
{
    (void)state;
    call("cudaMalloc", 0, 10, "");
    call("cuMemAlloc_v2", 1, 9, "");
    call("cudaLaunchKernel", 20, 25, "");
    call("cuLaunchKernel", 21, 24, "");
    kernel(25, 125, ON(1));
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (125 + 150) * US);
}

/* The host is held by the full queue for 100 at each launch, which hides a round trip of 80. */
static void a_full_queue_is_not_host_time(void **state)
{
    (void)state;
    enum {
        DEPTH = 200,
        LAUNCHES = 2000
    };
    for (int i = 0, now = 0; i < LAUNCHES; i++) {
        const int end = i < DEPTH ? now + 1 : 5 + 100 * (i - DEPTH + 3) + 1;
        call("cuLaunchKernel", now, end, ON(1));
        kernel(5 + 100 * i, 5 + 100 * (i + 1), ON(1));
        now = end;
        if (i >= DEPTH)
            call("cuMemAlloc_v2", end, now = end + 1, "");
    }
    assert_int_equal(predicted(LINK_NONBLOCKING, 40, 0), (5 + 100 * LAUNCHES + 40) * US);
}

static void tracing_is_subtracted_where_it_delayed_the_run(void **state)
{
    (void)state;
    call("cuInit", 0, 500, ",\"tracing_ns\":400000");
    call("cuLaunchKernel", 500, 505, ON(1) ",\"tracing_ns\":1000");
    kernel(505, 605, ON(1) ",\"tracing_ns\":2000");
    call("cuCtxGetCurrent", 510, 520, ",\"tracing_ns\":9000");
    call("cuStreamSynchronize", 530, 607, ON(1));
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 0), (607 - 403) * US);
    assert_int_equal(prediction.recorded_ns, (607 - 403) * US);
    assert_int_equal(prediction.traced_ns, 607 * US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(each_protocol_waits_for_its_own_calls),
        SCRATCH_TEST(queued_work_would_start_soon_after_its_call_returns),
        SCRATCH_TEST(a_long_kernel_hides_round_trips),
        SCRATCH_TEST(a_copy_takes_its_bytes_over_the_bandwidth),
        SCRATCH_TEST(gpus_share_each_direction_of_the_link),
        SCRATCH_TEST(a_copy_does_not_queue_behind_one_that_it_overtook),
        SCRATCH_TEST(events_and_the_default_stream_order_work),
        SCRATCH_TEST(the_profilers_sync_events_name_the_stream),
        SCRATCH_TEST(the_branches_of_a_graph_overlap),
        SCRATCH_TEST(a_quicker_link_does_not_shorten_a_query),
        SCRATCH_TEST(a_call_of_no_known_name_is_a_launch_if_it_has_a_kernel),
        SCRATCH_TEST(a_call_inside_another_crosses_the_link_once),
        SCRATCH_TEST(a_full_queue_is_not_host_time),
        SCRATCH_TEST(tracing_is_subtracted_where_it_delayed_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
