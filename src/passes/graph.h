/* A directed graph whose nodes carry marks that spread along its edges, in linear time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start from {0}. After a lack of memory, `failed` is set and the calls do nothing. */
struct graph {
    uint32_t *marks; /* a set of bits for each node */
    uint32_t *first_edge;
    struct graph_edge *edges;
    size_t node_count, edge_count, edge_capacity;
    bool failed;
};

bool graph_create(struct graph *graph, size_t node_count);
void graph_free(struct graph *graph);
void graph_link(struct graph *graph, size_t from, size_t to, unsigned kind);

/* Gives the marks that pass an edge of that kind. More in must never give fewer out. */
typedef uint32_t graph_transfer(unsigned kind, uint32_t marks);

/* Spreads marks until none changes. False if the graph has ever lacked memory. */
bool graph_spread(struct graph *graph, graph_transfer *transfer);
