/* Predictions over a range of latency or of bandwidth, and the worst link that a program bears. */
#pragma once

#include "sim/graph.h"

enum sweep_axis {
    SWEEP_LATENCY,   /* in nanoseconds */
    SWEEP_BANDWIDTH, /* in bytes a second */
    SWEEP_AXIS_COUNT
};

enum {
    SWEEP_POINTS = 11, /* 1 and 3 times each power of ten */
    SWEEP_LIMITS = 3,
};

extern const char *const sweep_axis_names[SWEEP_AXIS_COUNT];
extern const int sweep_percents[SWEEP_LIMITS];

/* From the best link to the worst. */
double sweep_value(enum sweep_axis axis, int point);

/* The link, with that latency or that bandwidth. */
struct link sweep_link(const struct link *base, enum sweep_axis axis, double value);

enum bearing {
    BEARS_SOME,
    BEARS_NONE, /* even the best value costs more */
    BEARS_ALL,  /* even the worst that the options accept costs less */
};

struct sweep {
    int64_t times[SWEEP_POINTS];
    struct sweep_limit {
        enum bearing bearing;
        double value; /* the worst that costs at most that share of `recorded`, to three digits */
    } limits[SWEEP_LIMITS];
};

/* Uses every core that it has the memory for. False when out of memory. */
bool sweep_run(struct sweep *sweep, const struct graph *graph, const struct link *base,
               enum sweep_axis axis, int64_t recorded);
