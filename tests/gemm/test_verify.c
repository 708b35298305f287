/* --verify, as a user meets it. Every fault here is injected. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/gpu.h"

#define SM_7 "--inject sm=7,unit=gemm,"
#define EVERY_CALL "--verify auto --verify-budget 100 "

/* The job's products need a tile for every SM. */
static struct outcome verified(int status, const char *options, const char *program)
{
    return run_expecting(status, "size=%d; timeout 200 cushion run %s --report r.json %s -- %s",
                         on_real_gpu ? 2048 : 192, gpu_options, options, program);
}

#define JOB "gemm_products job $size "

static long counted(const char *key)
{
    char pointer[64];
    snprintf(pointer, sizeof pointer, "/gemm/%s", key);
    return strtol(json_at("r.json", pointer), NULL, 10);
}

static char *plain_output(const char *program)
{
    return strdup(verified(0, "--verify off", program).out);
}

static void assert_quiet_and_same(const char *options, const char *program, const char *plain)
{
    const struct outcome outcome = verified(0, options, program);
    assert_string_equal(outcome.err, "");
    assert_string_equal(outcome.out, plain);
    assert_int_equal(counted("errors"), 0);
}

static void assert_map(const char *sms)
{
    run_expecting(0, "cushion map %s --json > map.json", gpu_options);
    assert_string_equal(json_at("map.json", "/gpus/0/bad_sms"), sms);
}

static void healthy_products_keep_every_bit(void **state)
{
    (void)state;
    const char *program = "gemm_products sweep 0";
    char *plain = plain_output(program);
    assert_null(strstr(plain, "WRONG"));
    assert_quiet_and_same("--verify all", program, plain);
    assert_true(counted("verified") >= 90);
    assert_int_equal(counted("verified"), counted("checksums"));
    assert_int_equal(counted("doubts"), 0);
    assert_quiet_and_same(EVERY_CALL, program, plain);
    assert_true(counted("replays") >= 45 && counted("checksums") >= 45); /* half are in graphs */
    free(plain);
}

static void hard_inputs_raise_no_alarm(void **state)
{
    (void)state;
    /* The job goes on after an alarm, so that each mismatch is described. */
    const struct outcome outcome = verified(0, "--verify all --on-fault continue",
                                            on_real_gpu ? "gemm_hard 100 200" : "gemm_hard 20 10");
    assert_string_equal(outcome.err, "");
    assert_int_equal(counted("errors"), 0);
    assert_true(counted("verified") > counted("calls") / 2);
    assert_true(counted("unchecked/not_finite") > 0);
    assert_true(counted("unchecked/empty") > 0);
}

static void modelled_rounding_raises_no_alarm(void **state)
{
    (void)state;
    needs_virtual_gpu();
    verified(0, "--verify off", "gemm_rounding");
}

static void a_mismatch_on_hard_inputs_is_described(void **state)
{
    (void)state;
    needs_virtual_gpu(); /* the real cuBLAS calls cuBLASLt, so its straight calls are damaged too */
    const char *out =
        verified(1, "--verify off --inject unit=gemm,bit=0,count=1", "gemm_hard 1 2").out;
    assert_contains(out, "round 0, repeat 0: fp64 through");
    assert_contains(out, "1 numbers differ");
    assert_contains(out, "by the CPU");
}

/* The faults strike all over the GPU, so no SM is to blame. */
static void passing_errors_are_repaired_in_every_kind_of_product(void **state)
{
    (void)state;
    for (int bits = 16; bits <= 64; bits *= 2) {
        char program[64], options[128];
        snprintf(program, sizeof program, "gemm_products sweep %d", bits);
        snprintf(options, sizeof options, "--inject unit=gemm,bit=%d,rate=0.002 --verify off",
                 bits - 2);
        assert_contains(verified(0, options, program).out, "WRONG");
        snprintf(strstr(options, "off"), 8, bits == 64 ? "online" : "all");
        assert_null(strstr(verified(0, options, program).out, "WRONG"));
        assert_true(counted("errors") > 50);
        assert_int_equal(counted("repaired"), counted("errors"));
    }
    assert_map("[]");
}

