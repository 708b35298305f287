/* Completes the user's faults for each run: what a spec leaves open is drawn from the seed. */
#pragma once

#include <stdio.h>

#include "passes/fault_spec.h"

/* Bits 0-7, 8-15, 16-31 and 32-63. A value has all the bits of a band, or none. */
enum {
    BAND_COUNT = 4
};

/* What a fault can strike in one band of one unit. */
struct target {
    bool is_instrumented; /* some kernel has such an instruction */
    uint64_t values;      /* how many a run computes, on the fault's SMs and lanes */
};

struct open_fault {
    const char *spec;
    struct fault given; /* its unit means nothing if that is open */
    bool unit_is_open, sm_is_open, lane_is_open, bit_is_open, seed_is_open;
    bool place_is_open; /* count=N, and nothing says when */
    bool allows[UNIT_COUNT];
    struct target targets[UNIT_COUNT][BAND_COUNT];
};

struct fault_space {
    char *text; /* holds the specs */
    unsigned count;
    struct open_fault faults[FAULT_LIMIT];
    uint64_t seed;
    struct smset sms; /* to draw from */
};

/* `specs` is the value of --inject; NULL stands for one transient fault. Free `text` afterwards. */
bool fault_space_parse(struct fault_space *space, const char *specs, bool real_card,
                       struct error *error);

/* Whether that target must be measured, once those of the bands below it have been. */
bool census_is_needed(const struct open_fault *fault, enum fault_unit unit, unsigned band);

/* Prints faults that fire twice for each of the target's values, and damage none. */
void census_print(const struct open_fault *fault, enum fault_unit unit, unsigned band,
                  FILE *stream);

/* After the census: whether there is anything for the fault to strike. */
bool fault_has_target(const struct open_fault *fault);

struct draw {
    enum fault_unit unit; /* of the first fault */
    bool may_miss;        /* its places are left to chance, so another attempt may fire */
};

/* Prints the value of --inject, unless `stream` is NULL. Attempts differ only in their places. */
struct draw fault_space_draw(const struct fault_space *space, unsigned run, unsigned attempt,
                             FILE *stream);
