/* How a campaign treats bad input, signals, the terminal and the user's files. */
#include "campaign/campaigns.h"

#define FAULT "--inject unit=fp32,bit=22 "

static void refuses_what_it_cannot_judge(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "no program to run"},
        {"no_such_program", "no_such_program"},
        {"true", "never used CUDA"},
        {"sh -c 'campaign_victim; echo $$'", "stdout differs between runs"},
        {"--compare f sh -c 'campaign_victim; echo $$ >f'", "f differs between runs"},
        {"sh -c 'campaign_victim; kill -ABRT $$'", "failed with status 134"},
        {"--timeout 50ms sleep 60", "longer than --timeout"},
        {"--compare absent campaign_victim", "did not write absent"},
        {"--compare . campaign_victim", "not a plain file"},
        {"--bad-sm 9 campaign_victim", "--bad-sm"},
        {"--inject unit=fp64 campaign_victim", "unit=fp64"},
        {"--inject unit=tensor campaign_victim", "unit=tensor"},
        {"--inject kernel=absent campaign_victim", "absent"},
        {"--inject unit=fp33 campaign_victim", "the units are"},
        {"--inject bit=99 campaign_victim", "bit=99"},
        {"--inject ';' campaign_victim", "no fault is given"},
        {"--runs 0 campaign_victim", "--runs"},
        {"--timeout soon campaign_victim", "expected a time"},
        {"--timeout 0 campaign_victim", "more than 0"},
        {"--chart absent/chart.svg campaign_victim", "--chart: cannot write"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct outcome outcome = run_expecting(2, CAMPAIGN "%s", cases[i][0]);
        assert_contains(outcome.err, cases[i][1]);
        assert_string_equal(outcome.out, "");
    }
    /* This is settled before any GPU is looked for. */
    assert_contains(run_expecting(2, "cushion campaign --inject unit=branch true").err,
                    "can hang a real GPU");
}

static void takes_every_protection_of_run(void **state)
{
    (void)state;
#define FLAGS(command) "<(cushion " command " --help | grep -Eo '^ +--[a-z-]+' | sort)"
    assert_string_equal(run("comm -23 " FLAGS("run") " " FLAGS("campaign") " | xargs").out,
                        "--bandwidth --latency --link --protocol --report\n");
}

static void never_loses_a_compared_file(void **state)
{
    (void)state;
    run_expecting(0, "echo mine >f");
    run_expecting(2, CAMPAIGN "--compare f --compare ./f campaign_victim print f");
    run_expecting(2, CAMPAIGN "--compare f sh -c 'echo other >f; exit 1'");
    assert_string_equal(run("cat f*").out, "mine\n");
    run_expecting(0, "echo older >f.before-campaign");
    assert_contains(run_expecting(2, CAMPAIGN "--compare f campaign_victim print f").err,
                    "move it back");
    assert_string_equal(run("cat f*").out, "mine\nolder\n");
}

static void leaves_other_files_right(void **state)
{
    (void)state;
    run_expecting(0, "cushion run --virtual campaign_victim >right");
    campaign("--runs 2 " FAULT "sh -c 'campaign_victim | tee values'");
    assert_int_equal(runs_that_were("silently_wrong"), 2);
    run_expecting(0, "cmp right values");
}

static void notices_damage_that_outlives_a_run(void **state)
{
    (void)state;
    const struct outcome outcome = run_expecting(
        2, CAMPAIGN "--runs 2 " FAULT "sh -c 'campaign_victim check || echo >cache; ! cat cache'");
    assert_contains(outcome.err, "differs in a last run without faults");
    assert_contains(outcome.out, "2 runs on the virtual GPU");
}

