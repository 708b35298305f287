/* `cushion simulate`, as a user meets it. */
#include <stdlib.h>

#include "sim/synthetic.h"
#include "support/test.h"

#define SIMULATE "cushion simulate "

static double number_at(const char *path, const char *pointer)
{
    return strtod(json_at(path, pointer), NULL);
}

static void make_trace(void)
{
    assert_true(synthetic_trace_save("a.json", 2, 200000));
}

static void a_trace_of_ours_replays_as_recorded(void **state)
{
    (void)state;
    run_expecting(0, SIMULATE "--json $SOURCE/tests/trace/sample.json >out");
    const double recorded = number_at("out", "/recorded_seconds");
    assert_true(recorded > 0);
    assert_float_equal(number_at("out", "/predicted_seconds") / recorded, 1, 0.01);
}

static void gzip_line_ends_and_order_change_nothing(void **state)
{
    (void)state;
    make_trace();
    run_expecting(
        0,
        "gzip <a.json >b.json.gz; sed 's/$/\\r/' a.json >c.json; "
        "{ echo '['; sed '1d; $d; s/,$//; s/$/,/' a.json | tac; echo '{}]'; } >d.json; "
        "for t in a.json b.json.gz c.json d.json; do " SIMULATE
        "--link ' Ethernet' /dev/stdin <$t >$t.out || exit; cmp a.json.out $t.out || exit; done");
}

static void bits_are_not_bytes(void **state)
{
    (void)state;
    make_trace();
    run_expecting(0, SIMULATE "--json --bandwidth 1Gb/s a.json >bits && " SIMULATE
                              "--json --bandwidth 1GB/s a.json >bytes");
    assert_float_equal(number_at("bits", "/slowdown") / number_at("bytes", "/slowdown"), 7.5, 1);
}

static void a_sweep_has_a_table_limits_and_a_chart(void **state)
{
    (void)state;
    make_trace();
    const char *out = run_expecting(0, "cp a.json '<b>&.json'; " SIMULATE
                                       "--sweep Latency --chart c.svg a.json '<b>&.json'")
                          .out;
    assert_contains(out, "Worst latency that costs at most  5%");
    assert_contains(out, "cuFuncGetAttribute");
    assert_contains(run_expecting(0, "python3 -c 'import xml.etree.ElementTree as x; "
                                     "print(*x.parse(\"c.svg\").getroot().itertext())'")
                        .out,
                    "<b>&.json");
    run_expecting(0, SIMULATE "--sweep bandwidth --json a.json a.json >out");
    assert_true(number_at("out", "/traces/1/sweep/10/slowdown") > 100);
    assert_true(number_at("out", "/traces/1/worst_links/0/bytes_per_second") >
                number_at("out", "/traces/1/worst_links/2/bytes_per_second"));
}

static void the_timeline_is_a_trace_of_the_predicted_run(void **state)
{
    (void)state;
    make_trace();
    run_expecting(0, "sed -i 's/scale/s\\\\\"c\\\\n\\xff/' a.json; " SIMULATE
                     "--link infiniband --timeline t.json --json a.json >first && "
                     "python3 -m json.tool t.json >/dev/null && " SIMULATE "--json t.json >second");
    const double predicted = number_at("first", "/predicted_seconds");
    assert_true(predicted > number_at("first", "/recorded_seconds"));
    assert_float_equal(number_at("second", "/recorded_seconds") / predicted, 1, 1e-6);
    assert_contains(run_expecting(2, SIMULATE "--link infiniband t.json").err, "count twice");
}

static void a_truncated_trace_says_how_much_was_used(void **state)
{
    (void)state;
    make_trace();
    assert_contains(run_expecting(0, "head -n 101 a.json >cut; echo -n '{\"ph' >>cut; " SIMULATE
                                     "--json cut >out")
                        .err,
                    "cut is truncated; used its first 101 events");
    assert_string_equal(json_at("out", "/truncated"), "true");
    assert_contains(run_expecting(0, "gzip <a.json | head -c 9000 >cut; " SIMULATE "cut").err,
                    "cut is truncated; used its first");
}

static void kernels_that_a_killed_program_lost_are_counted(void **state)
{
    (void)state;
    run_expecting(0, "grep -v '\"kernel\"' $SOURCE/tests/trace/sample.json >cut");
    assert_contains(run_expecting(0, SIMULATE "--json cut >out").err, "cut lacks 1 GPU events");
    assert_string_equal(json_at("out", "/gpu_events_missed"), "1");
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {SIMULATE, "no trace to simulate"},
        {SIMULATE "missing", "missing: No such file"},
        {SIMULATE "a.json missing a.json", "missing: No such file"},
        {SIMULATE ".", "Is a directory"},
        {SIMULATE "/dev/null", "the file is empty"},
        {SIMULATE "/dev/zero", "it is not JSON"},
        {"echo 'SQLite format 3' >b; " SIMULATE "b", "it is not JSON"},
        {"echo '{\"a\":[1]}' >b; " SIMULATE "b", "it has no traceEvents"},
        {"grep -v '\"kernel\\|gpu_memcpy' a.json | sed '$s/]/{}]/; s/}}$/}},/' >b; " SIMULATE "b",
         "it has no GPU events"},
        {"sed '50s/:/;/' a.json >b; " SIMULATE "b", "damaged at byte"},
        {"sed '1s/:1,/:2,/' a.json >b; " SIMULATE "b", "it has version 2"},
        {"sed '50s/\"dur\":/&-/' a.json >b; " SIMULATE "b", "event 50: it needs"},
        {"sed '50s/\"ts\":/&9999999999999999/' a.json >b; " SIMULATE "b", "too large"},
        {"yes '[' | " SIMULATE "/dev/stdin", "nested over"},
        {SIMULATE "--latency 50 a.json", "--latency: \"50\" has no unit"},
        {SIMULATE "--bandwidth 10 a.json", "--bandwidth: \"10\" has no unit"},
        {SIMULATE "--link wifi a.json", "is not one of integrated, pcie2"},
        {SIMULATE "--protocol fast a.json", "is not one of blocking"},
        {SIMULATE "--sweep latency --latency 1us a.json", "exclude each other"},
        {SIMULATE "--chart c.svg a.json", "--chart needs --sweep"},
        {SIMULATE "--timeline t a.json a.json", "give one trace"},
        {SIMULATE "--timeline ./a.json a.json", "would overwrite the trace"},
        {SIMULATE "--timeline /dev/full a.json", "No space left"},
    };
    make_trace();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(run_expecting(2, "%s", cases[i][0]).err, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_trace_of_ours_replays_as_recorded),
        SCRATCH_TEST(gzip_line_ends_and_order_change_nothing),
        SCRATCH_TEST(bits_are_not_bytes),
        SCRATCH_TEST(a_sweep_has_a_table_limits_and_a_chart),
        SCRATCH_TEST(the_timeline_is_a_trace_of_the_predicted_run),
        SCRATCH_TEST(a_truncated_trace_says_how_much_was_used),
        SCRATCH_TEST(kernels_that_a_killed_program_lost_are_counted),
        SCRATCH_TEST(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
