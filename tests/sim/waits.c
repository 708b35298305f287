/* What threads, processes and polls wait for, on small traces with times derived on paper. */
#include "sim/small_trace.h"

static void a_silent_thread_waits_for_the_busy_one(void **state)
{
    (void)state;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 10, ON(1));
    event("cuda_driver", "cuMemAlloc_v2", 2, 100, 102, "");
    event("cuda_driver", "cuMemAlloc_v2", 2, 110, 112, "");
    call("cuCtxGetCurrent", 200, 201, "");
    event("cpu_op", "aten::add", 1, 210, 300, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (300 + 2 * 100) * US);
}

static void a_loop_of_polls_is_one_wait(void **state)
{
    (void)state;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 200, ON(1));
    for (int i = 1; i <= 20; i++)
        call("cuStreamQuery", 10 * i, 10 * i + 2, ON(1));
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (202 + 100) * US);
}

static void polls_that_find_the_work_done_are_no_loop(void **state)
{
    (void)state;
    is_ours = true;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 8, ON(1));
    for (int i = 1; i <= 20; i++)
        call("cuStreamQuery", 10 * i, 10 * i + 2, ON(1));
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (202 + 20 * 100) * US);
}

/* At 1 GB/s the copy ends at 1005, and its call takes 64 ns. */
static void start_upload(void)
{
    call("cuMemcpyAsync", 0, 5, ON(1));
    copy(UP, 5, 55, ON(1) BYTES(1000000));
}

static void a_poll_that_found_the_work_done_waits_for_it(void **state)
{
    (void)state;
    is_ours = true;
    start_upload();
    call("cuStreamQuery", 60, 62, ON(1));
    event("cpu_op", "aten::add", 1, 62, 162, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (1005 + 2 + 100) * US + 16);
}

static void a_loop_that_sleeps_between_polls_of_two_streams_is_one_wait(void **state)
{
    (void)state;
    is_ours = true;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 30000, ON(1));
    call("cuLaunchKernel", 5, 10, ON(2));
    kernel(10, 19500, ON(2));
    for (int i = 1; i < 20; i++)
        call("cuStreamQuery", 1000 * i, 1000 * i + 2, i % 2 ? ON(1) BUSY : ON(2) BUSY);
    call("cuStreamQuery", 20000, 20002, ON(2));
    event("cpu_op", "aten::add", 1, 20002, 40000, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (40000 + 100) * US);
}

static void a_thread_can_wait_for_work_that_it_did_not_start(void **state)
{
    (void)state;
    start_upload();
    event("cuda_driver", "cudaDeviceSynchronize", 2, 60, 62, "");
    event("cpu_op", "aten::add", 2, 62, 162, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (1005 + 2 + 100) * US + 16);
}

static void a_free_and_a_reset_wait_for_the_gpu(void **state)
{
    (void)state;
    static const char *const names[] = {"cuMemFree_v2", "cuDevicePrimaryCtxReset_v2"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        start_upload();
        call(names[i], 60, 62, "");
        event("cpu_op", "aten::add", 1, 62, 162, "");
        assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 64 + (1005 + 2 + 100) * US + 16);
    }
}

static void an_upload_of_pageable_memory_does_not_wait_for_itself(void **state)
{
    (void)state;
    call("cuMemcpyAsync", 0, 60, ON(1));
    copy("Memcpy HtoD (Pageable -> Device)", 5, 55, ON(1) BYTES(1000000));
    event("cpu_op", "aten::add", 1, 60, 2000, "");
    assert_int_equal(predicted(LINK_NONBLOCKING, 0, 1e9), 2000 * US);
}

static void a_capture_posts_its_launches_but_waits_for_its_end(void **state)
{
    (void)state;
    is_ours = true;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 8, ON(1));
    call("cuLaunchKernel", 10, 12, ON(1) ",\"argument_bytes\":8,\"captured\":true");
    call("cuStreamEndCapture", 20, 22, ON(1) ",\"captured\":true");
    assert_int_equal(predicted(LINK_NONBLOCKING, 50, 0), (22 + 100) * US);
    assert_int_equal(prediction.lost_works, 0);
}

/* Their first calls overlap, so the later silences are no waits. */
static void concurrent_threads_wait_for_their_replies_together(void **state)
{
    (void)state;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 8, ON(1));
    event("cuda_driver", "cuCtxGetCurrent", 2, 6, 7, "");
    call("cuMemAlloc_v2", 10, 14, "");
    event("cuda_driver", "cuMemAlloc_v2", 2, 12, 16, "");
    for (int i = 1; i <= 4; i++) {
        call("cuMemAlloc_v2", 100 * i, 100 * i + 2, "");
        event("cuda_driver", "cuMemAlloc_v2", 2, 100 * i + 50, 100 * i + 52, "");
    }
    assert_int_equal(predicted(LINK_NONBLOCKING, 500, 0), (452 + 5 * 1000) * US);
}

static void a_process_starts_as_long_after_the_last_as_was_recorded(void **state)
{
    (void)state;
    call("cuLaunchKernel", 0, 5, ON(1));
    kernel(5, 8, ON(1));
    call("cuMemAlloc_v2", 10, 12, "");
    process = 2;
    call("cuMemAlloc_v2", 5000, 5002, "");
    process = 1;
    assert_int_equal(predicted(LINK_NONBLOCKING, 500, 0), (5002 + 2 * 1000) * US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_silent_thread_waits_for_the_busy_one),
        SCRATCH_TEST(a_loop_of_polls_is_one_wait),
        SCRATCH_TEST(polls_that_find_the_work_done_are_no_loop),
        SCRATCH_TEST(a_poll_that_found_the_work_done_waits_for_it),
        SCRATCH_TEST(a_loop_that_sleeps_between_polls_of_two_streams_is_one_wait),
        SCRATCH_TEST(a_thread_can_wait_for_work_that_it_did_not_start),
        SCRATCH_TEST(a_free_and_a_reset_wait_for_the_gpu),
        SCRATCH_TEST(an_upload_of_pageable_memory_does_not_wait_for_itself),
        SCRATCH_TEST(a_capture_posts_its_launches_but_waits_for_its_end),
        SCRATCH_TEST(concurrent_threads_wait_for_their_replies_together),
        SCRATCH_TEST(a_process_starts_as_long_after_the_last_as_was_recorded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
