/* Finds which threads waited for which. A trace shows no locks or queues, so a thread that was
 * silent while another of its process made calls is taken to have waited for it, as PyTorch's main
 * thread does for the backward pass. */
#include <stdlib.h>

#include "sim/graph.h"

enum {
    HANDOFF_NS = 20000, /* waking a thread takes about this long, so a shorter gap is not a wait */
    HANDOFFS_PER_OVERLAP = 16, /* threads whose calls overlap this often do not take turns */
    STARTERS_SEARCHED = 64,
};

struct thread_state {
    uint32_t last;
    int64_t overtaken; /* when another thread first called after `last` */
};

/* Of two threads. */
struct pair {
    uint32_t handoffs, overlaps;
};

struct pairs {
    struct numbering keys;
    LIST(struct pair) list;
};

/* That of the two calls. NULL when out of memory. */
static struct pair *pair_of(struct pairs *pairs, const struct call *a, const struct call *b)
{
    const int64_t key[] = {sooner(a->thread, b->thread), later(a->thread, b->thread)};
    const uint32_t number = numbering_add(&pairs->keys, key, sizeof key);
    if (number == NONE || (number == pairs->list.count && !LIST_ADD(pairs->list, (struct pair){0})))
        return NULL;
    return &pairs->list.at[number];
}

static uint32_t process_of(const struct trace *trace, const struct call *call)
{
    return trace->threads.at[call->thread].process;
}

/* A thread starts after the last call that returned in its process, and a process after the last in
 * any. */
static void connect_first_call(struct graph *graph, uint32_t index, bool starts_process)
{
    const struct trace *trace = &graph->trace;
    const struct call *call = &trace->calls.at[index];
    for (uint32_t back = 1; back <= index && back <= STARTERS_SEARCHED; back++) {
        const struct call *other = call - back;
        if (other->role == ROLE_MERGED || other->end > call->start ||
            (!starts_process && process_of(trace, other) != process_of(trace, call)))
            continue;
        graph->calls[index].handoff = index - back;
        graph->calls[index].gap = 0;
        return;
    }
}

/* `latest` is the call before it in its process. False when out of memory. */
static bool connect_call(struct graph *graph, struct pairs *pairs, uint32_t index,
                         const struct thread_state *thread, uint32_t latest)
{
    const struct call *calls = graph->trace.calls.at, *call = &calls[index];
    const int64_t free_since = thread->last == NONE ? 0 : calls[thread->last].end;
    struct call_node *node = &graph->calls[index];
    node->previous = thread->last;
    node->gap = call->start - free_since;
    if (thread->last == NONE)
        connect_first_call(graph, index, latest == NONE);
    if (thread->last == NONE || latest == thread->last)
        return true;
    struct pair *pair = pair_of(pairs, call, &calls[latest]);
    if (!pair)
        return false;
    if (calls[latest].end > call->start || calls[latest].start < free_since) {
        pair->overlaps++;
    } else if (node->gap >= HANDOFF_NS) {
        pair->handoffs++;
        node->handoff = latest;
        node->gap -= calls[latest].end - later(thread->overtaken, free_since);
    }
    return true;
}

static void part_concurrent_threads(struct graph *graph, struct pairs *pairs)
{
    const struct call *calls = graph->trace.calls.at;
    for (uint32_t i = 0; i < graph->trace.calls.count; i++) {
        struct call_node *node = &graph->calls[i];
        if (node->handoff == NONE || node->previous == NONE)
            continue;
        const struct pair *pair = pair_of(pairs, &calls[i], &calls[node->handoff]);
        if (pair && (uint64_t)pair->overlaps * HANDOFFS_PER_OVERLAP >= pair->handoffs) {
            node->handoff = NONE;
            node->gap = calls[i].start - calls[node->previous].end;
        }
    }
}

bool graph_connect_threads(struct graph *graph)
{
    const struct trace *trace = &graph->trace;
    struct pairs pairs = {0};
    struct thread_state *threads = calloc(trace->threads.count, sizeof *threads);
    uint32_t *latest = calloc(trace->threads.count, sizeof *latest); /* call of each process */
    graph->calls = calloc(trace->calls.count + 1, sizeof *graph->calls);
    bool allocated = threads && latest && graph->calls;
    for (uint32_t i = 0; allocated && i < trace->threads.count; i++)
        threads[i].last = latest[i] = NONE;
    for (uint32_t i = 0; allocated && i < trace->calls.count; i++) {
        const struct call *call = &trace->calls.at[i];
        graph->calls[i] = (struct call_node){.previous = NONE, .handoff = NONE, .awaited = NONE};
        if (call->role == ROLE_MERGED)
            continue;
        uint32_t *before = &latest[process_of(trace, call)];
        if (*before != NONE)
            threads[trace->calls.at[*before].thread].overtaken = call->start;
        allocated = connect_call(graph, &pairs, i, &threads[call->thread], *before);
        *before = threads[call->thread].last = i;
        if (call->end > trace->calls.at[graph->last_call].end)
            graph->last_call = i;
    }
    if (allocated)
        part_concurrent_threads(graph, &pairs);
    numbering_free(&pairs.keys);
    free(pairs.list.at);
    free(threads);
    free(latest);
    return allocated;
}
