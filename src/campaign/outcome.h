/* What became of a run, judged against the golden one. */
#pragma once

#include "campaign/trial.h"

enum run_outcome {
    OUTCOME_MASKED,
    OUTCOME_REPAIRED,
    OUTCOME_DETECTED,
    OUTCOME_CRASHED,
    OUTCOME_HUNG,
    OUTCOME_SILENTLY_WRONG,
    OUTCOME_NOT_FIRED, /* says nothing about the program, so it is in no share */
    OUTCOME_COUNT
};

struct outcome_info {
    const char *name;
    const char *key; /* in JSON */
    unsigned colour;
};
extern const struct outcome_info outcome_table[OUTCOME_COUNT];

/* The last thing that the run said. */
const char *observation_cause(const struct observation *seen);

/* Whether others can be judged against this run. */
bool outcome_check_golden(const struct observation *seen, const struct compared *compared,
                          struct error *error);

/* Names the first part of the result that differs, or returns NULL. */
const char *outcome_difference(const struct observation *golden, const struct observation *seen,
                               const struct compared *compared);

/* The outcome if a fault fired. */
enum run_outcome outcome_of(const struct observation *golden, const struct observation *seen,
                            const struct compared *compared);
