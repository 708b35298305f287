/* `cushion run --inject`, from the option to the count in the report. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/gpu.h"

#define ON_SM_7 "--inject sm=7,unit=fp32,bit=22"

static struct outcome run_with(int status, const char *options, const char *program)
{
    return run_expecting(status, "cushion run %s --verify off %s --report report.json -- %s",
                         gpu_options, options, program);
}

static long injected(void)
{
    return strtol(json_at("report.json", "/injected"), NULL, 10);
}

/* The program prints `parts` counts of wrong values. None is 0, and the report has their sum. */
static void assert_all_struck(const char *options, const char *program, int parts)
{
    const char *at = run_with(0, options, program).out;
    long sum = 0;
    for (int i = 0; i < parts; i++) {
        const long wrong = strtol(at, (char **)&at, 10);
        assert_true(wrong > 0);
        sum += wrong;
    }
    assert_int_equal(injected(), sum);
}

static void a_fault_corrupts_and_a_fence_prevents_it(void **state)
{
    (void)state;
    assert_string_equal(run_with(0, "", "inject_kernels").out, "0");
    assert_all_struck(ON_SM_7, "inject_kernels", 1);
    assert_all_struck(ON_SM_7 " --bad-sm 7 --fence off", "inject_kernels", 1);
    assert_all_struck(ON_SM_7 " --bad-sm 3", "inject_kernels", 1);
    assert_string_equal(run_with(0, ON_SM_7 " --bad-sm 7", "inject_kernels").out, "0");
    assert_int_equal(injected(), 0);
}

static void every_loading_call_is_covered(void **state)
{
    (void)state;
    assert_all_struck(ON_SM_7, "inject_loads image", 6);
    assert_string_equal(run_with(0, ON_SM_7 " --bad-sm 7", "inject_loads image").out,
                        "0 0 0 0 0 0 ");
}

static void graphs_and_resets_keep_their_faults(void **state)
{
    (void)state;
    assert_all_struck(ON_SM_7, "inject_kernels graph", 1);
    assert_all_struck(ON_SM_7, "inject_kernels reset", 2);
    assert_string_equal(run_with(0, ON_SM_7 " --bad-sm 7", "inject_kernels graph").out, "0");
}

static void counted_and_repeated_faults(void **state)
{
    (void)state;
    assert_string_equal(run_with(0, "--inject unit=fp32,bit=22,count=3", "inject_kernels").out,
                        "3");
    assert_int_equal(injected(), 3);
    assert_string_equal(
        run_with(0, "--inject unit=fp32,bit=22,lane=1 --inject 'UNIT=FP32, bit=21, lane=2'",
                 "inject_kernels")
            .out,
        "8192");
    assert_all_struck("--inject unit=fp32,bit=22,rate=0.01", "inject_kernels", 1);
    assert_in_range(injected(), 1100, 1520);
}

static void a_count_holds_for_the_whole_run(void **state)
{
    (void)state;
#define THREE "--inject unit=fp32,bit=22,count=3"
    assert_string_equal(run_with(0, THREE, "inject_kernels reset").out, "3 0");
    assert_string_equal(run_with(0, THREE, "inject_contexts 2 keep").out, "3 0 ");
    assert_string_equal(run_with(0, THREE, "sh -c 'inject_kernels; inject_kernels'").out, "30");
    assert_int_equal(injected(), 3);
    run_with(0, "--inject unit=gemm,bit=3,count=2",
             "sh -c 'inject_products & inject_products; wait'");
    assert_int_equal(injected(), 2);
}

static void processes_and_ranks_draw_their_own_faults(void **state)
{
    (void)state;
#define OFTEN "--inject unit=fp32,bit=22,rate=0.3"
    char *rest;
    const char *both = run_with(0, OFTEN, "sh -c 'inject_kernels; echo; inject_kernels'").out;
    const long first = strtol(both, &rest, 10);
    assert_int_not_equal(strtol(rest, NULL, 10), first);
    run_with(0, OFTEN, "env RANK=0 inject_kernels");
    assert_int_equal(injected(), first);
    run_with(0, OFTEN, "env RANK=1 inject_kernels");
    assert_int_not_equal(injected(), first);
}