static void obeys_the_fault_map_and_never_changes_it(void **state)
{
    (void)state;
    run_expecting(0, "cushion map --virtual=4 add 2 && cp -r state/maps before");
    campaign("--runs 3 --inject sm=2,unit=fp32 sh -c 'campaign_victim; cushion map remove 2 >&2'");
    assert_int_equal(number("/not_fired"), 3);
    campaign("--runs 3 --inject sm=0,unit=fp32 sh -c 'campaign_victim; cushion map add 0 >&2'");
    assert_int_equal(runs_that_were("silently_wrong"), 3);
    run_expecting(0, "diff -r before state/maps");
    campaign("--runs 8 " FAULT "campaign_victim");
    assert_int_equal(number("/fired"), 8); /* no fenced SM is drawn */
}

static void every_run_reads_a_file_on_stdin(void **state)
{
    (void)state;
    run_expecting(0, "echo round >mode");
    campaign("--runs 3 --inject unit=fp32,bit=0 xargs campaign_victim <mode");
    assert_int_equal(runs_that_were("masked"), 3);
}

/* Starts a campaign whose fourth injected run never ends, and signals it during that run. */
static struct outcome interrupt(const char *signal)
{
    return run(
        "mkdir tmp; set -m; TMPDIR=$PWD/tmp " CAMPAIGN "--jobs 1 --timeout 10min --json " FAULT
        "sh -c 'campaign_victim check && exit; mktemp; echo >>count;"
        "  [ $(wc -l <count) -lt 4 ] || { echo $$ >pid; exec sleep 600; }' >result.json &"
        "for i in {1..1200}; do [[ -s pid ]] && break; sleep 0.1; done; kill -%s $!; wait $!",
        signal);
}

static void ctrl_c_prints_the_tally_so_far(void **state)
{
    (void)state;
    assert_int_equal(interrupt("INT").status, 2);
    assert_string_equal(json_at("result.json", "/interrupted"), "true");
    assert_int_equal(number("/runs"), 3);
    run_expecting(0, "[[ ! -e /proc/$(<pid) ]] && rmdir tmp");
}

static void a_killed_campaign_leaves_nothing_behind(void **state)
{
    (void)state;
    assert_int_equal(interrupt("KILL").status, 137);
    run_expecting(0, "for i in {1..600}; do rmdir tmp && break; sleep 0.1; done;"
                     "[[ ! -e /proc/$(<pid) && ! -e tmp ]]");
}

static void shows_progress_only_on_a_terminal(void **state)
{
    (void)state;
#define SHORT CAMPAIGN "--runs 2 " FAULT "campaign_victim"
    const struct outcome piped = run_expecting(0, SHORT);
    assert_string_equal(piped.err, "");
    assert_contains(piped.out, "silently wrong       2  100.0%   34.2% to 100.0%\n");
    assert_contains(run_expecting(0, "TERM=xterm script -qec '" SHORT "' /dev/null").out,
                    "Injecting [");
}

static void the_chart_keeps_text_as_text(void **state)
{
    (void)state;
    campaign("--runs 2 --chart chart.svg " FAULT "campaign_victim $'<b>&\\xff'");
    const char *chart = run_expecting(0, "cat chart.svg").out;
    assert_contains(chart, "campaign_victim $'&#60;b&#62;&#38;\\377'</text>");
    assert_contains(chart, "2 (34.2% to 100.0%)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(refuses_what_it_cannot_judge),
        SCRATCH_TEST(takes_every_protection_of_run),
        SCRATCH_TEST(never_loses_a_compared_file),
        SCRATCH_TEST(leaves_other_files_right),
        SCRATCH_TEST(notices_damage_that_outlives_a_run),
        SCRATCH_TEST(obeys_the_fault_map_and_never_changes_it),
        SCRATCH_TEST(every_run_reads_a_file_on_stdin),
        SCRATCH_TEST(ctrl_c_prints_the_tally_so_far),
        SCRATCH_TEST(a_killed_campaign_leaves_nothing_behind),
        SCRATCH_TEST(shows_progress_only_on_a_terminal),
        SCRATCH_TEST(the_chart_keeps_text_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
