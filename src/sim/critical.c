#include "sim/critical.h"

#include <stdlib.h>
#include <string.h>

/* The time between a moment and its cause. */
struct stretch {
    uint32_t call;
    int64_t link_ns;
    int64_t *rest; /* the part of the path that takes what the link does not */
};

static struct stretch call_stretch(struct critical_path *path, const struct replay *replay,
                                   uint32_t moment, int64_t length)
{
    const uint32_t call = moment / CALL_MOMENTS;
    if (moment == call_moment(call, CALL_BEGINS))
        return (struct stretch){NONE, 0, &path->host_ns};
    if (moment == call_moment(call, CALL_ARRIVES))
        return (struct stretch){call, length, &path->driver_ns};
    const struct link_cost cost = replay_cost(replay, &replay->graph->trace.calls.at[call]);
    const int64_t link_ns = replay->causes[moment] == call_moment(call, CALL_BEGINS) ? cost.host_ns
                            : cost.wait == LINK_WAIT_NONE
                                ? 0
                                : cost.reply_ns + link_added_latency(replay->link);
    return (struct stretch){call, link_ns, &path->driver_ns};
}

static struct stretch task_stretch(struct critical_path *path, const struct replay *replay,
                                   uint32_t moment, int64_t length)
{
    const struct graph *graph = replay->graph;
    const uint32_t first = task_moment(graph, 0, TASK_STARTS), cause = replay->causes[moment];
    /* A stretch from the start of a copy is that copy's, whether it ends it or starts the next. */
    const bool from_start =
        cause != NONE && cause >= first && (cause - first) % TASK_MOMENTS == TASK_STARTS;
    const struct task *task =
        &graph->tasks.at[((from_start ? cause : moment) - first) / TASK_MOMENTS];
    if (task->work == NONE)
        return (struct stretch){NONE, 0, &path->gpu_ns};
    if (!from_start)
        return (struct stretch){task->call, 0, cause < first ? &path->driver_ns : &path->gpu_ns};
    const struct work *work = &graph->trace.works.at[task->work];
    const int64_t added = work->direction == NOT_ACROSS ? 0 : length - (work->end - work->start);
    return (struct stretch){task->call, moment == cause + 1 ? added : later(added, 0),
                            &path->gpu_ns};
}

static int compare_blame(const void *left, const void *right)
{
    const struct blame *a = left, *b = right;
    if (a->link_ns != b->link_ns)
        return COMPARE(b->link_ns, a->link_ns);
    return a->all_ns != b->all_ns ? COMPARE(b->all_ns, a->all_ns) : strcmp(a->call, b->call);
}

bool critical_path_find(struct critical_path *path, const struct replay *replay)
{
    const struct trace *trace = &replay->graph->trace;
    const uint32_t names = trace->call_names.by_number.count;
    *path = (struct critical_path){.calls = calloc(names, sizeof *path->calls)};
    if (!path->calls)
        return false;
    path->host_ns = replay->total - (replay->last == NONE ? 0 : replay->times[replay->last]);
    uint32_t counted = NONE;
    for (uint32_t moment = replay->last; moment != NONE; moment = replay->causes[moment]) {
        const uint32_t cause = replay->causes[moment];
        const int64_t length = replay->times[moment] - (cause == NONE ? 0 : replay->times[cause]);
        const struct stretch stretch = moment < task_moment(replay->graph, 0, TASK_STARTS)
                                           ? call_stretch(path, replay, moment, length)
                                           : task_stretch(path, replay, moment, length);
        path->link_ns += stretch.link_ns;
        *stretch.rest += length - stretch.link_ns;
        if (stretch.call == NONE)
            continue;
        struct blame *blame = &path->calls[trace->calls.at[stretch.call].name];
        blame->count += stretch.call != counted;
        blame->link_ns += stretch.link_ns;
        blame->all_ns += length;
        counted = stretch.call;
    }
    for (uint32_t i = 0; i < names; i++) {
        path->calls[i].call = numbering_key(&trace->call_names, i);
        if (path->calls[i].count > 0)
            path->calls[path->call_count++] = path->calls[i];
    }
    sort_items(path->calls, path->call_count, sizeof *path->calls, compare_blame);
    return true;
}
