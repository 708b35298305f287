/* The units of a link, and what calls cost on one. */
#include "link/calls.h"
#include "support/test.h"

static void bandwidths_are_read_as_typed(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"10 Gbits/sec", 1250000000}, {"10Gb/s", 1250000000},
        {"10GB/s", 10000000000},      {" 10 gb / S\r\n", 1250000000},
        {"10Gbps", 1250000000},       {"10GBps", 10000000000},
        {"10 GBit/s", 1250000000},    {"2.5 Mbytes/s", 2500000},
        {"1GiB/s", 1 << 30},          {"8000b/s", 1000},
    };
    struct error error;
    double rate;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(link_parse_bandwidth(cases[i].text, &rate, &error));
        assert_int_equal((uint64_t)rate, cases[i].bytes);
    }
    static const char *const wrong[] = {"",         "10",    "10G",     "10GB",
                                        "Gb/s",     "0Gb/s", "-1Gb/s",  "nanGb/s",
                                        "1e99Gb/s", "1Gb/h", "1Gb/s x", "1,5Gb/s"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(link_parse_bandwidth(wrong[i], &rate, &error));
}

static void latencies_need_a_unit(void **state)
{
    (void)state;
    struct error error;
    int64_t time;
    assert_true(link_parse_latency(" 50 US\r", &time, &error));
    assert_int_equal(time, 50000);
    assert_true(link_parse_latency("1.5\u00b5s", &time, &error));
    assert_int_equal(time, 1500);
    assert_true(link_parse_latency("2.01us", &time, &error));
    assert_int_equal(time, 2010);
    assert_false(link_parse_latency("50", &time, &error));
    assert_contains(error.message, "has no unit");
    assert_false(link_parse_latency("-1us", &time, &error));
    assert_false(link_parse_latency("11s", &time, &error));
}

static void calls_are_known_by_either_name(void **state)
{
    (void)state;
    static const char *const names[LINK_CALL_COUNT][6] = {
        [LINK_CALL_LOCAL] = {"cudaGetLastError", "cuCtxGetCurrent", "cudaSetDevice"},
        [LINK_CALL_QUERY] = {"cudaDeviceGetAttribute", "cudaGetDeviceCount",
                             "cudaStreamGetCaptureInfo_v2", "cuOccupancyMaxPotentialBlockSize"},
        [LINK_CALL_REQUEST] = {"cudaMalloc", "cuMemGetInfo_v2", "cuEventQuery", "cuNeverHeardOf"},
        [LINK_CALL_COMMAND] = {"cudaEventRecord", "cuStreamWaitEvent", "cudaFuncSetAttribute"},
        [LINK_CALL_LAUNCH] = {"cuLaunchKernel_ptsz", "cudaGraphLaunch", "cudaMemsetAsync"},
        [LINK_CALL_COPY_ASYNC] = {"cudaMemcpyAsync", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoD_v2"},
        [LINK_CALL_COPY] = {"cudaMemcpy", "cuMemcpyDtoH_v2"},
        [LINK_CALL_SYNC] = {"cudaDeviceSynchronize", "cuStreamSynchronize_ptsz"},
    };
    for (int kind = 0; kind < LINK_CALL_COUNT; kind++)
        for (const char *const *name = names[kind]; *name; name++)
            assert_int_equal(link_classify(*name), kind);
}

static void frames_and_stacks_are_charged(void **state)
{
    (void)state;
    struct link link = {.protocol = LINK_NONBLOCKING,
                        .bytes_per_second = 1e9,
                        .frame_bytes = 1000,
                        .frame_overhead = 32,
                        .host = {1600, 0.5},
                        .gpu = {800, 2}};
    assert_int_equal(link_wire_ns(&link, 2001), 2001 + 3 * 32);
    assert_int_equal(link_copy_ns(&link, 2001), 2 * 2001);

    struct link_cost cost = link_cost_of(&link, LINK_CALL_LAUNCH, 36);
    assert_int_equal(cost.host_ns, 1600 + 50);
    assert_int_equal(cost.wire_ns, 100 + 32);
    assert_int_equal(cost.gpu_ns, 800 + 200);
    assert_int_equal(cost.wait, LINK_WAIT_NONE);
    assert_int_equal(link_cost_of(&link, LINK_CALL_QUERY, 0).reply_ns, 832 + 48 + 1608);

    link.protocol = LINK_CACHED;
    cost = link_cost_of(&link, LINK_CALL_LAUNCH, 36);
    assert_int_equal(cost.host_ns, 1600 / 16 + 50);
    assert_int_equal(cost.wire_ns, 100 + 2 * 32 / 16);
    assert_false(link_cost_of(&link, LINK_CALL_QUERY, 0).sent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bandwidths_are_read_as_typed),
        cmocka_unit_test(latencies_need_a_unit),
        cmocka_unit_test(calls_are_known_by_either_name),
        cmocka_unit_test(frames_and_stacks_are_charged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
