/* What a job's launches showed of each SM. Plain data, which the worker sends to the tool. */
#pragma once

#include <stddef.h>

#include "base/smset.h"
#include "check/suite.h"

struct tally {
    uint64_t results; /* that were computed and judged */
    uint64_t wrong;   /* stored values; a digest counts once, however many results spoiled it */
    uint64_t bits;
    uint32_t lanes, schedulers; /* that stored wrong values */
};

struct sm_evidence {
    struct tally tallies[TEST_COUNT][STAGE_COUNT];
    test_set proven;    /* judged in full, with a stamp from every lane of every scheduler */
    test_set failed;    /* gave a wrong value, or lost threads */
    test_set derailed;  /* lost threads */
    struct smset slots; /* where its results lay when it failed */
    uint64_t seed;      /* of the round in which it first failed */
};

struct evidence {
    unsigned sm_count;
    unsigned rounds;    /* that were finished */
    test_set undecided; /* the SMs disagreed, and there was no majority */
    struct sm_evidence sms[SM_LIMIT];
};

/* The bytes that matter for this many SMs. */
static inline size_t evidence_size(unsigned sm_count)
{
    return offsetof(struct evidence, sms) + sm_count * sizeof(struct sm_evidence);
}

/* The share of the results that were wrong. */
double tally_rate(const struct tally *tally);

void tally_add(struct tally *total, const struct tally *more);
void evidence_add(struct sm_evidence *total, const struct sm_evidence *more);

struct smset evidence_failing_sms(const struct evidence *evidence);
