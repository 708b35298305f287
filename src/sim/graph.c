#include "sim/graph.h"

#include <stdlib.h>

enum {
    HANDOFF_NS = 20000 /* waking a thread takes about this long, so a shorter gap is not a wait */
};

struct thread_state {
    uint32_t last;
    int64_t overtaken; /* when another thread first called after `last` */
};

/* A trace shows no locks or queues. A thread that was silent while another of its process made
 * calls is taken to have waited for it, as PyTorch's main thread does for the backward pass. */
static void connect_call(struct graph *graph, uint32_t index, struct thread_state *thread,
                         uint32_t latest)
{
    const struct call *calls = graph->trace.calls.at, *call = &calls[index];
    const int64_t free_since = thread->last == NONE ? 0 : calls[thread->last].end;
    struct call_node *node = &graph->calls[index];
    node->previous = thread->last;
    node->gap = call->start - free_since;
    if (latest != NONE && latest != thread->last && node->gap >= HANDOFF_NS &&
        calls[latest].start >= free_since && calls[latest].end <= call->start) {
        node->handoff = latest;
        node->gap -= calls[latest].end - later(thread->overtaken, free_since);
    }
    thread->last = index;
}

bool graph_connect_threads(struct graph *graph)
{
    const struct trace *trace = &graph->trace;
    struct thread_state *threads = calloc(trace->threads.count, sizeof *threads);
    uint32_t *latest = calloc(trace->threads.count, sizeof *latest); /* call of each process */
    graph->calls = calloc(trace->calls.count + 1, sizeof *graph->calls);
    const bool allocated = threads && latest && graph->calls;
    for (uint32_t i = 0; allocated && i < trace->threads.count; i++)
        threads[i].last = latest[i] = NONE;
    for (uint32_t i = 0; allocated && i < trace->calls.count; i++) {
        const struct call *call = &trace->calls.at[i];
        graph->calls[i] = (struct call_node){.previous = NONE, .handoff = NONE, .awaited = NONE};
        if (call->role == ROLE_MERGED)
            continue;
        uint32_t *before = &latest[trace->threads.at[call->thread].process];
        if (*before != NONE)
            threads[trace->calls.at[*before].thread].overtaken = call->start;
        connect_call(graph, i, &threads[call->thread], *before);
        *before = i;
        if (call->end > trace->calls.at[graph->last_call].end)
            graph->last_call = i;
    }
    free(threads);
    free(latest);
    return allocated;
}

bool graph_load(struct graph *graph, const char *path, struct error *error)
{
    *graph = (struct graph){0};
    if (!trace_read(&graph->trace, path, error))
        return error_wrap(error, "%s", path);
    if (!graph_connect_threads(graph) || !graph_connect_streams(graph))
        return error_set(error, "%s: out of memory", path);
    graph_measure_lags(graph);
    return graph_order_steps(graph) || error_set(error, "%s: out of memory", path);
}

void graph_unload(struct graph *graph)
{
    trace_free(&graph->trace);
    free(graph->calls);
    free(graph->tasks.at);
    free(graph->order.at);
    *graph = (struct graph){0};
}
