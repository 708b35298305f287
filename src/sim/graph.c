#include "sim/graph.h"

#include <stdlib.h>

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
