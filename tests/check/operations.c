/* `cushion check` as operators use it: outputs, exit codes, and the files in deploy/. */
#include <string.h>

#include "check/shorthand.h"
#include "cli/cli.h"

#define FAULT "--inject sm=3,unit=fp32 "
#define OWN_NAMESPACES "unshare --net --pid --fork --kill-child --mount-proc "

static void skip_without(const char *programs)
{
    if (run("PATH=$PATH:/usr/sbin; type %s", programs).status != 0)
        skip();
}

static void what_cannot_be_tested_is_incomplete(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"CUDA_VISIBLE_DEVICES=-1 cushion check", "no GPU"},
        {SABOTAGED("full") CHECK, "busy: too little GPU memory"},
        {SABOTAGED("exclusive") CHECK, "busy: its compute mode"},
        {SABOTAGED("forbidden") CHECK, "CUDA_ERROR_NOT_PERMITTED"},
        {SABOTAGED("killed") CHECK, "ended early (Killed)"},
        {SABOTAGED("idle-sm") CHECK, "int is untested on SM 7"},
        {"cushion check --virtual=1", "needs a second SM"},
        {CHECK "--gpu 1", "GPU 1 does not exist"},
        {CHECK "--time soon", "--time: expected a time"},
        {CHECK "--timeout 0", "--timeout: the time is 0"},
        {CHECK "--rounds 0", "--rounds"},
        {CHECK "--inject sm=8,unit=int", "SM 8 does not exist"},
        {CHECK "--inject unit=gemm", "apply to no test"},
        {CHECK "--metrics missing/cushion.prom", "--metrics: cannot write"},
        {CHECK "--state-dir /dev/null", "unreadable fault map"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *out = run_expecting(2, "%s --allow-fenced --brief", cases[i][0]).out;
        assert_contains(out, cases[i][1]);
        assert_ptr_equal(strstr(out, "incomplete: "), out);
        assert_string_equal(strchr(out, '\n'), "\n");
    }
    run_expecting(2, "CUDA_VISIBLE_DEVICES=-1 cushion check" TO_JSON);
    assert_string_equal(json_at("check.json", "/verdict"), "\"incomplete\"");
    assert_string_equal(json_at("check.json", "/gpus"), "[]");
    run_expecting(2, CHECK "> /dev/full");
    run_expecting(2, CHECK "--json --brief");
    run_expecting(2, CHECK "now");
}

static void a_fenced_card_passes_only_when_asked_to(void **state)
{
    (void)state;
    assert_string_equal(run_expecting(0, CHECK "--brief").out, "healthy: 1 GPU, 8 SMs\n");
    assert_string_equal(run_expecting(0, CHECK FAULT "--brief --allow-fenced").out,
                        "faulty: GPU 0 SM 3 (fp32, fenced)\n");
    run_expecting(1, CHECK FAULT);
}

static void a_fault_that_no_run_would_avoid_never_passes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"CUSHION_VIRTUAL_QUIRKS=mps", "not recorded: under MPS"},
        {"CUSHION_VIRTUAL_QUIRKS=mig", "not recorded: under MIG"},
        {"mkdir -p state/maps; chmod 555 state/maps;", "not recorded: cannot lock"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(
            run_expecting(1, "%s %s" CHECK FAULT "--allow-fenced", cases[i][0], unprivileged()).out,
            cases[i][1]);
        assert_string_equal(mapped_sms(), "[]");
    }
}

static void every_gpu_is_checked_unless_one_is_named(void **state)
{
    (void)state;
    run_expecting(1, CHECK FAULT "--virtual-gpus 3 --gpu 1" TO_JSON);
    assert_gpu("index", "1");
    run_expecting(0, CHECK "--virtual-gpus 3 --virtual-scheduler random" TO_JSON);
    assert_gpu("mapped_sms", "[]");
    assert_string_equal(json_at("check.json", "/gpus/1/mapped_sms"), "[3]");
    assert_string_equal(json_at("check.json", "/gpus/2/verdict"), "\"healthy\"");
}

static void a_longer_check_finds_a_fault_that_starts_late(void **state)
{
    (void)state;
    run_expecting(0, CHECK "--inject sm=3,unit=fp32,after=1h");
    run_expecting(
        1, "cushion check --virtual=3 --time ' 4 S' --inject sm=1,unit=fp32,after=1s" TO_JSON);
    assert_gpu("faulty_sms", "[1]");
}

