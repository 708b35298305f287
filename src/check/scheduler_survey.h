/* Runs the probe kernels on one GPU, and keeps where their blocks landed. */
#pragma once

#include "check/scheduler_policy.h"
#include "driver/gpu.h"

enum {
    SCHEDULER_LAUNCHES = 32, /* of each grid */
    SCHEDULER_GRID_LIMIT = 5,
};

struct scheduler_survey {
    unsigned blocks_per_sm;
    unsigned
        grid_count; /* the last grid is the dynamic probe's, and the only one with later blocks */
    struct placements grids[SCHEDULER_GRID_LIMIT];
    struct policy_finding first_waves[SCHEDULER_GRID_LIMIT];
    struct policy_finding later_blocks;
    double delayed_sms;    /* the share of the SMs that the dynamic probe delayed */
    double delayed_blocks; /* and the share of the later blocks that they got */
};

/* The driver must be loaded. Free the survey also after a failure. */
bool scheduler_survey_take(struct scheduler_survey *survey, int index, const struct gpu *gpu,
                           struct error *error);
void scheduler_survey_free(struct scheduler_survey *survey);
