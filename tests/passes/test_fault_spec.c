/* --inject, as users type it. */

#include <stdio.h>
#include <string.h>

#include "passes/fault_spec.h"
#include "support/test.h"

static struct fault_list list;

static const struct fault *parse(const char *text)
{
    struct error error;
    if (!faults_parse(&list, text, &error))
        fail_msg("%s", error.message);
    return list.faults;
}

static void reads_every_key(void **state)
{
    (void)state;
    const struct fault *fault =
        parse("sm=3,7-8,unit=fp64,lane=0,31,kernel=blur,seed=010,mask=0xF0,stuck=1,rate=0.5%,"
              "count=3,after=1.5ms,pattern=0b10/3;unit=gemm");
    assert_int_equal(list.count, 2);
    assert_string_equal(smset_format(&fault->sms).text, "3,7-8");
    assert_true(fault->unit == UNIT_FP64 && fault->lanes == 0x80000001 && fault->seed == 10);
    assert_true(fault->mask == 0xF0 && fault->damage == DAMAGE_STUCK_AT_1 && fault->rate == 0.005);
    assert_true(fault->count == 3 && fault->after_ns == 1500000);
    assert_true(fault->pattern == 2 && fault->pattern_mask == 3);
    assert_string_equal(fault->kernel, "blur");
    fault++;
    assert_true(fault->unit == UNIT_GEMM && fault_is_on_every_sm(fault));
    assert_true(fault->lanes == UINT32_MAX && fault->rate == 0 && fault->count == 0);
}

static void forgives_case_and_blanks(void **state)
{
    (void)state;
    const char *const spellings[] = {" SM = 7 , Unit = FP32 ,BIT=22 ", "sm=7 unit=fp32\tbit=22\r\n",
                                     ";sm=7,,unit=fp32,mask=0X400000,lane=ANY,rate=1,;"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const struct fault *fault = parse(spellings[i]);
        assert_true(list.count == 1 && fault->unit == UNIT_FP32 && fault->mask == 1 << 22);
        assert_true(fault->rate == 0 && fault->lanes == UINT32_MAX);
        assert_string_equal(smset_format(&fault->sms).text, "7");
    }
}

static void names_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" ; ", "no fault is given"},
        {"fp32", "expected key=value"},
        {"sm=7", "no unit"},
        {"unit=fp8", "unit=fp8: the units are int, fp16"},
        {"unit=int,bits=3", "unknown key 'bits'"},
        {"unit=int,bit=", "bit= has no value"},
        {"unit=int,bit=64", "from 0 to 63"},
        {"unit=fp32,bit=32", "no bit above 31"},
        {"unit=int,bit=1,mask=2", "given twice"},
        {"unit=int,lane=32", "from 0 to 31"},
        {"unit=int,mask=0", "damages nothing"},
        {"unit=int,mask=-1", "whole number"},
        {"unit=int,mask=0x0x1", "whole number"},
        {"unit=int,count=1000001", "give rate="},
        {"unit=int,rate=0,5", "probability"},
        {"unit=int,rate=nan", "probability"},
        {"unit=int,count=0", "from 1 to"},
        {"unit=int,after=3 days", "such as 250ms"},
        {"unit=int,pattern=4/3", "cover every bit"},
        {"unit=int,sm=600", "sm=600"},
        {"unit=int=3", "the units are"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_false(faults_parse(&list, cases[i][0], &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void selects_kernels_by_their_whole_name(void **state)
{
    (void)state;
    const struct fault *fault = parse("unit=int,kernel=Blur");
    assert_true(fault_selects_kernel(fault, "blur") && fault_selects_kernel(fault, "_Z4blurPf"));
    assert_true(fault_selects_kernel(fault, "_ZN3ns24blurILi16EEEvPf"));
    assert_false(fault_selects_kernel(fault, "blur2") ||
                 fault_selects_kernel(fault, "_Z6x4blurPf"));
    assert_true(fault_selects_kernel(parse("unit=int,kernel=ns2::bl*"), "_ZN3ns24blurEPf"));
}

static bool selects(const char *pattern, const char *symbol)
{
    char spec[256];
    snprintf(spec, sizeof spec, "kernel=%s,unit=int", pattern);
    return fault_selects_kernel(parse(spec), symbol);
}

static void selects_cpp_kernels_as_people_and_profilers_write_them(void **state)
{
    (void)state;
    static const char step[] = "_ZN7physics6detail4stepIfLi3EEEvPT_P4Body";
    const char *const right[] = {
        "step",       "detail::step",
        "physics::*", "step<float,3>",
        "step<*, 3>", "void physics::detail::step<float, 3>(float *, Body *)",
        step};
    const char *const wrong[] = {"physics",     "detail",          "Body",
                                 "other::step", "step<double, 3>", "tail::step"};
    for (size_t i = 0; i < COUNT_OF(right); i++)
        assert_true(selects(right[i], step));
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(selects(wrong[i], step));

    static const char hidden[] = "_ZN38_GLOBAL__N__4639b413_6_app_cu_16d53e046hiddenEPf";
    assert_true(selects("hidden", hidden) && selects("hidden(float*)", hidden));
    assert_true(selects("(anonymous namespace)::hidden", hidden));
    assert_true(selects("gravity", "_ZL7gravityP4Body"));
    assert_false(selects("Body", "_ZL7gravityP4Body"));

    char endless[4096] = "_ZN3cub4sortI";
    memset(endless + strlen(endless), 'f', 4000);
    assert_true(selects("cub::sort", endless));
}

static void a_seed_chooses_the_bit_when_none_is_given(void **state)
{
    (void)state;
    struct fault fault = *parse("unit=fp32");
    uint64_t seen = 0;
    for (fault.seed = 0; fault.seed < 200; fault.seed++) {
        assert_int_equal(__builtin_popcountll(fault_mask(&fault, 32)), 1);
        seen |= fault_mask(&fault, 32);
    }
    assert_int_equal(seen, 0xFFFF0000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_key),
        cmocka_unit_test(forgives_case_and_blanks),
        cmocka_unit_test(names_what_is_wrong),
        cmocka_unit_test(selects_kernels_by_their_whole_name),
        cmocka_unit_test(selects_cpp_kernels_as_people_and_profilers_write_them),
        cmocka_unit_test(a_seed_chooses_the_bit_when_none_is_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
