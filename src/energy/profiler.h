/* Makes the trials of a profile, each in a process of its own, and stores them as they come. */
#pragma once

#include "campaign/pool.h"
#include "energy/hold.h"
#include "energy/load.h"

struct profiler {
    /* The caller's. */
    struct profile *profile; /* a new one has no clock yet */
    struct subject *subject; /* one of its own */
    char *const *program;    /* NULL for products */
    struct compared compared;
    double trial_seconds; /* of products */
    double timeout;       /* 0 to have it follow the golden run */
    struct hold hold;     /* started, and the card not yet taken */
    struct meter meter;

    struct pool pool;
    struct path load, figures_file;
    struct load_figures figures;
    struct observation golden;
};

/* What was done before a failure is stored, and the next call goes on from there. */
bool profiler_run(struct profiler *profiler, struct error *error);
