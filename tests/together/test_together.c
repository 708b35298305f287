/* One program under combinations of the protections, tracing and injected faults. By default every
 * pair of settings meets once; with EVERY_COMBINATION=1, every combination runs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "together/job.h"
#include "trace/events.h"

enum factor {
    FENCE,
    VERIFY,
    CHECKPOINT,
    COMMAND,
    FAULT,
    FACTOR_COUNT
};
enum {
    NO_FENCE,
    PARTITION,
    HANDOFF,
    WAIT
};
enum {
    VERIFY_OFF,
    VERIFY_AUTO,
    VERIFY_ALL
};
enum {
    CHECKPOINT_OFF,
    MARKED,
    CHECKPOINT_AUTO
};
enum {
    RUN,
    TRACE
};
enum {
    NO_FAULT,
    BAD_SM,
    IN_MARKED,
    IN_UNMARKED,
    IN_PRODUCT,
    MOST_LEVELS
};

/* Once among the direct calls, and once in a graph. */
#define TRANSIENT(direct, in_graph, damage)                                                        \
    "--inject 'kernel=" direct ",count=1," damage ";kernel=" in_graph ",count=1," damage "'"
enum {
    TRANSIENT_FAULTS = 2
};

static const char *const settings[FACTOR_COUNT][MOST_LEVELS + 1] = {
    [FENCE] = {"", "--bad-sm 7 --fence partition", "--bad-sm 7 --fence handoff",
               "--bad-sm 7 --fence wait"},
    /* The budgets leave nothing to the clock. */
    [VERIFY] = {"--verify off", "--verify auto --verify-budget 100",
                "--verify all --verify-budget 0"},
    [CHECKPOINT] = {"--checkpoint off", "--checkpoint marked", "--checkpoint auto"},
    [COMMAND] = {"run", "trace -o trace.json"},
    [FAULT] = {"", "--inject sm=7,unit=fp32,bit=22 --inject sm=7,unit=gemm,bit=30",
               TRANSIENT("marked<false>", "marked<true>", "unit=fp32,bit=22"),
               TRANSIENT("unmarked<false>", "unmarked<true>", "unit=fp32,bit=22"),
               TRANSIENT("cublasSgemm*", "cublasGemmEx", "unit=gemm,bit=30")},
};

struct combination {
    unsigned level[FACTOR_COUNT];
};

/* False past the last. */
static bool nth_combination(unsigned number, struct combination *combination)
{
    for (int factor = 0; factor < FACTOR_COUNT; factor++) {
        unsigned levels = 1;
        while (settings[factor][levels])
            levels++;
        combination->level[factor] = number % levels;
        number /= levels;
    }
    return number == 0;
}

static bool have_met[FACTOR_COUNT][MOST_LEVELS][FACTOR_COUNT][MOST_LEVELS];

static unsigned count_new_pairs(const struct combination *combination, bool meet)
{
    unsigned count = 0;
    for (int one = 0; one < FACTOR_COUNT; one++) {
        for (int other = 0; other < one; other++) {
            bool *met = &have_met[one][combination->level[one]][other][combination->level[other]];
            count += !*met;
            *met |= meet;
        }
    }
    return count;
}

/* One of those that bring the most new pairs together. False once all have met. */
static bool next_pairwise(uint64_t *seed, struct combination *best)
{
    uint64_t best_score = 0;
    struct combination each;
    for (unsigned number = 0; nth_combination(number, &each); number++) {
        const uint64_t score =
            (uint64_t)count_new_pairs(&each, false) << 32 | (uint32_t)random_next(seed);
        if (score >= best_score) {
            best_score = score;
            *best = each;
        }
    }
    return count_new_pairs(best, true) > 0;
}

static unsigned long reported(const char *pointer)
{
    return strtoul(json_at("report.json", pointer), NULL, 10);
}

static bool is_covered(const unsigned *level)
{
    switch (level[FAULT]) {
    case BAD_SM:
        return level[FENCE] != NO_FENCE;
    case IN_MARKED:
        return level[CHECKPOINT] != CHECKPOINT_OFF;
    case IN_UNMARKED:
        return level[CHECKPOINT] == CHECKPOINT_AUTO;
    case IN_PRODUCT:
        return level[VERIFY] == VERIFY_ALL;
    default:
        return true;
    }
}

/* Each protection that is on has done its work, and no other. */
static void assert_report(const unsigned *level, unsigned threads)
{
    const unsigned steps = threads * JOB_STEPS;
    const bool in_kernel = level[FAULT] == IN_MARKED || level[FAULT] == IN_UNMARKED;
    const unsigned undone = is_covered(level) ? TRANSIENT_FAULTS : 0;
    assert_int_equal(reported("/refused"), 0);
    assert_int_equal(reported("/injected"), level[FAULT] > BAD_SM ? TRANSIENT_FAULTS : 0);
    assert_int_equal(reported("/gpus/0/launches") > 0, level[FENCE] != NO_FENCE);
    assert_int_equal(reported("/gpus/0/remapped") > 0, level[FENCE] > PARTITION);
    assert_int_equal(reported("/checkpoint/saves") > 0, level[CHECKPOINT] != CHECKPOINT_OFF);
    assert_int_equal(reported("/checkpoint/rollbacks"), in_kernel ? undone : 0);
    assert_int_equal(reported("/gemm/verified"), level[VERIFY] == VERIFY_OFF ? 0 : steps);
    assert_int_equal(reported("/gemm/errors"), level[FAULT] == IN_PRODUCT ? undone : 0);
    assert_int_equal(reported("/gemm/repaired"), reported("/gemm/errors"));
}

