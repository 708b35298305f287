/* A link imposed on a program, as its trace shows it. A busy machine only lengthens times, so each
 * is held to a least value. That a call did not wait shows in the order of events. */
#include <math.h>

#include "events.h"

#define UPLOAD_US 32768.0 /* the cases' numbers, at a byte a microsecond */

static void run_over(const char *link, const char *name)
{
    run_expecting(0, "cushion trace %s %s -o t.json -- trace_cases %s", gpu_options, link, name);
    load_trace("t.json");
}

static double shortest(const char *pattern)
{
    double least = INFINITY;
    for (size_t i = 0, count = count_of(pattern); i < count; i++)
        least = fmin(least, number(nth(pattern, i), "dur"));
    assert_true(isfinite(least));
    return least;
}

static void protocol_decides_which_calls_wait(void **state)
{
    (void)state;
    const double round_trip = 2 * (1001 - 1); /* the real link has a microsecond of it */
    run_over("--latency 1001us --protocol blocking", "launches");
    assert_true(shortest("cuLaunchKernel*") >= round_trip);
    assert_true(end_of(nth("cases::add", 10)) < number(nth("cuLaunchKernel*", 11), "ts"));

    run_over("--latency 1001us", "launches");
    assert_true(shortest("cuLaunchKernel*") < round_trip);
    assert_true(shortest("cuDeviceGetAttribute") >= round_trip);
    assert_true(shortest("cuMemAlloc*") >= round_trip);
    assert_true(end_of(only("cuStreamSynchronize")) >= end_of(only("Memcpy DtoH*")) + round_trip);

    run_over("--latency 1001us --protocol ' Cached'", "launches");
    assert_true(shortest("cuDeviceGetAttribute") < round_trip);
    assert_true(shortest("cuStreamSynchronize") >= round_trip);
}

static void launches_queue_for_the_channel_while_the_host_goes_on(void **state)
{
    (void)state;
    const double wire_us = (64 + 12) * 8; /* a call and its arguments */
    run_over("--bandwidth 1Mb/s", "launches");
    assert_true(shortest("cuLaunchKernel*") < wire_us);
    assert_true(number(nth("cases::add", 49), "ts") >=
                number(nth("cuLaunchKernel*", 1), "ts") + 48 * wire_us);
}

static void copies_take_their_time_in_their_streams(void **state)
{
    (void)state;
    run_over("--bandwidth 1MB/s", "pipeline");
    assert_true(shortest("cuMemcpyHtoD*") >= UPLOAD_US);
    assert_true(end_of(only("cuStreamSynchronize")) >= end_of(only("cases::add")) + UPLOAD_US);

    run_over("--bandwidth 1MB/s", "two_uploads");
    assert_true(end_of(only("cuCtxSynchronize*")) >=
                number(nth("cuMemcpyHtoDAsync*", 0), "ts") + UPLOAD_US);

    run_over("--bandwidth 1MB/s", "graph");
    assert_true(end_of(only("cuStreamSynchronize")) >= end_of(nth("cases::add", 1)) + UPLOAD_US);
}

static void an_imposed_link_is_not_counted_twice(void **state)
{
    (void)state;
    run_over("--latency 100us", "pipeline");
    run_expecting(0, "cushion simulate t.json");
    assert_contains(run_expecting(2, "cushion simulate --latency 100us t.json").err, "count twice");
}

static void results_stay_right_under_a_link_and_a_fence(void **state)
{
    (void)state;
    static const char *const runs[] = {
        "--link ethernet --protocol blocking -- trace_cases graph",
        "--bandwidth 50Mb/s -- trace_cases resets",
        "--bandwidth 50Mb/s --inject sm=3,unit=fp32,bit=22 --bad-sm 3 -- trace_cases pipeline",
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        run_expecting(0, "cushion run %s %s", gpu_options, runs[i]);
}

static void bad_links_are_refused_before_the_program_starts(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_contains(run_expecting(125, "cushion run --virtual --bandwidth 10 touch ran").err,
                    "Gb/s for bits or GB/s for bytes");
    assert_contains(run_expecting(125, "cushion run --virtual --link fast touch ran").err,
                    "ethernet");
    run_expecting(1, "test -e ran");
    assert_contains(run_expecting(0, "cushion run --virtual --link integrated true").err,
                    "cannot be made quicker");
}

static void benchmark_runs_from_trace_to_verdict(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run_expecting(0,
                  "python3 $SOURCE/bench/link/measure.py --virtual --seconds 0 --only pns,tpacf .");
    assert_contains(run_expecting(0, "python3 $SOURCE/bench/link/judge.py .").out,
                    "of 26 over 10%");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(protocol_decides_which_calls_wait),
        SCRATCH_TEST(launches_queue_for_the_channel_while_the_host_goes_on),
        SCRATCH_TEST(copies_take_their_time_in_their_streams),
        SCRATCH_TEST(an_imposed_link_is_not_counted_twice),
        SCRATCH_TEST(results_stay_right_under_a_link_and_a_fence),
        SCRATCH_TEST(bad_links_are_refused_before_the_program_starts),
        SCRATCH_TEST(benchmark_runs_from_trace_to_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
