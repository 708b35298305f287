/* Chooses the levels of a running program, and backs off when the card does worse than its profile.
 */
#pragma once

#include "energy/plan.h"

struct governor {
    struct profile profile;
    enum scheme scheme;
    const struct subject *program; /* or NULL, if it was not profiled */
    int celsius;                   /* the card's, which the caller keeps up to date */
    bool was_hot;
    unsigned deepest;       /* lowered by faults, for the rest of the run */
    double faults, allowed; /* since that last happened: those seen, and the profile's bound */
};

/* `program` is an index among the profile's subjects, or negative. */
void governor_start(struct governor *governor, enum scheme scheme, int program);

/* A profiled program's Vmin, less a margin. */
unsigned governor_margin_level(const struct profile *profile, const struct subject *program);

/* The level of all work but checked products. */
unsigned governor_base(struct governor *governor);

double governor_least_work(struct governor *governor);

struct plan governor_plan(struct governor *governor, enum subject_kind kind,
                          const struct product_shape *shape);

/* What the checks found in a product that ran by that plan. */
void governor_note(struct governor *governor, const struct plan *plan, uint64_t faults);

/* A product that ran by that plan failed, or took its process down. */
void governor_note_failure(struct governor *governor, const struct plan *plan);
