/* A fault-injection campaign: golden runs, a census of the program's values, then the runs under
 * injected faults. docs/campaign.md has the method. */
#pragma once

#include "campaign/draw.h"
#include "campaign/outcome.h"
#include "campaign/pool.h"

struct run_record {
    bool is_done;
    bool has_stalled; /* it timed out once before any fault fired */
    unsigned attempt;
    enum run_outcome outcome;
    int status;
    uint64_t injected;
};

struct tally {
    unsigned counts[OUTCOME_COUNT];
};

static inline unsigned tally_fired(const struct tally *tally)
{
    unsigned fired = 0;
    for (enum run_outcome outcome = 0; outcome < OUTCOME_NOT_FIRED; outcome++)
        fired += tally->counts[outcome];
    return fired;
}

static inline unsigned tally_runs(const struct tally *tally)
{
    return tally_fired(tally) + tally->counts[OUTCOME_NOT_FIRED];
}

struct campaign {
    /* The caller sets these. */
    char *const *program;
    struct compared compared;
    struct fault_space space;
    unsigned runs, jobs;
    bool is_virtual;
    double timeout; /* in seconds; 0 to have it follow from the golden runs */

    struct pool pool;
    struct observation golden;
    struct run_record *records; /* one for each run, once those have begun */
    struct tally total, by_unit[UNIT_COUNT];
    char progress_note[48];
};

/* After a failure the tallies hold the runs that had ended. An interruption is a failure that sets
 * `pool.interrupted`. */
bool campaign_run(struct campaign *campaign, struct error *error);

void campaign_free(struct campaign *campaign);
