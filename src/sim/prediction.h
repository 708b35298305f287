/* Everything that `cushion simulate` finds for one trace. */
#pragma once

#include "sim/critical.h"
#include "sim/sweep.h"

struct question {
    const struct link *link; /* NULL for the recorded one */
    bool sweeps;             /* about `link`, which must then be there */
    enum sweep_axis axis;
    const char *timeline; /* where to save it, or NULL */
};

struct prediction {
    const char *path;
    struct reading reading;
    uint64_t calls, works, lost_works, orphan_works, unknown_waits;
    int64_t traced_ns;   /* from the first event to the last */
    int64_t recorded_ns; /* the same, less what tracing added */
    int64_t predicted_ns;
    struct sweep sweep;
    struct link
        critical_link; /* in a sweep: the one that costs 10%, or else the worst of the table */
    struct critical_path critical;
    struct numbering call_names; /* owns the names in the path */
};

/* Free it also after a failure. */
bool predict(struct prediction *prediction, const char *path, const struct question *question,
             struct error *error);

/* The same for several traces at once. It reports the first of them that failed. */
bool predict_all(struct prediction *predictions, char *const *paths, size_t count,
                 const struct question *question, struct error *error);

void prediction_free(struct prediction *prediction);
