/* `cushion check` as operators use it: outputs, exit codes, and the files in deploy/. */
#include <string.h>

#include "check/shorthand.h"
#include "cli/cli.h"

#define CHECK CHECK_ON(3)
#define FAULT "--inject sm=2,unit=fp32 "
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
        {SABOTAGED("nearly-full") CHECK, "busy: too little GPU memory"},
        {SABOTAGED("exclusive") CHECK, "busy: its compute mode"},
        {SABOTAGED("forbidden") CHECK, "CUDA_ERROR_NOT_PERMITTED"},
        {SABOTAGED("killed") CHECK, "ended early (Killed)"},
        {SABOTAGED("idle-sm") CHECK, "int is untested on SM 2"},
        {"cushion check --virtual=1", "needs a second SM"},
        {"mkfifo libcuda.so.1; LD_LIBRARY_PATH=. cushion check --timeout 20ms", "did not list"},
        {CHECK "--gpu $'\\n\\xff\\e'", "\"???\" is not the index"},
        {CHECK "--gpu 1", "GPU 1 does not exist"},
        {CHECK "--time soon", "--time: expected a time"},
        {CHECK "--timeout 0", "--timeout: the time is 0"},
        {CHECK "--rounds 0", "--rounds"},
        {CHECK "--inject sm=4,unit=int", "SM 4 does not exist"},
        {CHECK_ON(2) "--inject unit=gemm", "apply to no test"},
        {CHECK_ON(2) "--metrics missing/cushion.prom", "--metrics: cannot write"},
        {CHECK_ON(2) "--state-dir /dev/null", "unreadable fault map"},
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
    run_expecting(2, CHECK_ON(2) "> /dev/full");
    run_expecting(2, CHECK "--json --brief");
    run_expecting(2, CHECK "--scheduler --brief");
    assert_contains(run_expecting(2, "cushion check --virtual 4").err, "--virtual=N");
}

static void a_fenced_card_passes_only_when_asked_to(void **state)
{
    (void)state;
    assert_string_equal(run_expecting(0, CHECK "--brief").out, "healthy: 1 GPU, 3 SMs\n");
    assert_string_equal(run_expecting(0, CHECK FAULT "--brief --allow-fenced").out,
                        "faulty: GPU 0 SM 2 (fp32, fenced)\n");
    run_expecting(1, "CUSHION_ALLOW_FENCED=' No' " CHECK FAULT);
    assert_contains(run_expecting(2, "CUSHION_ALLOW_FENCED='0 # not yet' " CHECK FAULT).out,
                    "is not one of");
    assert_string_equal(run_expecting(0, CHECK "--brief").out,
                        "healthy: 1 GPU, 3 SMs; GPU 0 SM 2 (passed, but in the fault map)\n");
}

static void no_worker_outlives_the_tool(void **state)
{
    (void)state;
    static const char *const signals[] = {"INT", "TERM", "KILL"};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        run_expecting(
            0,
            "set -m; : > pids;" SABOTAGED("held") CHECK
            "--virtual-gpus 2 --timeout 1h 2>> pids &"
            "await() { until eval \"$1\"; do ((SECONDS < 60)) || exit 1; sleep 0.05; done; };"
            "await '(($(wc -l < pids) == 2))'; kill -%s $!;"
            "for pid in $(< pids); do await '! grep -qs worker /proc/$pid/cmdline'; done",
            signals[i]);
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
        assert_string_equal(mapped_sms(3), "[]");
    }
}

static void every_gpu_is_checked_unless_one_is_named(void **state)
{
    (void)state;
    run_expecting(1, CHECK FAULT "--virtual-gpus 3 --gpu 1" TO_JSON);
    assert_gpu("index", "1");
    run_expecting(0, CHECK "--virtual-gpus 3 --virtual-scheduler random" TO_JSON);
    assert_gpu("mapped_sms", "[]");
    assert_string_equal(json_at("check.json", "/gpus/1/mapped_sms"), "[2]");
    assert_string_equal(json_at("check.json", "/gpus/2/verdict"), "\"healthy\"");
}

static void a_longer_check_finds_a_fault_that_starts_late(void **state)
{
    (void)state;
    run_expecting(0, CHECK_ON(2) "--inject sm=1,unit=fp32,after=1h");
    run_expecting(
        1, "cushion check --virtual=2 --time ' 1.5 S' --inject sm=1,unit=fp32,after=300ms" TO_JSON);
    assert_gpu("faulty_sms", "[1]");
}

static void a_terminal_gets_a_progress_bar(void **state)
{
    (void)state;
    skip_without("script");
    assert_contains(
        run_expecting(0, "TERM=xterm script -qec '" CHECK_ON(2) "--time 1s' /dev/null").out,
        "Checking [");
}

static void metrics_say_what_the_report_does(void **state)
{
    (void)state;
    run_expecting(1, CHECK FAULT "--virtual-gpus 2 --metrics faulty.prom");
    run_expecting(2, "CUDA_VISIBLE_DEVICES=-1 cushion check --metrics none.prom");
    const char *out = run("sed 's/,uuid=\"[^\"]*\"//' faulty.prom none.prom").out;
    assert_contains(out, "cushion_sm_faulty{gpu=\"1\",sm=\"2\",fault=\"fp32\"} 1\n");
    assert_contains(out, "cushion_gpu_verdict{gpu=\"0\",verdict=\"healthy\"} 0\n");
    assert_contains(out, "cushion_check_verdict{verdict=\"incomplete\"} 1\n");
    assert_contains(run_expecting(0, CHECK_ON(2) "--metrics >(cat); wait $!").out,
                    "# TYPE cushion_");
    skip_without("promtool");
    run_expecting(0, "promtool check metrics < faulty.prom && promtool check metrics < none.prom &&"
                     "promtool test rules $SOURCE/tests/check/alerts.yaml");
}