static void a_terminal_gets_a_progress_bar(void **state)
{
    (void)state;
    skip_without("script");
    assert_contains(run_expecting(0, "TERM=xterm script -qec '" CHECK "--time 1s' /dev/null").out,
                    "Checking [");
}

static void metrics_say_what_the_report_does(void **state)
{
    (void)state;
    run_expecting(1, CHECK FAULT "--virtual-gpus 2 --metrics faulty.prom");
    run_expecting(2, "CUDA_VISIBLE_DEVICES=-1 cushion check --metrics none.prom");
    const char *out = run("sed 's/,uuid=\"[^\"]*\"//' faulty.prom none.prom").out;
    assert_contains(out, "cushion_sm_faulty{gpu=\"1\",sm=\"3\",fault=\"fp32\"} 1\n");
    assert_contains(out, "cushion_gpu_verdict{gpu=\"0\",verdict=\"healthy\"} 0\n");
    assert_contains(out, "cushion_check_verdict{verdict=\"incomplete\"} 1\n");
    assert_contains(run_expecting(0, CHECK "--metrics >(cat); wait $!").out, "# TYPE cushion_");
    skip_without("promtool");
    run_expecting(0, "promtool check metrics < faulty.prom && promtool check metrics < none.prom &&"
                     "promtool check rules $SOURCE/deploy/prometheus/alerts.yaml");
}

static void the_nhc_check_gives_nhc_the_message(void **state)
{
    (void)state;
#define NHC "die() { echo \"$@\"; }; source $SOURCE/deploy/nhc/cushion.nhc; CUSHION_CONF=conf; "
    run_expecting(0, "echo CUSHION_VIRTUAL=8 > conf");
    assert_string_equal(run_expecting(0, NHC "check_cushion").out, "");
    run_expecting(0, NHC SABOTAGED("full") "check_cushion");
    assert_string_equal(run_expecting(1, NHC "check_cushion " FAULT).out,
                        "1 check_cushion:  faulty: GPU 0 SM 3 (fp32, fenced)\n");
    assert_contains(run_expecting(2, NHC "check_cushion --gpu \"it's\"").out, "\"its\"");
}

static void systemd_accepts_the_units(void **state)
{
    (void)state;
    skip_without("systemd-analyze");
    const struct outcome outcome = run_expecting(
        0, "cp $SOURCE/deploy/systemd/* . && sed -i \"s|/usr/local|$BUILD|\" *.service &&"
           "systemd-analyze verify ./cushion-check.timer ./cushion-check.service");
    assert_null(strstr(outcome.err, "cushion-check"));
}

static void a_slurm_job_avoids_the_sm_that_the_prolog_found(void **state)
{
    (void)state;
    skip_without("slurmctld slurmd srun ip");
    if (geteuid() != 0 || run(OWN_NAMESPACES "true").status != 0)
        skip();
    assert_string_equal(run_expecting(0, OWN_NAMESPACES "$SOURCE/tests/check/slurm.sh").out,
                        "unnoticed: wrong\n"
                        "after the prolog: right\n"
                        "mapped: 1 bad: 5|none recorded as bad\n"
                        "the job did not start\n"
                        "drained: cushion: faulty: GPU 0 SM 5 (fp32, fenced)\n"
                        "drained: cushion: faulty: GPU 0 SM 2 (tensor, fenced); "
                        "GPU 1 SM 2 (tensor, fenced)\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(what_cannot_be_tested_is_incomplete),
        SCRATCH_TEST(a_fenced_card_passes_only_when_asked_to),
        SCRATCH_TEST(a_fault_that_no_run_would_avoid_never_passes),
        SCRATCH_TEST(every_gpu_is_checked_unless_one_is_named),
        SCRATCH_TEST(a_longer_check_finds_a_fault_that_starts_late),
        SCRATCH_TEST(a_terminal_gets_a_progress_bar),
        SCRATCH_TEST(metrics_say_what_the_report_does),
        SCRATCH_TEST(the_nhc_check_gives_nhc_the_message),
        SCRATCH_TEST(systemd_accepts_the_units),
        SCRATCH_TEST(a_slurm_job_avoids_the_sm_that_the_prolog_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
