/* Checkpoints, as users run them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runs.h"

#define SOUND_CASES                                                                                \
    "widths state most_shared calls leavers uneven partial apart aliased graph histogram "         \
    "publishes checked"
#define CASES "rollback_cases "
#define LOAD "load_module $(dirname $(command -v load_module))/"

/* Duplication restores every checkpoint once, so this tries each kind of state. */
static void every_region_can_run_twice(void **state)
{
    (void)state;
    const char *err = assert_right("--detect duplicate", CASES SOUND_CASES " reset aliased");
    assert_contains(err, "kernel partial: only some threads may reach the checkpoint at line");
    assert_int_equal(counted("rollbacks"), 0);
    assert_true(counted("saves") > 500);
}

static void seeded_kernels_of_every_shape_can_run_twice(void **state)
{
    (void)state;
    assert_right("--detect duplicate", "random_kernels 60");
    assert_right("--detect duplicate", "random_kernels 1 284"); /* two votes with different masks */
    assert_int_equal(counted("rollbacks"), 0);
}

static void the_three_tests_of_the_thesis_pass(void **state)
{
    (void)state;
    static const char *const faults[][2] = {
        {"sgemm", "fp32"}, {"stencil", "fp32"}, {"kmeans", "fp64"}, {"smooth", "fp32"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        char fault[128], command[64];
        snprintf(fault, sizeof fault, "kernel=%s,unit=%s,bit=%d,count=%d,rate=0.001", faults[i][0],
                 faults[i][1], i == 2 ? 63 : 29, on_real_gpu ? 30 : 5);
        snprintf(command, sizeof command, "checkpoints %d %s", on_real_gpu, faults[i][0]);
        assert_corrupts(fault, command);
        assert_repaired("--detect reported", fault, command);
        assert_repaired("", fault, command);
        assert_int_equal(counted("protected/0/logged_launches"), i == 3);
    }
}

static void faults_are_undone_in_every_kind_of_kernel(void **state)
{
    (void)state;
    static const char *const kernels[] = {"widths", "state",     "calls",    "leavers",
                                          "uneven", "histogram", "publishes"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        char fault[128], command[64];
        snprintf(fault, sizeof fault, "kernel=%s,unit=fp32,bit=22,count=6,rate=0.002", kernels[i]);
        snprintf(command, sizeof command, CASES "%s", kernels[i]);
        assert_corrupts(fault, command);
        assert_repaired(i % 2 ? "--detect reported" : "--detect duplicate", fault, command);
    }
}

static void only_aliased_arguments_are_logged(void **state)
{
    (void)state;
    const char *fault = "kernel=map,unit=fp32,bit=22,count=3";
    assert_repaired("", fault, CASES "apart");
    assert_int_equal(counted("protected/0/logged_launches"), 0);
    assert_int_equal(counted("spill_bytes"), 0);
    assert_repaired("", fault, CASES "aliased");
    assert_int_equal(counted("protected/0/logged_launches"), 1);
}

static void a_kernel_with_assertions_is_its_own_detector(void **state)
{
    (void)state;
    const char *fault = "kernel=checked,unit=fp32,bit=22,count=2,pattern=0x41000000";
    assert_corrupts("kernel=checked,unit=fp32,bit=22,pattern=0x41000000", CASES "checked");
    assert_repaired("", fault, CASES "checked");
    assert_string_equal(json_at("report.json", "/checkpoint/protected/0/detector"), "\"assert\"");
    assert_right("", CASES "lingers");
    assert_int_equal(counted("rollbacks"), 1);
}

static void a_long_log_spills_and_a_full_one_is_an_error(void **state)
{
    (void)state;
    assert_right("", CASES "long_log");
    assert_gives_up("--log-spill 0", CASES "long_log", "log is full");
    assert_right("--log-spill 0 --detect assert", CASES "long_log"); /* it is never needed */
}

static void damaged_addresses_are_repaired_or_end_the_run(void **state)
{
    (void)state;
    char right[1024];
    snprintf(right, sizeof right, "%s", right_output(CASES "lingers"));
    assert_string_not_equal(run_with(0, "--detect assert", CASES "damaged_output").out, right);
    assert_string_equal(run_with(0, "--detect reported", CASES "damaged_output").out, right);
    assert_int_equal(counted("rollbacks"), 1);
    assert_gives_up("--detect reported", CASES "damaged_input", "no backup holds");
}

static void a_damaged_backup_is_not_restored(void **state)
{
    (void)state;
    assert_gives_up("", CASES "damaged_backup", "backup is damaged");
}

static void stray_stores_and_hangs_end_the_run(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_corrupts("kernel=map,unit=int,bit=2,count=1", CASES "apart");
    assert_gives_up("--detect reported --inject kernel=map,unit=int,bit=2,count=1", CASES "apart",
                    "other addresses");
    assert_gives_up("--inject kernel=map,unit=global,bit=2,count=1", CASES "apart",
                    "did not arrive");
    assert_repaired("", "kernel=map,unit=global,bit=2,count=1", CASES "aliased");
    assert_gives_up("--inject kernel=map,unit=address,bit=40,count=1", CASES "apart", "crashed");
    assert_gives_up("--hold-limit 400ms", CASES "stuck", "no block reached a checkpoint");
}

static void effects_that_cannot_be_undone_are_refused(void **state)
{
    (void)state;
    char expected[96];
    snprintf(expected, sizeof expected,
             "refused kernel tickets: line %ld: it uses the result of an atomic",
             strtol(run_expecting(0, "grep -n '/. refused' $SOURCE/tests/rollback/cases.cu").out,
                    NULL, 10));
    assert_contains(run_with(125, "", CASES "tickets").err, expected);
    assert_contains(run_with(125, "", CASES "prints").err, "a call of printf cannot be undone");
    assert_contains(run_with(125, "", CASES "aliased_atomics").err, "same allocation");
    assert_contains(run_with(125, "--detect duplicate", CASES "lingers").err, "reads a clock");
    assert_contains(run_with(125, "--detect twice", "true").err, "--detect");
}

static void assert_mapped(const char *sms)
{
    assert_contains(run_expecting(0, "cushion map --virtual=4 --json | tr -d ' \\n'").out, sms);
}

static void a_block_that_keeps_failing_gets_its_sm_fenced(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const char *options = "--virtual=4 --detect reported --inject sm=2,unit=fp32,bit=22";
    assert_gives_up(options, CASES "aliased", "kernel map on SM 2: a block failed the same region");
    assert_mapped("\"bad_sms\":[2]");
    assert_right(options, CASES "aliased");
}

/* The fault shows only in this kernel, so the self-test would pass. */
static void many_failing_blocks_convict_their_sm(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const char *options = "--virtual=4 --detect reported --inject sm=2,kernel=map,unit=fp32,bit=22";
    assert_contains(run_with(75, options, CASES "crowd").err, "SM 2 is faulty: blocks with");
    assert_mapped("\"bad_sms\":[2]");
    assert_right(options, CASES "crowd");
}

static void failures_on_every_sm_convict_none(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const char *options = "--virtual=4 --detect reported --inject kernel=map,unit=fp32,bit=22";
    assert_contains(run_with(75, options, CASES "crowd").err, "testing SM");
    assert_mapped("\"bad_sms\":[]");
}

static void a_job_can_go_on_behind_the_new_fence(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const char *fault = "sm=2,kernel=map,unit=fp32,bit=22,count=6000";
    char options[160];
    snprintf(options, sizeof options,
             "--virtual=4 --detect reported --on-fault continue --inject %s", fault);
    const char *right = right_output(CASES "crowd");
    const struct outcome outcome = run_with(0, options, CASES "crowd await_fence");
    assert_string_equal(outcome.out, right);
    assert_contains(outcome.err, "SM 2 is faulty");
    assert_mapped("\"bad_sms\":[2]");
}

static void a_wrong_assertion_fences_nothing(void **state)
{
    (void)state;
    const char *err = run_with(75, on_real_gpu ? "" : "--virtual=2", CASES "never_holds").err;
    assert_contains(err, "assertion at line");
    assert_contains(err, "is not fenced");
}

static void checkpoints_work_behind_every_fence(void **state)
{
    (void)state;
    static const char *const fences[] = {"partition", "sleep", "wait", "smart-wait", "handoff"};
    const char *faults = "'sm=7,unit=fp32,bit=22;kernel=state,unit=fp32,bit=21,count=2'";
    for (size_t i = 0; i < COUNT_OF(fences); i++) {
        char options[64];
        snprintf(options, sizeof options, "--bad-sm 7 --fence %s", fences[i]);
        assert_repaired(options, faults, CASES "state leavers apart graph");
    }
}

static void auto_protects_unmarked_kernels_and_names_the_rest(void **state)
{
    (void)state;
    const char *fault = "kernel=unmarked,unit=fp32,bit=22,count=3,rate=1e-4";
    assert_repaired("--checkpoint auto", fault, CASES "unmarked unmarked_tickets");
    const char *kernels = json_at("report.json", "/checkpoint/protected");
    assert_contains(kernels, "\"unmarked\",\"launches\":1,\"logged_launches\":1,\"detector\":"
                             "\"duplicate\",\"checkpoints\":2");
    assert_string_equal(json_at("report.json", "/checkpoint/unprotected/0/kernel"),
                        "\"unmarked_tickets\"");
    assert_contains(json_at("report.json", "/checkpoint/unprotected/0/reason"),
                    "result of an atomic");
}

static void a_seeded_campaign_has_no_silent_errors(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const char *campaign =
        "cushion campaign --virtual=2 --runs 40 --json --inject count=1,kernel=stencil";
    run_expecting(0, "%s --checkpoint off -- checkpoints stencil >off.json", campaign);
    assert_string_not_equal(json_at("off.json", "/outcomes/silently_wrong/count"), "0");
    run_expecting(0, "%s -- checkpoints stencil >on.json", campaign);
    assert_string_equal(json_at("on.json", "/outcomes/silently_wrong/count"), "0");
    assert_string_not_equal(json_at("on.json", "/outcomes/repaired/count"), "0");
}

static void a_program_without_marks_is_left_alone(void **state)
{
    (void)state;
    run_with(0, "", "papers --small scale");
    assert_int_equal(counted("backup_bytes"), 0);
    run_expecting(1, "test -e $CUSHION_STATE_DIR/cache/ptx");
}

static void a_module_without_ptx_is_refused(void **state)
{
    (void)state;
    assert_contains(run_with(125, "", "rollback_linked").err, "refused a module with checkpoints");
    run_with(0, "--checkpoint off", "rollback_linked");
}

static void machine_code_that_the_program_loads_is_refused(void **state)
{
    (void)state;
    assert_contains(run_with(125, "", LOAD "marked.cubin").err,
                    "refused a module with checkpoints: the module is a cubin");
}

static void packed_machine_code_is_refused_too(void **state)
{
    (void)state;
    needs_real_gpu();
    assert_contains(run_with(125, "", LOAD "marked.fatbin").err,
                    "refused a module with checkpoints: the module has no PTX");
}

static void a_debug_build_rolls_back_too(void **state)
{
    (void)state;
    assert_right("", "rollback_debug");
    assert_true(counted("saves") > 0);
}

static void the_program_runs_without_cushion(void **state)
{
    (void)state;
    needs_real_gpu();
    const char *right = right_output(CASES SOUND_CASES);
    assert_string_equal(run_expecting(0, CASES SOUND_CASES).out, right);
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_region_can_run_twice),
        SCRATCH_TEST(seeded_kernels_of_every_shape_can_run_twice),
        SCRATCH_TEST(the_three_tests_of_the_thesis_pass),
        SCRATCH_TEST(faults_are_undone_in_every_kind_of_kernel),
        SCRATCH_TEST(only_aliased_arguments_are_logged),
        SCRATCH_TEST(a_kernel_with_assertions_is_its_own_detector),
        SCRATCH_TEST(a_long_log_spills_and_a_full_one_is_an_error),
        SCRATCH_TEST(damaged_addresses_are_repaired_or_end_the_run),
        SCRATCH_TEST(a_damaged_backup_is_not_restored),
        SCRATCH_TEST(stray_stores_and_hangs_end_the_run),
        SCRATCH_TEST(effects_that_cannot_be_undone_are_refused),
        SCRATCH_TEST(a_block_that_keeps_failing_gets_its_sm_fenced),
        SCRATCH_TEST(many_failing_blocks_convict_their_sm),
        SCRATCH_TEST(failures_on_every_sm_convict_none),
        SCRATCH_TEST(a_job_can_go_on_behind_the_new_fence),
        SCRATCH_TEST(a_wrong_assertion_fences_nothing),
        SCRATCH_TEST(checkpoints_work_behind_every_fence),
        SCRATCH_TEST(auto_protects_unmarked_kernels_and_names_the_rest),
        SCRATCH_TEST(a_seeded_campaign_has_no_silent_errors),
        SCRATCH_TEST(a_program_without_marks_is_left_alone),
        SCRATCH_TEST(a_module_without_ptx_is_refused),
        SCRATCH_TEST(machine_code_that_the_program_loads_is_refused),
        SCRATCH_TEST(packed_machine_code_is_refused_too),
        SCRATCH_TEST(a_debug_build_rolls_back_too),
        SCRATCH_TEST(the_program_runs_without_cushion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