static void online_verifies_panel_by_panel(void **state)
{
    (void)state;
    const char *program = "gemm_products job 512 0 fp32 once";
    verified(0, "--verify online --verify-budget 0", program);
    assert_int_equal(counted("checksums"), 2);
    assert_int_equal(counted("calls"), 1);
    assert_int_equal(counted("verified"), 1);
    verified(0, "--verify online --verify-budget 0 --expected-faults 2", program);
    assert_int_equal(counted("checksums"), 1);
}

static void one_error_is_repaired_and_the_job_goes_on(void **state)
{
    (void)state;
    const char *options = "--verify all --verify-budget 0 --inject unit=gemm,bit=30,count=1";
    assert_contains(verified(0, options, JOB "0 fp32").err, ") of matrix 0 was ");
    assert_int_equal(counted("errors"), 1);
    assert_int_equal(counted("repaired"), 1);
    assert_int_equal(counted("verified"), 8);
    assert_map("[]");
}

static void under_sampling_any_error_ends_in_75(void **state)
{
    (void)state;
    const char *fault = "--inject unit=gemm,bit=0,count=1 ";
    char options[128];
    snprintf(options, sizeof options, "%s" EVERY_CALL, fault);
    assert_contains(verified(75, options, JOB "0 bf16 lt").err, "stopping with status 75");
    assert_int_equal(counted("errors"), 1);
    snprintf(options, sizeof options, "%s" EVERY_CALL "--on-fault continue", fault);
    assert_int_equal(strlen(verified(75, options, JOB "0 bf16 lt").out), 17);
    assert_map("[]");
}

static void a_failing_sm_is_named_and_fenced_on_restart(void **state)
{
    (void)state;
    char *plain = plain_output(JOB "0 fp32");
    assert_string_not_equal(verified(0, "--verify off " SM_7 "bit=0", JOB "0 fp32").out, plain);

    const char *options = "--verify auto --verify-budget 30 " SM_7 "bit=0,after=2s";
    const struct outcome outcome = verified(75, options, JOB "100 fp32");
    assert_contains(outcome.err, "SM 6-7 is faulty");
    assert_contains(outcome.err, "last clean at");
    assert_string_equal(json_at("r.json", "/gemm/blamed_sms"), "[6,7]");
    assert_true(counted("last_clean_ms") > 0);
    assert_true(counted("unchecked/budget") > 0);
    assert_map("[6,7]");

    /* Neither the product, nor its replays, nor their kernels reach that SM any more. */
    const char *again = verified(0, EVERY_CALL SM_7 "bit=0", JOB "0 fp32").out;
    assert_true(on_real_gpu || strcmp(again, plain) == 0);
    assert_string_equal(json_at("r.json", "/injected"), "0");
    assert_int_equal(counted("replays"), 8);
    free(plain);
}

static void the_evidence_can_be_tried_again(void **state)
{
    (void)state;
    const char *const jobs[] = {JOB "0 fp32 once beta listed", JOB "0 bf16 once relu"};
    const char *gpu = gpu_options;
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        /* The only verdict is still pending when the program exits. */
        verified(75, "--state-dir s --verify all " SM_7 "bit=14 " SM_7 "bit=30", jobs[i]);
        run_expecting(0, "stat -c %%a s/evidence-* | grep -x 700 && rm -r s/maps");
        assert_contains(run_expecting(0, "cushion check %s --evidence s/*/*-0.json", gpu).out,
                        "healthy");
        assert_contains(
            run_expecting(1, "cushion check %s " SM_7 "bit=3 --evidence s/*/*-0.json", gpu).out,
            "other bits on SM 6-7");
        assert_map("[6,7]");
        run_expecting(0,
                      "cushion map %s remove 6-7; cp s/*/*-0.json e.json; cp s/*/*.operands "
                      "e.json.operands; rm -r s",
                      gpu);
    }
    assert_contains(
        run_expecting(2, "truncate -s -1 e.json.operands; cushion check %s --evidence e.json", gpu)
            .err,
        "cut short");
    assert_contains(
        run_expecting(2, "sed -i '/b.rows/s/: */:1/' e.json; cushion check %s --evidence e.json",
                      gpu)
            .err,
        "do not make a product");
}

