/* Copies take turns on the link in the order in which they ran. Were it the order in which they
 * become ready in the replay, a slower link could change it for the better, and predict less. */
#include <stdlib.h>

#include "sim/graph.h"

static bool copies_ran_as_called(const struct trace *trace)
{
    int64_t latest[DIRECTION_COUNT] = {0};
    for (uint32_t i = 0; i < trace->works.count; i++) {
        const struct work *work = &trace->works.at[i];
        if (work->direction == NOT_ACROSS)
            continue;
        if (work->start < latest[work->direction])
            return false;
        latest[work->direction] = work->start;
    }
    return true;
}

/* When each step happened, but never before one that it needs. */
struct timing {
    const struct graph *graph;
    int64_t *times[STEP_KIND_COUNT];
};

static int64_t after(const struct timing *timing, int64_t time, enum step step, uint32_t index)
{
    return index == NONE ? time : later(time, timing->times[step][index]);
}

static uint32_t call_of(const struct graph *graph, uint32_t step)
{
    const uint32_t index = step / STEP_KIND_COUNT;
    return step % STEP_KIND_COUNT == STEP_TASK ? graph->tasks.at[index].call : index;
}

/* Steps of the same time keep the order of the calls. */
static int compare_steps(const void *left, const void *right, void *context)
{
    const struct timing *timing = context;
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const uint32_t a_kind = a % STEP_KIND_COUNT, b_kind = b % STEP_KIND_COUNT;
    int order = COMPARE(timing->times[a_kind][a / STEP_KIND_COUNT],
                        timing->times[b_kind][b / STEP_KIND_COUNT]);
    if (order == 0)
        order = COMPARE(call_of(timing->graph, a), call_of(timing->graph, b));
    return order ? order : a_kind != b_kind ? COMPARE(a_kind, b_kind) : COMPARE(a, b);
}

static bool add_step(struct graph *graph, struct timing *timing, enum step step, uint32_t index,
                     int64_t time)
{
    timing->times[step][index] = time;
    return LIST_ADD(graph->order, index * STEP_KIND_COUNT + step);
}

static bool list_steps(struct graph *graph, struct timing *timing)
{
    int64_t begin = 0;
    bool added = true;
    for (uint32_t i = 0; added && i < graph->trace.calls.count; i++) {
        const struct call *call = &graph->trace.calls.at[i];
        const struct call_node *node = &graph->calls[i];
        if (call->role == ROLE_MERGED)
            continue;
        begin = after(timing, later(begin, call->start), STEP_RETURN, node->previous);
        begin = after(timing, begin, STEP_RETURN, node->handoff);
        added = add_step(graph, timing, STEP_BEGIN, i, begin);
        for (uint32_t at = node->first_task; at < node[1].first_task; at++) {
            const struct task *task = &graph->tasks.at[at];
            int64_t time = task->work == NONE ? 0 : graph->trace.works.at[task->work].start;
            time = after(timing, later(time, begin), STEP_TASK, task->after[0]);
            added &= add_step(graph, timing, STEP_TASK, at,
                              after(timing, time, STEP_TASK, task->after[1]));
        }
        added &= add_step(graph, timing, STEP_RETURN, i,
                          after(timing, later(call->end, begin), STEP_TASK, node->awaited));
    }
    return added;
}

bool graph_order_steps(struct graph *graph)
{
    if (copies_ran_as_called(&graph->trace))
        return true;
    const size_t calls = graph->trace.calls.count;
    int64_t *times = calloc(2 * calls + graph->tasks.count, sizeof *times);
    if (!times)
        return false;
    struct timing timing = {
        graph,
        {[STEP_BEGIN] = times, [STEP_RETURN] = times + calls, [STEP_TASK] = times + 2 * calls}};
    const bool listed = list_steps(graph, &timing);
    if (listed)
        qsort_r(graph->order.at, graph->order.count, sizeof(uint32_t), compare_steps, &timing);
    free(times);
    return listed;
}