static void assert_trace(const unsigned *level, unsigned threads)
{
    load_trace("trace.json");
    assert_int_equal(count_of("cuGraphLaunch"), threads * (JOB_STEPS - JOB_DIRECT_STEPS));
    assert_int_equal(count_of("cushion_lost"), 0);
    assert_in_range(count_of("*unmarked*"), threads * JOB_STEPS,
                    level[FENCE] == WAIT ? SIZE_MAX : threads * JOB_STEPS);
    run_expecting(0, "cushion simulate --latency 50us trace.json");
}

static void assert_outcome(const struct combination *combination, unsigned threads)
{
    assert_report(combination->level, threads);
    if (combination->level[COMMAND] == TRACE)
        assert_trace(combination->level, threads);
}

static void try_combination(const struct combination *combination, const char *right)
{
    const unsigned *level = combination->level;
    char command[512];
    snprintf(command, sizeof command, "cushion %s %s %s %s %s %s --report report.json together_job",
             settings[COMMAND][level[COMMAND]], gpu_options, settings[FENCE][level[FENCE]],
             settings[VERIFY][level[VERIFY]], settings[CHECKPOINT][level[CHECKPOINT]],
             settings[FAULT][level[FAULT]]);
    print_message("%s\n", command);
    run_expecting(0, "rm -rf state/maps report.json trace.json");

    if (level[FAULT] == BAD_SM && !is_covered(level)) { /* verification may see it, or not */
        const struct outcome outcome = run("timeout 300 %s", command);
        assert_true(outcome.status == 0 ? strcmp(outcome.out, right) != 0
                                        : outcome.status == 75 && level[VERIFY] != VERIFY_OFF);
    } else if (level[FAULT] == IN_PRODUCT && level[VERIFY] == VERIFY_AUTO) {
        assert_contains(run_expecting(75, "timeout 300 %s", command).err, "wrong result in cublas");
    } else {
        const struct outcome outcome = run_expecting(0, "timeout 300 %s", command);
        assert_int_equal(strcmp(outcome.out, right) == 0, is_covered(level));
        assert_outcome(combination, JOB_THREADS);
    }
}

/* With nothing preloaded. Valid until the next call. */
static const char *plain_output(unsigned threads)
{
    static char output[32];
    const char *gpu = on_real_gpu ? "" : "LD_LIBRARY_PATH=$BUILD/lib/cushion/virtual";
    snprintf(output, sizeof output, "%s", run_expecting(0, "%s together_job %u", gpu, threads).out);
    assert_int_equal(strlen(output), 17);
    return output;
}

static void protections_work_in_any_combination(void **state)
{
    (void)state;
    const char *right = plain_output(JOB_THREADS);
    struct combination combination = {0};
    uint64_t seed = 1;
    for (unsigned number = 0; getenv("EVERY_COMBINATION") ? nth_combination(number, &combination)
                                                          : next_pairwise(&seed, &combination);
         number++)
        try_combination(&combination, right);
}

#define MPIRUN                                                                                     \
    "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca plm isolated "        \
    "--mca oob_tcp_if_include lo"

/* Rank R runs R + 1 threads, which tells its files from the other's. */
static void assert_ranks(const char *outside, const char *inside)
{
    if (run("command -v mpirun.openmpi").status != 0)
        skip();
    run_expecting(0,
                  "cushion=(cushion trace %s %s %s %s -o trace%%r.json --report report%%r.json --);"
                  "timeout 300 %s " MPIRUN " -n 1 %s together_job 1 : -n 1 %s together_job 2 > out",
                  gpu_options, settings[FENCE][HANDOFF], settings[VERIFY][VERIFY_ALL],
                  settings[FAULT][BAD_SM], outside, inside, inside);
    assert_string_equal(run("echo *.json").out,
                        "report0.json report1.json trace0.json trace1.json\n");
    for (unsigned rank = 0; rank < 2; rank++) {
        const unsigned threads = rank + 1;
        const char *right = plain_output(threads);
        assert_contains(run("cat out").out, right);
        run_expecting(0, "cp report%u.json report.json && cp trace%u.json trace.json", rank, rank);
        assert_int_equal(reported("/processes"), 1);
        assert_outcome(&(struct combination){{HANDOFF, VERIFY_ALL, MARKED, TRACE, BAD_SM}},
                       threads);
    }
}

static void each_rank_has_its_files_with_cushion_around_mpirun(void **state)
{
    (void)state;
    assert_ranks("\"${cushion[@]}\"", "");
}

static void each_rank_has_its_files_with_cushion_inside_mpirun(void **state)
{
    (void)state;
    assert_ranks("", "\"${cushion[@]}\"");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(protections_work_in_any_combination),
        SCRATCH_TEST(each_rank_has_its_files_with_cushion_around_mpirun),
        SCRATCH_TEST(each_rank_has_its_files_with_cushion_inside_mpirun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