static void continue_moves_the_fence_under_a_graph(void **state)
{
    (void)state;
    const char *program = JOB "100 fp32 graph until";
    char *plain = plain_output(JOB "0 fp32 graph");
    setenv("AWAITED", plain, 1);
    const struct outcome outcome =
        verified(0, "--verify all --on-fault continue " SM_7 "bit=30,rate=0.01", program);
    assert_contains(outcome.err, "now avoiding SM 6-7");
    assert_string_equal(outcome.out, plain); /* the last step needed no repair */
    assert_true(counted("errors") > 0);
    assert_int_equal(counted("repaired"), counted("errors"));
    assert_int_equal(counted("verified"), counted("calls"));
    free(plain);
}

/* The search waits for the whole GPU, which a real driver refuses while any stream is captured. */
static void a_search_waits_for_a_capture(void **state)
{
    (void)state;
    const struct outcome outcome = verified(
        75, "--verify all --verify-budget 100 " SM_7 "bit=30,rate=0.01", JOB "0 fp32 beside");
    assert_contains(outcome.out, "the capture ends");
    assert_contains(outcome.err, "SM 6-7 is faulty");
    assert_null(strstr(outcome.err, "cudaStreamEndCapture"));
}

static void a_vote_repairs_what_checksums_cannot_cover(void **state)
{
    (void)state;
    const char *program = JOB "0 bf16 relu beta once";
    char *plain = plain_output(program);
    assert_string_not_equal(verified(0, "--verify off " SM_7 "bit=0", program).out, plain);
    assert_string_equal(
        verified(0, "--verify all --on-fault continue " SM_7 "bit=0,rate=0.01", program).out,
        plain);
    assert_true(counted("errors") > 0);
    assert_int_equal(counted("repaired"), counted("errors"));
    assert_map("[6,7]");
    free(plain);
}

/* Last bits that vary everywhere are what atomics would give. */
static void a_call_that_does_not_repeat_blames_nothing(void **state)
{
    (void)state;
    assert_contains(verified(0, EVERY_CALL "--inject unit=gemm,bit=0,rate=0.01", JOB "0 fp32").err,
                    "does not repeat");
    assert_int_equal(counted("errors"), 0);
    assert_true(counted("unchecked/not_repeatable") > 0);
    assert_true(counted("checksums") > 0);
    assert_map("[]");
}

/* As from too low a voltage. Most runs of the product are right, so a pair could fail by chance. */
static void errors_all_over_the_gpu_blame_no_sm(void **state)
{
    (void)state;
    verified(0, "--verify all --verify-budget 0 --inject unit=gemm,bit=30,rate=0.0001",
             "gemm_products job 64 0.5 fp32");
    assert_map("[]");
    assert_int_equal(counted("repaired"), counted("errors"));
}

static void an_alarm_outlives_its_process(void **state)
{
    (void)state;
    verified(0, "--verify all", JOB "0 fp32 vanish");
    verified(75, "--verify all " SM_7 "bit=30,rate=0.01", JOB "0 fp32 vanish");
}

static void a_restart_by_torchrun_clears_the_status(void **state)
{
    (void)state;
#define TWICE(restart) "bash -c \"" JOB "0 fp32; " restart JOB "0 fp32\""
    verified(0, "--state-dir a " EVERY_CALL SM_7 "bit=0", TWICE("TORCHELASTIC_RESTART_COUNT=1 "));
    assert_string_equal(json_at("r.json", "/gemm/blamed_sms"), "[6,7]");
    verified(75, "--state-dir b " EVERY_CALL SM_7 "bit=0", TWICE(""));
}

static void verdicts_are_settled_before_a_reset(void **state)
{
    (void)state;
    const char *program = JOB "0 fp64 beta reset";
    char *plain = plain_output(program);
    assert_quiet_and_same(EVERY_CALL, program, plain);
    assert_int_equal(counted("verified"), 9);
    free(plain);
}

static void memory_is_the_programs_first(void **state)
{
    (void)state;
    verified(0, "--verify all --verify-budget 0",
             on_real_gpu ? "gemm_products job 8192 0 fp64 beta hog" : JOB "0 fp64 beta hog");
    assert_true(counted("memory_bytes") > (on_real_gpu ? 512 << 20 : 256 << 10));
    verified(0, EVERY_CALL,
             on_real_gpu ? "gemm_products job 8192 0 fp64 beta"
                         : "gemm_products job 384 0 fp64 beta crowded");
    assert_true(counted("memory_bytes") <= 192 << 20);
    assert_int_equal(counted("unchecked/memory"), 8);
}

