#include "check/evidence.h"

double tally_rate(const struct tally *tally)
{
    return (double)tally->wrong / (double)tally->results;
}

void tally_add(struct tally *total, const struct tally *more)
{
    total->results += more->results;
    total->wrong += more->wrong;
    total->bits |= more->bits;
    total->lanes |= more->lanes;
    total->schedulers |= more->schedulers;
}

void evidence_add(struct sm_evidence *total, const struct sm_evidence *more)
{
    for (enum test_id id = 0; id < TEST_COUNT; id++)
        for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
            tally_add(&total->tallies[id][stage], &more->tallies[id][stage]);
    if (!total->failed)
        total->seed = more->seed;
    total->proven |= more->proven;
    total->failed |= more->failed;
    total->derailed |= more->derailed;
    total->slots = smset_union(&total->slots, &more->slots);
}

struct smset evidence_failing_sms(const struct evidence *evidence)
{
    struct smset failing = {0};
    for (unsigned sm = 0; sm < evidence->sm_count; sm++)
        if (evidence->sms[sm].failed)
            smset_add(&failing, sm);
    return failing;
}
