/* Runs trials side by side, each watched by a process of its own, until they end or a signal asks
 * the campaign to stop. */
#pragma once

#include <sched.h>
#include <stdio.h>

#include "campaign/trial.h"

enum {
    JOB_LIMIT = CPU_SETSIZE
};

struct pool {
    struct trial trial; /* what all trials share */
    unsigned jobs;
    unsigned core_count; /* 0 when runs may use every core */
    int cores[JOB_LIMIT];
    sigset_t awaited;
    bool interrupted;
};

enum verdict {
    TRIAL_DONE,
    TRIAL_AGAIN,  /* ask for its faults once more, and repeat it */
    TRIAL_FAILED, /* stop the batch; the error is set */
};

struct batch {
    const char *label; /* for the progress bar, like `note` */
    const char *note;
    unsigned count;
    void *context;
    /* Prints the value of --inject for that trial. NULL for trials without faults. */
    void (*print_faults)(void *context, unsigned index, FILE *stream);
    enum verdict (*judge)(void *context, unsigned index, const struct observation *seen,
                          struct error *error);
};

/* From here on SIGINT, SIGQUIT, SIGTERM and SIGHUP only interrupt batches. With `one_core_each`,
 * every run keeps to one core, and there are no more jobs than cores. */
void pool_open(struct pool *pool, unsigned jobs, bool one_core_each);

/* No trial is left running when it returns. An interruption is a failure. */
bool pool_run(struct pool *pool, const struct batch *batch, struct error *error);