static void an_sm_is_named_without_room_for_the_operands(void **state)
{
    (void)state;
    const char *const kinds[] = {"fp32", "bf16 relu"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char program[64];
        snprintf(program, sizeof program,
                 on_real_gpu ? "gemm_products job 16384 0 %s" : JOB "0 %s crowded", kinds[i]);
        assert_contains(verified(75, "--state-dir s " EVERY_CALL SM_7 "bit=0", program).err,
                        "SM 6-7 is faulty");
        assert_int_equal(counted("errors"), 1);
        assert_true(counted("memory_bytes") <= 256 << 10);
        assert_contains(
            run_expecting(1, "cushion check %s " SM_7 "bit=0 --evidence s/*/*-0.json", gpu_options)
                .out,
            "other bits on SM 6-7");
        run_expecting(0, "cushion map %s remove 6-7; rm -r s", gpu_options);
    }
}

static void threads_and_streams_do_not_mix(void **state)
{
    (void)state;
    const char *program = "gemm_products threads";
    char *plain = plain_output(program);
    assert_quiet_and_same("--verify all --verify-budget 100", program, plain);
    assert_int_equal(counted("verified"), 40);
    assert_int_equal(counted("replays"), 40);
    assert_int_equal(counted("doubts"), 0);
    free(plain);
}

static void the_public_api_gives_a_verdict(void **state)
{
    (void)state;
    verified(0, "--verify off", "bash -c 'gemm_api $(gemm_api)'");
    verified(0, "--verify off --bad-sm 0-3", "gemm_api integers_are_exact");
    assert_true(strtol(json_at("r.json", "/gpus/0/launches"), NULL, 10) > 10);
}

static void options_are_read_as_users_type_them(void **state)
{
    (void)state;
    verified(0, "--verify ' ALL ' --on-fault Continue", "true");
    assert_string_equal(json_at("r.json", "/gemm/mode"), "\"all\"");
    assert_contains(verified(125, "--verify some", "true").err, "online");
    assert_contains(verified(125, "--on-fault ignore", "true").err, "continue");
    assert_contains(verified(125, "--verify-budget 101", "true").err, "100");
}

int main(int argc, char **argv)
{
    gpu_options = "--virtual=8";
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(healthy_products_keep_every_bit),
        SCRATCH_TEST(hard_inputs_raise_no_alarm),
        SCRATCH_TEST(modelled_rounding_raises_no_alarm),
        SCRATCH_TEST(a_mismatch_on_hard_inputs_is_described),
        SCRATCH_TEST(passing_errors_are_repaired_in_every_kind_of_product),
        SCRATCH_TEST(online_verifies_panel_by_panel),
        SCRATCH_TEST(one_error_is_repaired_and_the_job_goes_on),
        SCRATCH_TEST(under_sampling_any_error_ends_in_75),
        SCRATCH_TEST(a_failing_sm_is_named_and_fenced_on_restart),
        SCRATCH_TEST(the_evidence_can_be_tried_again),
        SCRATCH_TEST(continue_moves_the_fence_under_a_graph),
        SCRATCH_TEST(a_search_waits_for_a_capture),
        SCRATCH_TEST(a_vote_repairs_what_checksums_cannot_cover),
        SCRATCH_TEST(a_call_that_does_not_repeat_blames_nothing),
        SCRATCH_TEST(errors_all_over_the_gpu_blame_no_sm),
        SCRATCH_TEST(an_alarm_outlives_its_process),
        SCRATCH_TEST(a_restart_by_torchrun_clears_the_status),
        SCRATCH_TEST(verdicts_are_settled_before_a_reset),
        SCRATCH_TEST(memory_is_the_programs_first),
        SCRATCH_TEST(an_sm_is_named_without_room_for_the_operands),
        SCRATCH_TEST(threads_and_streams_do_not_mix),
        SCRATCH_TEST(the_public_api_gives_a_verdict),
        SCRATCH_TEST(options_are_read_as_users_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
