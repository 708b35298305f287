/* Picks the unit whose tests best match the failed ones, sets aside the failures that it explains,
 * and repeats. */
#include "check/blame.h"

#include <math.h>

enum {
    /* With fewer wrong values, chance decides which tests they fall in. */
    ENOUGH_WRONG = 8,
    /* A bit that is stuck in one lane spoils one result in 64. */
    STEADY_ONE_IN = 128,
    FAINT_ONE_IN = 100,
};

struct launches {
    test_set judged, failed;
};

static struct launches launches_of(const struct sm_evidence *evidence, enum stage stage)
{
    struct launches launches = {0};
    for (enum test_id id = 0; id < TEST_COUNT; id++) {
        launches.judged |= evidence->tallies[id][stage].results ? TEST_BIT(id) : 0;
        launches.failed |= evidence->tallies[id][stage].wrong ? TEST_BIT(id) : 0;
    }
    return launches;
}

static test_set tests_using(enum sm_unit unit, enum stage stage)
{
    test_set tests = 0;
    for (enum test_id id = 0; id < TEST_COUNT; id++)
        tests |= test_uses(id, stage) & UNIT_BIT(unit) ? TEST_BIT(id) : 0;
    return tests;
}

static struct tally add_up(const struct sm_evidence *evidence, test_set tests, enum stage stage)
{
    struct tally total = {0};
    FOR_EACH_TEST (id, tests)
        tally_add(&total, &evidence->tallies[id][stage]);
    return total;
}

/* A long launch also uses other units a little, to set itself up and to store its digests. So a
 * test that fails far more rarely than the worst one says nothing about that one's cause. */
static struct launches without_faint_failures(const struct sm_evidence *evidence,
                                              struct launches launches)
{
    double worst = 0;
    FOR_EACH_TEST (id, launches.failed)
        worst = fmax(worst, tally_rate(&evidence->tallies[id][STAGE_LONG]));
    FOR_EACH_TEST (id, launches.failed)
        if (tally_rate(&evidence->tallies[id][STAGE_LONG]) * FAINT_ONE_IN < worst)
            launches.failed &= ~TEST_BIT(id);
    return launches;
}

/* By Jaccard's index. */
static enum sm_unit best_match(struct launches launches, enum stage stage)
{
    enum sm_unit best = SM_INT;
    double best_score = 0;
    for (enum sm_unit unit = 0; unit < SM_UNIT_COUNT; unit++) {
        const test_set users = tests_using(unit, stage) & launches.judged;
        const double score = (double)__builtin_popcountll(users & launches.failed) /
                             __builtin_popcountll(users | launches.failed);
        if (score > best_score) {
            best = unit;
            best_score = score;
        }
    }
    return best;
}

/* The rate is that of one stage: a long launch's digests fill up when errors are common. */
static struct unit_fault describe(const struct sm_evidence *evidence, enum sm_unit unit,
                                  enum stage stage, test_set explained)
{
    struct unit_fault fault = {.unit = unit};
    FOR_EACH_TEST (id, explained)
        fault.tests |= suite[id].unit == unit ? TEST_BIT(id) : 0;
    if (!fault.tests)
        fault.tests = explained;
    fault.tally = add_up(evidence, fault.tests, stage);
    return fault;
}

static bool is_steady(const struct sm_evidence *evidence)
{
    FOR_EACH_TEST (id, evidence->failed) {
        const struct tally *tally = &evidence->tallies[id][STAGE_SHORT];
        if (tally->wrong > 0 && tally->wrong * STEADY_ONE_IN >= tally->results)
            return true;
    }
    return false;
}

/* Short launches depend on the fewest units, so they speak first, unless they can miss the fault.
 */
struct blame blame_units(const struct sm_evidence *evidence)
{
    struct launches launches[] = {launches_of(evidence, STAGE_SHORT),
                                  launches_of(evidence, STAGE_LONG)};
    const uint64_t wrong_short = add_up(evidence, evidence->failed, STAGE_SHORT).wrong;
    const uint64_t wrong_long = add_up(evidence, evidence->failed, STAGE_LONG).wrong;
    const enum stage first = is_steady(evidence) ? STAGE_SHORT : STAGE_LONG;
    struct blame blame = {0};
    for (unsigned turn = 0; turn < STAGE_COUNT; turn++) {
        const enum stage stage = (first + turn) % STAGE_COUNT;
        while (launches[stage].failed) {
            const enum sm_unit unit =
                best_match(stage == STAGE_LONG ? without_faint_failures(evidence, launches[stage])
                                               : launches[stage],
                           stage);
            blame.faults[blame.count++] =
                describe(evidence, unit, stage, launches[stage].failed & tests_using(unit, stage));
            blame.failing |= UNIT_BIT(unit);
            launches[STAGE_SHORT].failed &= ~tests_using(unit, STAGE_SHORT);
            launches[STAGE_LONG].failed &=
                ~(tests_using(unit, STAGE_SHORT) | tests_using(unit, STAGE_LONG));
        }
    }
    FOR_EACH_TEST (id, evidence->failed)
        blame.failing |= UNIT_BIT(suite[id].unit);
    if (wrong_short + wrong_long < ENOUGH_WRONG || evidence->derailed)
        blame.failing = UNITS_UNKNOWN;
    return blame;
}