static void only_live_contexts_with_faults_count_towards_the_limit(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_all_struck(ON_SM_7, "inject_contexts 20 destroy", 20);
    assert_contains(run_with(125, ON_SM_7, "inject_contexts 20 keep").err, "16 contexts at once");
    run_with(0, ON_SM_7 " --virtual-gpus 20 --gpu 19", "inject_contexts 20 keep");
    assert_true(injected() > 0);
}

static void errors_name_the_line_of_the_users_ptx(void **state)
{
    (void)state;
    needs_virtual_gpu();
    char plain[512];
    snprintf(plain, sizeof plain, "%s", run_with(2, "", "inject_kernels outside").err);
    assert_contains(plain, "at PTX line ");
    assert_string_equal(run_with(2, ON_SM_7, "inject_kernels outside").err, plain);
    assert_string_equal(run_with(2, "--inject unit=fp32", "inject_kernels outside").err, plain);
}

static void the_count_outlives_the_program(void **state)
{
    (void)state;
    const long wrong = strtol(run_with(128 + 9, ON_SM_7, "inject_kernels killed").out, NULL, 10);
    assert_true(wrong > 0);
    assert_int_equal(injected(), wrong);
}

static void gpu_limits_the_faults_to_one_card(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_all_struck(ON_SM_7 " --virtual-gpus 2", "inject_kernels second-gpu", 2);
    const char *out =
        run_with(0, ON_SM_7 " --virtual-gpus 2 --gpu 1", "inject_kernels second-gpu").out;
    char expected[32];
    snprintf(expected, sizeof expected, "0 %ld", injected());
    assert_true(injected() > 0);
    assert_string_equal(out, expected);
}

static void products_are_damaged_only_where_they_ran(void **state)
{
    (void)state;
    assert_all_struck("--inject sm=7,unit=gemm,bit=22", "inject_products", 5);
    const struct outcome fenced =
        run_with(0, "--inject sm=7,unit=gemm,bit=22 --bad-sm 7", "inject_products");
    assert_string_equal(fenced.out, "0 0 0 0 0 ");
    char target[64];
    snprintf(target, sizeof target, "SM count target %lu\n",
             strtoul(json_at("report.json", "/gpus/0/sm_count"), NULL, 10) - 2);
    assert_contains(fenced.err, target);
}

static void products_obey_the_triggers(void **state)
{
    (void)state;
    assert_string_equal(run_with(0, "--inject unit=gemm,bit=22", "inject_products").out,
                        "900000 900000 1800000 1800000 900000 ");
    assert_string_equal(run_with(0, "--inject unit=gemm,bit=3,count=2", "inject_products").out,
                        "2 0 0 0 0 ");
    /* Only the complex product has zeros, in its real parts. */
    assert_string_equal(
        run_with(0, "--inject unit=gemm,bit=29,stuck=1,pattern=0", "inject_products").out,
        "0 450000 0 0 0 ");
    assert_string_equal(
        run_with(0, "--inject unit=gemm,bit=22,lane=31,kernel=cublasLt*", "inject_products").out,
        "0 0 0 0 27900 ");
    assert_string_equal(run_with(0, "--inject unit=gemm,bit=22,after=600s", "inject_products").out,
                        "0 0 0 0 0 ");
    assert_all_struck("--inject unit=gemm,bit=22,rate=1e-3", "inject_products", 5);
    assert_in_range(injected(), 5900, 6700);
}

