/* The papers' workloads at their small sizes. */
#include "support/gpu.h"

#include <stdio.h>

/* Every workload stores to global memory. */
#define FAULT "--inject sm=7,unit=global,bit=22 --bad-sm 7"

static const char *const workloads[] = {"matmul",      "histogram", "transpose",
                                        "convolution", "walsh",     "scale"};

static void assert_each(const char *output, const char *verdict)
{
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        char line[64];
        snprintf(line, sizeof line, "%s: %s", workloads[i], verdict);
        assert_contains(output, line);
    }
}

static void a_healthy_gpu_agrees_with_the_cpu(void **state)
{
    (void)state;
    assert_each(run_expecting(0, "cushion run %s -- papers --small --seed 5", gpu_options).out,
                "right");
}

static void an_injected_fault_spoils_each_result(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_each(run_expecting(1, "cushion run --virtual " FAULT " --fence off papers --small").out,
                "WRONG");
}

static void the_fence_keeps_each_result_right(void **state)
{
    (void)state;
    static const char *const fences[] = {"auto", "sleep", "wait", "smart-wait", "handoff"};
    for (size_t i = 0; i < COUNT_OF(fences); i++)
        assert_each(run_expecting(0, "cushion run %s " FAULT " --fence %s papers --small",
                                  gpu_options, fences[i])
                        .out,
                    "right");
}

static void digests_follow_the_result(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run_expecting(0,
                  "ask() { echo $1 scale | cushion run --virtual $2 papers --small --serve $3; }\n"
                  "cpu=$(ask cpu | cut -d' ' -f1) && [ -n \"$cpu\" ] &&\n"
                  "[ $(ask digest) = $cpu ] && [ $(ask digest '' --seed=1) != $cpu ] &&\n"
                  "[ $(ask digest '" FAULT " --fence off') != $cpu ]");
}

#define BENCH "$SOURCE/bench/papers/run --virtual 8 --small --fences partition --workloads scale"

static void the_benchmark_steps_through_the_fault_counts(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_contains(run_expecting(0, BENCH " -- 'my out'").out, "Every result matches");
    assert_string_equal(run_expecting(0, "grep bad_sms 'my out/papers.json' | tr -dc 0-9").out,
                        "01246");
    /* The ideal, the CPU and the fence, each in the legend and in the plot. */
    assert_string_equal(run_expecting(0, "grep -c '<polyline' 'my out/papers.svg'").out, "6\n");
}

static void the_benchmark_fails_on_a_wrong_result(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_contains(run_expecting(1, "CUSHION_INJECT=sm=7,unit=fp32,bit=22 " BENCH " --quick").err,
                    "partition FAILED: scale is WRONG");
}

static void bad_arguments_are_named(void **state)
{
    (void)state;
    assert_contains(run_expecting(2, "cushion run %s papers sort", gpu_options).err,
                    "'sort' is not a workload");
    assert_contains(run_expecting(2, "cushion run %s papers --seed=-1", gpu_options).err,
                    "'-1' is not a seed");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_healthy_gpu_agrees_with_the_cpu),
        SCRATCH_TEST(an_injected_fault_spoils_each_result),
        SCRATCH_TEST(the_fence_keeps_each_result_right),
        SCRATCH_TEST(digests_follow_the_result),
        SCRATCH_TEST(the_benchmark_steps_through_the_fault_counts),
        SCRATCH_TEST(the_benchmark_fails_on_a_wrong_result),
        SCRATCH_TEST(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
