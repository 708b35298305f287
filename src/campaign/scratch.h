/* Keeps runs under injected faults away from the user's files. */
#pragma once

#include "base/paths.h"
#include "campaign/trial.h"

/* A run's own folder. Its state has a copy of the user's fault maps, so that an SM blamed for an
 * injected fault is fenced neither for the user nor in the next run. The cache and the
 * virtual cards are the user's. */
struct scratch {
    struct path folder;
    struct path state;
    struct path temporary; /* the run's TMPDIR, since a killed program cannot tidy up */
    struct path report;
};

/* Remove it after a failure too. */
bool scratch_create(struct scratch *scratch, struct error *error);
void scratch_remove(const struct scratch *scratch);

/* Reads --compare. The caller frees `names`, after a failure too. */
bool compared_from_option(struct compared *compared, struct error *error);

/* Moves what the compared files hold now out of the way: all of them, or none. */
bool compared_set_aside(const struct compared *compared, struct error *error);

/* Undoes that, and removes what the runs wrote. */
void compared_put_back(const struct compared *compared);
