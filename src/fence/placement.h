/* Moves a graph's nodes into the fence. A node runs on the SMs of its own context, whatever stream
 * the graph is launched into, so the hop alone would not fence a graph. */
#pragma once

#include "fence/card.h"

struct site {
    struct card *card;
    struct partition *partition; /* NULL for the whole GPU */
    unsigned incarnation;
};

/* Everywhere that a graph's nodes run. */
struct placement {
    struct site *sites;
    size_t count;
};

/* Changes each node's context in place, in child graphs and conditional bodies too. */
bool placement_move_graph(struct placement *placement, CUgraph graph, struct error *error);

/* Updates a node of an executable graph, keeping it in the fence. `params` comes back as applied.
 */
bool placement_update_node(struct placement *placement, CUgraphExec exec, CUgraphNode node,
                           CUgraphNodeParams *params, CUresult *result, struct error *error);

/* Proves that no site reaches a bad SM. */
bool placement_prove(const struct placement *placement, struct error *error);

void placement_free(struct placement *placement);

/* A conditional node and its handle get their context when they are made, and keep it. */
CUresult placement_fence_condition(CUcontext *context);

/* Around cuGraphAddNode. `own` holds the program's context while `params` has the fence's. */
CUresult placement_node_begin(CUgraphNodeParams *params, CUcontext *own);
CUresult placement_node_end(CUresult result, const CUgraphNode *node, CUgraphNodeParams *params,
                            CUcontext own);
