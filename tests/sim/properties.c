/* What must hold for any trace, on seeded made-up ones. */
#include <math.h>

#include "base/random.h"
#include "sim/prediction.h"
#include "sim/synthetic.h"
#include "support/test.h"

enum {
    SEEDS = 40,
    TRACE_BYTES = 100000
};

static void for_each_trace(void (*check)(struct replay *, uint64_t))
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct graph graph;
        struct replay replay;
        struct error error;
        assert_true(synthetic_trace_save("trace.json", seed, TRACE_BYTES));
        assert_true(graph_load(&graph, "trace.json", &error));
        assert_true(replay_create(&replay, &graph, true));
        check(&replay, seed);
        replay_free(&replay);
        graph_unload(&graph);
    }
}

static void check_replay(struct replay *replay, uint64_t seed)
{
    (void)seed;
    const struct trace *trace = &replay->graph->trace;
    assert_int_equal(replay_run(replay, NULL), trace->end);
    for (uint32_t i = 0; i < trace->calls.count; i++)
        assert_int_equal(replay->times[call_moment(i, CALL_RETURNS)], trace->calls.at[i].end);
}

static void the_recorded_link_gives_the_recorded_times(void **state)
{
    (void)state;
    for_each_trace(check_replay);
}

static void check_monotonic(struct replay *replay, uint64_t random)
{
    for (int protocol = 0; protocol < LINK_PROTOCOL_COUNT; protocol++) {
        struct link link = link_presets[random_next(&random) % link_preset_count];
        link.protocol = (enum link_protocol)protocol;
        link.latency_ns = 0;
        link.bytes_per_second = 1e12;
        const int64_t best = replay_run(replay, &link);
        int64_t before = best;
        for (int step = 0; step < 150; step++) {
            const double factor = 1 + (double)(random_next(&random) % 1000) / 3000;
            if (random_next(&random) % 2)
                link.latency_ns = llround((double)(link.latency_ns + 1) * factor);
            else
                link.bytes_per_second /= factor;
            assert_true(replay_run(replay, &link) >= before);
            before = replay->total;
        }
        assert_true(before > best);
    }
}

static void a_slower_link_never_predicts_a_faster_run(void **state)
{
    (void)state;
    for_each_trace(check_monotonic);
}

static void check_protocols(struct replay *replay, uint64_t seed)
{
    struct link link = link_presets[seed % link_preset_count];
    link.latency_ns += 5000;
    int64_t times[LINK_PROTOCOL_COUNT];
    for (int protocol = 0; protocol < LINK_PROTOCOL_COUNT; protocol++) {
        link.protocol = (enum link_protocol)protocol;
        times[protocol] = replay_run(replay, &link);
    }
    assert_true(times[LINK_CACHED] <= times[LINK_NONBLOCKING]);
    assert_true(times[LINK_NONBLOCKING] <= times[LINK_BLOCKING]);
}

static void a_protocol_that_waits_less_takes_no_longer(void **state)
{
    (void)state;
    for_each_trace(check_protocols);
}

static void check_limits(struct replay *replay, uint64_t seed)
{
    const struct link base = {.protocol = LINK_NONBLOCKING, .latency_ns = LINK_NATIVE_LATENCY_NS};
    const enum sweep_axis axis = seed / 2 % 2 ? SWEEP_LATENCY : SWEEP_BANDWIDTH;
    const int64_t recorded = replay->graph->trace.end;
    struct sweep sweep;
    assert_true(sweep_run(&sweep, replay->graph, &base, axis, recorded));
    for (int i = 0; i < SWEEP_LIMITS; i++) {
        const int64_t allowed = recorded + recorded * sweep_percents[i] / 100;
        const double value = sweep.limits[i].value;
        assert_int_equal(sweep.limits[i].bearing, BEARS_SOME);
        struct link link = sweep_link(&base, axis, value);
        assert_true(replay_run(replay, &link) <= allowed);
        link = sweep_link(&base, axis, axis == SWEEP_LATENCY ? value * 1.011 : value / 1.011);
        assert_true(replay_run(replay, &link) > allowed);
    }
}

static void the_worst_link_is_borne_and_a_worse_is_not(void **state)
{
    (void)state;
    for_each_trace(check_limits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_recorded_link_gives_the_recorded_times),
        SCRATCH_TEST(a_slower_link_never_predicts_a_faster_run),
        SCRATCH_TEST(a_protocol_that_waits_less_takes_no_longer),
        SCRATCH_TEST(the_worst_link_is_borne_and_a_worse_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
