#include "check/scheduler_policy.h"

#include <string.h>

#include "base/placement_rule.h"

/* Below 1, so that a launch which met another program's work does not hide a policy. */
static const double ENOUGH = 0.9;

const char *block_policy_name(enum block_policy policy)
{
    static const char *const names[] = {
        [POLICY_ORDER] = "Order",          [POLICY_EVEN_ODD] = "EvenOdd",
        [POLICY_EQUATION_2] = "Equation2", [POLICY_LEARNED] = "Learned",
        [POLICY_RANDOM] = "Random",
    };
    return names[policy];
}

static const unsigned *at(const struct placements *seen, unsigned launch, unsigned block)
{
    return &seen->sms[(size_t)launch * seen->grid_blocks + block];
}

static unsigned launches_on(const struct placements *seen, unsigned block, unsigned sm)
{
    unsigned count = 0;
    for (unsigned launch = 0; launch < seen->launches; launch++)
        count += *at(seen, launch, block) == sm;
    return count;
}

unsigned placements_usual_sm(const struct placements *seen, unsigned block)
{
    unsigned usual = *at(seen, 0, block);
    for (unsigned launch = 1; launch < seen->launches; launch++)
        if (launches_on(seen, block, *at(seen, launch, block)) > launches_on(seen, block, usual))
            usual = *at(seen, launch, block);
    return usual;
}

static unsigned count_distinct(const struct placements *seen, unsigned first, unsigned count)
{
    unsigned distinct = 0;
    for (unsigned launch = 0; launch < seen->launches; launch++) {
        unsigned twin = 0;
        while (memcmp(at(seen, twin, first), at(seen, launch, first), count * sizeof(unsigned)) !=
               0)
            twin++;
        distinct += twin == launch;
    }
    return distinct;
}

struct policy_finding policy_find(const struct placements *seen, unsigned first, unsigned count)
{
    struct policy_finding finding = {.blocks = count,
                                     .distinct = count_distinct(seen, first, count)};
    for (unsigned block = first; block < first + count; block++) {
        const unsigned by_rule[POLICY_RULE_COUNT] = {
            [POLICY_ORDER] = block % seen->sm_count,
            [POLICY_EVEN_ODD] = even_odd_sm(block, seen->sm_count),
            [POLICY_EQUATION_2] =
                fermi_first_wave_sm(block, seen->grid_blocks, seen->sm_count, seen->blocks_per_sm),
        };
        for (unsigned rule = 0; rule < POLICY_RULE_COUNT; rule++)
            finding.match[rule] += launches_on(seen, block, by_rule[rule]);
        for (unsigned launch = 0; launch < seen->launches; launch++)
            finding.repeat += launches_on(seen, block, *at(seen, launch, block)) - 1;
    }
    const double samples = (double)count * seen->launches;
    finding.repeat /= samples * (seen->launches - 1);
    enum block_policy best = POLICY_ORDER;
    for (enum block_policy rule = best; rule < POLICY_LEARNED; rule++) {
        finding.match[rule] /= samples;
        if (finding.match[rule] > finding.match[best])
            best = rule;
    }
    finding.policy = finding.match[best] >= ENOUGH ? best
                     : finding.repeat >= ENOUGH    ? POLICY_LEARNED
                                                   : POLICY_RANDOM;
    return finding;
}

enum block_policy policy_of_all(const struct policy_finding *findings, size_t count)
{
    for (enum block_policy rule = POLICY_ORDER; rule < POLICY_LEARNED; rule++) {
        size_t explained = 0;
        while (explained < count && findings[explained].match[rule] >= ENOUGH)
            explained++;
        if (explained == count)
            return rule;
    }
    for (size_t i = 0; i < count; i++)
        if (findings[i].policy == POLICY_RANDOM)
            return POLICY_RANDOM;
    return POLICY_LEARNED;
}
