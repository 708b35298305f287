/* Kernels that were not written with checkpoints in mind. */
#include <stdio.h>
#include <stdlib.h>

#include "runs.h"

#define SOUND_CASES "strides own_sums tiles counts reverses reverses_in_place sorts"

static void they_keep_their_results_and_their_checkpoints(void **state)
{
    (void)state;
    assert_string_equal(assert_right("--hold-limit 60s", "everyday_marked " SOUND_CASES), "");
    assert_int_equal(counted("rollbacks"), 0);
}

static void automatic_checkpoints_keep_the_log_on_the_gpu(void **state)
{
    (void)state;
    assert_right("--checkpoint auto --hold-limit 60s --log-spill 0",
                 "everyday_unmarked " SOUND_CASES);
    assert_string_equal(json_at("report.json", "/checkpoint/unprotected"), "[]");
    assert_string_equal(json_at("report.json", "/checkpoint/races"), "[]");
}

static void input_is_loaded_again_unless_it_is_overwritten(void **state)
{
    (void)state;
    const char *fault = "kernel=reverses,unit=fp32,bit=22,count=4,rate=0.05";
    assert_corrupts(fault, "everyday_marked reverses");
    assert_repaired("", fault, "everyday_marked reverses");
    assert_int_equal(counted("protected/0/thread_bytes"), 0);
    assert_repaired("", fault, "everyday_marked reverses_in_place");
    assert_int_equal(counted("protected/0/thread_bytes"), 16);
    assert_repaired("", "kernel=reverses,unit=load,bit=22,count=12,rate=0.01",
                    "everyday_marked reverses");
}

static const char *the_race(void)
{
    static char text[128];
    snprintf(text, sizeof text, "kernel peeks: line %ld: it loads what another running block",
             strtol(run_expecting(0, "grep -n '/. races' $SOURCE/tests/rollback/everyday.cu").out,
                    NULL, 10));
    return text;
}

static void a_marked_kernel_may_not_see_other_blocks_stores(void **state)
{
    (void)state;
    assert_gives_up("--detect reported", "everyday_marked peeks", the_race());
}

static void an_unmarked_one_may_until_a_fault_strikes(void **state)
{
    (void)state;
    const char *race = the_race();
    assert_contains(
        run_with(0, "--checkpoint auto --detect reported", "everyday_unmarked peeks").err, race);
    assert_contains(json_at("report.json", "/checkpoint/races/0"), race);
    assert_gives_up(
        "--checkpoint auto --detect reported --inject kernel=peeks,unit=fp32,bit=22,count=1",
        "everyday_unmarked peeks", race);
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(they_keep_their_results_and_their_checkpoints),
        SCRATCH_TEST(automatic_checkpoints_keep_the_log_on_the_gpu),
        SCRATCH_TEST(input_is_loaded_again_unless_it_is_overwritten),
        SCRATCH_TEST(a_marked_kernel_may_not_see_other_blocks_stores),
        SCRATCH_TEST(an_unmarked_one_may_until_a_fault_strikes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
