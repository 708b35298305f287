/* Adjacency lists in one array, and a worklist over them. */
#include "passes/graph.h"

#include <stdlib.h>

struct graph_edge {
    uint32_t to;
    uint32_t next; /* edges count from 1, so 0 ends a list */
    unsigned kind;
};

bool graph_create(struct graph *graph, size_t node_count)
{
    *graph = (struct graph){.marks = calloc(node_count + 1, sizeof *graph->marks),
                            .first_edge = calloc(node_count + 1, sizeof *graph->first_edge),
                            .node_count = node_count};
    graph->failed = !graph->marks || !graph->first_edge;
    return !graph->failed;
}

void graph_free(struct graph *graph)
{
    free(graph->marks);
    free(graph->first_edge);
    free(graph->edges);
    *graph = (struct graph){0};
}

void graph_link(struct graph *graph, size_t from, size_t to, unsigned kind)
{
    if (!graph->failed && graph->edge_count == graph->edge_capacity) {
        graph->edge_capacity = 2 * graph->edge_capacity + 1024;
        struct graph_edge *edges = realloc(graph->edges, graph->edge_capacity * sizeof *edges);
        graph->failed = !edges;
        graph->edges = edges ? edges : graph->edges;
    }
    if (graph->failed)
        return;
    graph->edges[graph->edge_count++] =
        (struct graph_edge){(uint32_t)to, graph->first_edge[from], kind};
    graph->first_edge[from] = (uint32_t)graph->edge_count;
}

bool graph_spread(struct graph *graph, graph_transfer *transfer)
{
    uint32_t *pending = calloc(graph->node_count + 1, sizeof *pending);
    bool *is_pending = calloc(graph->node_count + 1, sizeof *is_pending);
    graph->failed |= !pending || !is_pending;
    size_t count = 0;
    for (uint32_t node = 0; !graph->failed && node < graph->node_count; node++) {
        is_pending[node] = graph->marks[node];
        if (is_pending[node])
            pending[count++] = node;
    }
    while (count > 0) {
        const uint32_t node = pending[--count];
        is_pending[node] = false;
        for (uint32_t i = graph->first_edge[node]; i; i = graph->edges[i - 1].next) {
            const struct graph_edge *edge = &graph->edges[i - 1];
            const uint32_t gained =
                transfer(edge->kind, graph->marks[node]) & ~graph->marks[edge->to];
            graph->marks[edge->to] |= gained;
            if (gained && !is_pending[edge->to]) {
                is_pending[edge->to] = true;
                pending[count++] = edge->to;
            }
        }
    }
    free(pending);
    free(is_pending);
    return !graph->failed;
}
