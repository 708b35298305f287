/* What waits for what in a trace, and the time that each step takes once it need wait no longer.
 * None of it depends on the link, so a graph is built once and replayed over many. */
#pragma once

#include "sim/trace.h"

/* One for each call of the trace. */
struct call_node {
    int64_t gap;         /* host time after `previous` */
    uint32_t previous;   /* the call before it on its thread */
    uint32_t handoff;    /* a call of another thread, which this thread sat out */
    uint32_t awaited;    /* the task that it waits for */
    uint32_t first_task; /* its own tasks, up to those of the next call */
};

/* A piece of work, or a join: the moment at which two tasks have both ended. */
struct task {
    int64_t end;               /* as recorded */
    int64_t call_lag, gpu_lag; /* it starts this long after its call arrives, and after `after` */
    uint32_t after[2];         /* earlier tasks, or NONE */
    uint32_t work;             /* NONE for a join */
    uint32_t call;
};

/* The events of a replay. The two of a task are taken together. */
enum step {
    STEP_BEGIN,
    STEP_TASK,
    STEP_RETURN,
    STEP_KIND_COUNT
};

struct graph {
    struct trace trace;
    struct call_node *calls; /* with one more at the end, for its `first_task` */
    LIST(struct task) tasks; /* in the order of their calls */
    /* When copies overtook each other, every step as index * STEP_KIND_COUNT + step, in the order
     * in which they happened. Otherwise empty: the order of the calls serves. */
    LIST(uint32_t) order;
    double copy_byte_ns[DIRECTION_COUNT]; /* the recorded link at its best; 0 if it is unknown */
    uint32_t last_call;                   /* to return */
};

/* Reads a trace and builds its graph. Unload it also after a failure. */
bool graph_load(struct graph *graph, const char *path, struct error *error);
void graph_unload(struct graph *graph);

/* The passes of graph_load(). False means out of memory. */
bool graph_connect_threads(struct graph *graph);
bool graph_connect_streams(struct graph *graph);
void graph_measure_lags(struct graph *graph);
bool graph_order_steps(struct graph *graph);

/* How long a call goes on after what it waits for. */
static inline int64_t graph_tail(const struct graph *graph, uint32_t call)
{
    const struct call *recorded = &graph->trace.calls.at[call];
    const uint32_t awaited = graph->calls[call].awaited;
    return recorded->end - (awaited == NONE ? recorded->start
                                            : later(recorded->start, graph->tasks.at[awaited].end));
}