static void the_nhc_check_gives_nhc_the_message(void **state)
{
    (void)state;
#define NHC "die() { echo \"$@\"; }; source $SOURCE/deploy/nhc/cushion.nhc; CUSHION_CONF=conf; "
    run_expecting(0, "printf 'CUSHION_%%s\\r\\n' VIRTUAL=3 ROUNDS=1 METRICS=out.prom > conf");
    assert_string_equal(run_expecting(0, NHC "check_cushion && test -e out.prom").out, "");
    run_expecting(0, NHC SABOTAGED("full") "check_cushion");
    assert_string_equal(run_expecting(1, NHC "check_cushion " FAULT).out,
                        "1 check_cushion:  faulty: GPU 0 SM 2 (fp32, fenced)\n");
    assert_contains(run_expecting(2, NHC "check_cushion --gpu \"it's\"").out, "\"its\"");
}

/* Slurm's scripts, with a stand-in for scontrol that prints what it is told. */
#define SLURM(gres)                                                                                \
    "export SLURMD_NODENAME=node CUSHION_CONF=$PWD/conf CUSHION_ROUNDS=1; { declare -p PATH;"      \
    "echo 'scontrol() { [[ $1 = show ]] && echo Gres=" gres " || echo \"${*:3}\"; }'; } > conf;"
#define HEALTH_CHECK " $SOURCE/deploy/slurm/health-check"
#define TWO_GPUS "CUSHION_VIRTUAL=3 CUSHION_VIRTUAL_GPUS=2 "

static void a_busy_gpu_neither_drains_a_node_nor_hides_another(void **state)
{
    (void)state;
#define ONE_BUSY SLURM("gpu:2") TWO_GPUS SABOTAGED("exclusive")
#define ONE_FAULTY "SECOND_SABOTAGE= CUSHION_INJECT=sm=2,unit=fp32 "
    assert_contains(run_expecting(2, ONE_BUSY "SECOND_SABOTAGE=forbidden" HEALTH_CHECK).out,
                    "State=DRAIN Reason=cushion: incomplete: GPU 1: ");
    assert_contains(run_expecting(1, ONE_BUSY ONE_FAULTY HEALTH_CHECK).out,
                    "Reason=cushion: faulty: GPU 1 SM 2 (fp32, fenced); GPU 0: busy");
    assert_string_equal(
        run_expecting(0, ONE_BUSY ONE_FAULTY "CUSHION_ALLOW_FENCED=1" HEALTH_CHECK).out, "");
}

static void a_node_without_gpus_is_drained_only_if_it_should_have_some(void **state)
{
    (void)state;
    assert_contains(run_expecting(2, SLURM("gpu:2") "CUDA_VISIBLE_DEVICES=-1" HEALTH_CHECK).out,
                    "State=DRAIN");
    if (run("grep -qsx 0x10de /sys/bus/pci/devices/*/vendor").status == 0)
        skip();
    assert_string_equal(run_expecting(0, SLURM("null") HEALTH_CHECK).out, "");
}

static void the_prolog_names_the_gpu_by_the_nodes_number(void **state)
{
    (void)state;
    assert_string_equal(
        run_expecting(1, SLURM("gpu:3") "CUSHION_VIRTUAL=3 CUSHION_VIRTUAL_GPUS=3 SLURM_JOB_GPUS=2 "
                                        "CUSHION_INJECT=sm=2,unit=fp32 $SOURCE/deploy/slurm/prolog")
            .out,
        "State=DRAIN Reason=cushion: faulty: GPU 2 SM 2 (fp32, fenced)\n");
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
                        "mapped: 1 bad: 3|none recorded as bad\n"
                        "the job did not start\n"
                        "drained: cushion: faulty: GPU 0 SM 3 (fp32, fenced)\n"
                        "drained: cushion: faulty: GPU 0 SM 2 (tensor, fenced); "
                        "GPU 1 SM 2 (tensor, fenced)\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(what_cannot_be_tested_is_incomplete),
        SCRATCH_TEST(a_fenced_card_passes_only_when_asked_to),
        SCRATCH_TEST(no_worker_outlives_the_tool),
        SCRATCH_TEST(a_fault_that_no_run_would_avoid_never_passes),
        SCRATCH_TEST(every_gpu_is_checked_unless_one_is_named),
        SCRATCH_TEST(a_longer_check_finds_a_fault_that_starts_late),
        SCRATCH_TEST(a_terminal_gets_a_progress_bar),
        SCRATCH_TEST(metrics_say_what_the_report_does),
        SCRATCH_TEST(the_nhc_check_gives_nhc_the_message),
        SCRATCH_TEST(a_busy_gpu_neither_drains_a_node_nor_hides_another),
        SCRATCH_TEST(a_node_without_gpus_is_drained_only_if_it_should_have_some),
        SCRATCH_TEST(the_prolog_names_the_gpu_by_the_nodes_number),
        SCRATCH_TEST(systemd_accepts_the_units),
        SCRATCH_TEST(a_slurm_job_avoids_the_sm_that_the_prolog_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
