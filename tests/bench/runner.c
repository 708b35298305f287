/* bench/run, on a copy whose benchmarks print made-up figures. */
#include "support/test.h"

static const char *summary_of(int status, const char *script)
{
    run_expecting(0,
                  "mkdir -p bench/toy build/bin && cp $SOURCE/bench/{run,summary.py} bench &&"
                  "echo false >build/bin/cushion && echo '%s' >bench/toy/run &&"
                  "chmod +x build/bin/cushion bench/toy/run",
                  script);
    run_expecting(0, "cat >bench/figures.toml <<'END'\n"
                     "toy = [{name='Time', pattern='took # s', target='<= 2', unit=' s', on='CPU',"
                     " peer='rival: # s', peer_pattern='rival #'},\n"
                     "{name='Rate', under='Second', pattern='rate #', target='>= 5', on='CPU'},\n"
                     "{name='On a card', pattern='card #', target='<= 1'}]\n"
                     "END");
    return run_expecting(status, "set -o pipefail; bench/run | sed '1,/^== Summary/d' | tr -s ' '")
        .out;
}

static void the_worst_figure_stands_beside_its_target_and_peer(void **state)
{
    (void)state;
    const char *text = summary_of(0, "printf \"took 1 s\\ntook 2.5 s\\nrival 9\\nrate 1\\n"
                                     "Second\\n rate 7\\n rate 6\\nThird\\n rate 2\\n\"");
    assert_contains(text, "Time CPU 2.5 s <= 2 s MISSED rival: 9 s\n");
    assert_contains(text, "Rate CPU 6 >= 5 met\n");
    assert_contains(text, "On a card real GPU <= 1 skipped\n");
    assert_contains(text, "1 met, 1 missed, 1 skipped\n");
}

static void a_failure_or_a_lost_figure_fails_the_run(void **state)
{
    (void)state;
    assert_contains(summary_of(1, "echo took 1 s"), "Rate CPU >= 5 NOT PRINTED\n");
    assert_contains(summary_of(1, "printf \"took 1 s\\nSecond\\n rate 6\\n\"; false"),
                    "toy FAILED");
    assert_contains(run_expecting(2, "bench/run tyo").err, "write some of: toy");
}

static void every_benchmark_has_its_rows(void **state)
{
    (void)state;
    run_expecting(0, "cd $SOURCE/bench && for name in $(dirname */run); do"
                     " grep \"^$name = \" figures.toml || { echo no $name; exit 1; }; done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_worst_figure_stands_beside_its_target_and_peer),
        SCRATCH_TEST(a_failure_or_a_lost_figure_fails_the_run),
        SCRATCH_TEST(every_benchmark_has_its_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
