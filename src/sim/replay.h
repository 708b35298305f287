/* The discrete-event simulation: a graph's steps, taken one by one over a link. Every moment is the
 * latest of some earlier moments plus their delays, so no slower link can bring one forward. */
#pragma once

#include "sim/graph.h"

/* Times stop here, after 36 years. */
#define REPLAY_LIMIT_NS (INT64_C(1) << 60)

/* Moments are numbered: three for each call, then two for each task. */
enum moment {
    CALL_BEGINS,
    CALL_ARRIVES,
    CALL_RETURNS,
    CALL_MOMENTS,
    TASK_STARTS = 0,
    TASK_ENDS,
    TASK_MOMENTS
};

static inline uint32_t call_moment(uint32_t call, enum moment moment)
{
    return call * CALL_MOMENTS + moment;
}

static inline uint32_t task_moment(const struct graph *graph, uint32_t task, enum moment moment)
{
    return graph->trace.calls.count * CALL_MOMENTS + task * TASK_MOMENTS + moment;
}

static inline uint32_t moment_count(const struct graph *graph)
{
    return task_moment(graph, graph->tasks.count, TASK_STARTS);
}

/* A time, and the moment that decided it. */
struct turn {
    int64_t time;
    uint32_t cause;
};

struct replay {
    const struct graph *graph;
    bool keeps_tracing;      /* leaves in the time that tracing took */
    const struct link *link; /* of the last run, as is all below */
    int64_t *times;          /* of each moment */
    uint32_t *causes;        /* the moment that decided each, or NONE; NULL unless asked for */
    uint32_t last;           /* the moment that decided the total */
    int64_t total;
    struct turn (*engines)[DIRECTION_COUNT]; /* the copy engines of each GPU */
};

/* One replay serves for many runs. False when out of memory. */
bool replay_create(struct replay *replay, const struct graph *graph, bool with_causes);
void replay_free(struct replay *replay);

/* The predicted time. A NULL link is the recorded one. */
int64_t replay_run(struct replay *replay, const struct link *link);

/* What the last run charged for a call. */
struct link_cost replay_cost(const struct replay *replay, const struct call *call);