static void nothing_to_instrument_is_an_error(void **state)
{
    (void)state;
    assert_contains(run_with(125, "--inject unit=fp64", "inject_kernels").err, "fp64");
    assert_contains(run_with(125, "--inject unit=fp32,kernel=other", "inject_kernels").err,
                    "other");
    assert_contains(run_with(125, "--inject unit=gemm", "inject_kernels").err, "ran nothing that");
    assert_contains(run_with(125, ON_SM_7, "inject_kernels_no_ptx").err, "nvcc -arch=sm_");
    assert_contains(run_with(125, ON_SM_7, "inject_kernels_linked").err, "without -rdc");
}

static void each_fault_must_apply_to_something(void **state)
{
    (void)state;
    for (int cached = 0; cached < 2; cached++) {
        assert_contains(
            run_with(125, ON_SM_7 " --inject unit=fp32,kernel=scael", "inject_kernels").err,
            "fault 2 (unit=fp32,kernel=scael)");
        run_with(0, ON_SM_7 " --inject unit=fp32,kernel=scale", "inject_kernels");
    }
    assert_contains(run_with(125, "--inject unit=gemm " ON_SM_7, "inject_kernels").err, "fault 1 ");
}

static void a_module_without_ptx_gets_a_warning(void **state)
{
    (void)state;
    const int status = on_real_gpu ? 0 : 125; /* the virtual GPU cannot load it */
    assert_contains(run_with(status, ON_SM_7, "inject_mishaps $BUILD/ptx/machine_code.fatbin").err,
                    "1 of the program's modules got no faults: the module has no PTX");
    run_expecting(0, "cp $(command -v inject_mishaps) libcufft.so.12");
    assert_null(
        strstr(run_with(status, ON_SM_7, "./libcufft.so.12 $BUILD/ptx/machine_code.fatbin").err,
               "got no faults"));
}

static void no_launch_goes_unarmed(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_contains(run_with(125, ON_SM_7, "inject_mishaps").err,
                    "cannot inject: cuCtxPushCurrent");
}

static void bad_faults_stop_the_run(void **state)
{
    (void)state;
    assert_contains(run_with(125, "--inject sm=500,unit=fp32", "touch ran").err,
                    "SM 500 does not exist");
    assert_contains(run_with(125, "--inject unit=flux", "touch ran").err,
                    "cushion: --inject: unit=flux");
    if (on_real_gpu)
        assert_contains(run_with(125, "--inject unit=address", "touch ran").err, "address");
    run_expecting(1, "test -e ran");
}

static void an_address_fault_is_a_cuda_error(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_string_equal(run_with(2, "--inject sm=7,unit=address,bit=45", "inject_kernels").out,
                        "cudaErrorIllegalAddress");
    assert_true(injected() > 0);
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_fault_corrupts_and_a_fence_prevents_it),
        SCRATCH_TEST(every_loading_call_is_covered),
        SCRATCH_TEST(graphs_and_resets_keep_their_faults),
        SCRATCH_TEST(counted_and_repeated_faults),
        SCRATCH_TEST(a_count_holds_for_the_whole_run),
        SCRATCH_TEST(processes_and_ranks_draw_their_own_faults),
        SCRATCH_TEST(only_live_contexts_with_faults_count_towards_the_limit),
        SCRATCH_TEST(errors_name_the_line_of_the_users_ptx),
        SCRATCH_TEST(the_count_outlives_the_program),
        SCRATCH_TEST(gpu_limits_the_faults_to_one_card),
        SCRATCH_TEST(products_are_damaged_only_where_they_ran),
        SCRATCH_TEST(products_obey_the_triggers),
        SCRATCH_TEST(nothing_to_instrument_is_an_error),
        SCRATCH_TEST(each_fault_must_apply_to_something),
        SCRATCH_TEST(a_module_without_ptx_gets_a_warning),
        SCRATCH_TEST(no_launch_goes_unarmed),
        SCRATCH_TEST(bad_faults_stop_the_run),
        SCRATCH_TEST(an_address_fault_is_a_cuda_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
