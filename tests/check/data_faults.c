/* `cushion check` on wrong answers, which can be injected into a real GPU too. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/shorthand.h"
#include "support/gpu.h"

static struct outcome check(int status, const char *options)
{
    return run_expecting(status, "cushion check %s --seed 1 %s" TO_JSON, gpu_options, options);
}

static void a_healthy_gpu_passes_and_leaves_no_map(void **state)
{
    (void)state;
    check(0, "");
    assert_gpu("verdict", "\"healthy\"");
    assert_gpu("faulty_sms", "[]");
    run_expecting(1, "test -e state/maps");
}

static void each_unit_is_named_with_its_lane_and_bit(void **state)
{
    (void)state;
    static const char *const units[][2] = {
        {"fp16", "fp16"},     {"fp32", "fp32"}, {"fp64", "fp64"},     {"sfu", "sfu"},
        {"tensor", "tensor"}, {"load", "load"}, {"shared", "shared"}, {"global", "store"},
    };
    char options[512] = "";
    for (size_t i = 0; i < COUNT_OF(units); i++)
        sprintf(options + strlen(options), " --inject sm=%zu,unit=%s,lane=%zu,bit=%zu", i + 1,
                units[i][0], 4 * i, i + 8);
    const char *out =
        run_expecting(1, "cushion check %s %s", on_real_gpu ? "" : "--virtual=12", options).out;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        char line[128];
        sprintf(line, "  SM %zu: wrong answers in %s: bit %zu, lane %zu, schedulers 0-3, rate 0.0",
                i + 1, units[i][1], i + 8, 4 * i);
        assert_contains(out, line);
    }
    assert_contains(out, "SM 1-8: in the fault map");
}

static void a_rare_fault_is_found_with_its_rate(void **state)
{
    (void)state;
    check(1, on_real_gpu ? "--inject sm=3,unit=fp32,bit=0,rate=1e-6"
                         : "--inject sm=3,unit=fp32,bit=0,rate=3e-4");
    assert_gpu("faulty_sms", "[3]");
    assert_gpu("faults/0/bits", "[0]");
    const double rate = strtod(json_at("check.json", "/gpus/0/faults/0/rate"), NULL);
    assert_float_equal(rate / (on_real_gpu ? 1e-6 : 3e-4), 1, 0.3);
}

/* Random bits would have these values once in billions. */
static void faults_that_need_corner_values_are_found(void **state)
{
    (void)state;
    check(1, "--inject sm=1,unit=fp32,pattern=0x7f7fffff --inject sm=2,unit=fp64,pattern=0x1 "
             "--inject sm=3,unit=load,pattern=0x55555555");
    assert_gpu("faulty_sms", "[1,2,3]");
}

static void a_fault_on_every_sm_is_not_recorded(void **state)
{
    (void)state;
    static const char *const faults[] = {"unit=sfu,bit=0", "unit=tensor,bit=3",
                                         "unit=fp32,rate=1e-5"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        char options[64];
        sprintf(options, "--allow-fenced --inject %s", faults[i]);
        check(1, options);
        assert_gpu("card_fault", "\"all SMs\"");
        assert_gpu("faulty_sms", "[]");
        assert_gpu("mapped_sms", "[]");
    }
}

static void one_wrong_answer_is_neither_a_pass_nor_a_record(void **state)
{
    (void)state;
    check(2, "--allow-fenced --inject sm=1,unit=fp64,count=1");
    assert_gpu("suspect_sms", "[1]");
    assert_gpu("mapped_sms", "[]");
}

/* Or a rare fault that is fenced would drain its node now and then. */
static void one_wrong_answer_confirms_an_sm_that_is_in_the_map(void **state)
{
    (void)state;
    run_expecting(0, "cushion map %s add 1", gpu_options);
    check(0, "--allow-fenced --inject sm=1,unit=fp64,count=1");
    assert_gpu("faulty_sms", "[1]");
    assert_gpu("suspect_sms", "[]");
}

static void the_printed_command_repeats_the_fault(void **state)
{
    (void)state;
    run_expecting(1, "cushion check %s --state-dir \"it's\" --inject 'sm=2, unit=fp32' > first",
                  gpu_options);
    assert_contains(run_expecting(1, "eval \"$(sed -n 's/^ *To repeat: //p' first)\"").out,
                    "  SM 2: wrong answers in fp32");
    run_expecting(1, "test -e state/maps"); /* an injected fault stays in the scratch map */
}

static void the_next_run_avoids_the_sm_and_the_next_check_does_not(void **state)
{
    (void)state;
#define FAULT "--inject sm=3,unit=fp32,bit=22"
    assert_string_equal(run_expecting(0, "cushion run %s " FAULT " check_victim", gpu_options).out,
                        "wrong\n");
    check(1, FAULT);
    assert_string_equal(run_expecting(0, "cushion run %s " FAULT " check_victim", gpu_options).out,
                        "right\n");
    run_expecting(1, "cushion run %s --bad-sm 3 cushion check " FAULT TO_JSON, gpu_options);
    assert_gpu("faulty_sms", "[3]");
    check(0, "");
    assert_gpu("mapped_sms", "[3]");
    run_expecting(0, "cushion map %s --json > check.json", gpu_options);
    assert_gpu("faults/0/units", "[\"fp32\"]");
    assert_contains(json_at("check.json", "/gpus/0/faults/0/reason"), "injected");
    assert_string_equal(run("grep -c '\"by\"' check.json").out, "1\n");
}

int main(int argc, char **argv)
{
    gpu_options = "--virtual=4";
    choose_gpu(argc, argv);
    if (!on_real_gpu)
        setenv("CUSHION_ROUNDS", "1", 1);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_healthy_gpu_passes_and_leaves_no_map),
        SCRATCH_TEST(each_unit_is_named_with_its_lane_and_bit),
        SCRATCH_TEST(a_rare_fault_is_found_with_its_rate),
        SCRATCH_TEST(faults_that_need_corner_values_are_found),
        SCRATCH_TEST(a_fault_on_every_sm_is_not_recorded),
        SCRATCH_TEST(one_wrong_answer_is_neither_a_pass_nor_a_record),
        SCRATCH_TEST(one_wrong_answer_confirms_an_sm_that_is_in_the_map),
        SCRATCH_TEST(the_printed_command_repeats_the_fault),
        SCRATCH_TEST(the_next_run_avoids_the_sm_and_the_next_check_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
