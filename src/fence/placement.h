/* Moves a graph's nodes into the fence. A node runs on the SMs of its own context, whatever stream
 * the graph is launched into, so the hop alone would not fence a graph. */
#pragma once

#include "fence/card.h"

struct site {
    struct card *card;
    struct partition *partition; /* NULL for the whole GPU */
    unsigned incarnation;
    bool is_remapped; /* so the whole GPU will do, while `bad_count` holds */
    unsigned bad_count;
    struct lease
        *leases; /* for the states of remapped nodes; `used` bytes of the first are taken */
    size_t used;
};

/* Everywhere that a graph's nodes run. */
struct placement {
    struct site *sites;
    size_t count;
    bool remaps; /* the graph is Cushion's own copy, so its nodes may be changed beyond recognition
                  */
};

/* A kernel node's parameters, as a launch. It points into itself. */
struct kernel_node {
    CUcontext context;
    struct kernel_call call;
    CUlaunchConfig config;
    CUlaunchAttribute attributes[2];
};

/* Finds or adds it. Needs the card's lock. */
struct site *placement_site(struct placement *placement, struct card *card,
                            struct partition *partition, struct error *error);

/* Changes each node's context in place, in child graphs and conditional bodies too. */
bool placement_move_graph(struct placement *placement, CUgraph graph, struct error *error);

/* Updates a node of an executable graph, keeping it in the fence. `params` comes back as applied.
 */
bool placement_update_node(struct placement *placement, CUgraphExec exec, CUgraphNode node,
                           CUgraphNodeParams *params, CUresult *result, struct error *error);

/* Proves that no site reaches a bad SM. */
bool placement_prove(const struct placement *placement, struct error *error);

/* Whether the fault map has changed since, so that placing the graph again may help. */
bool placement_is_behind(const struct placement *placement);

/* After each launch. */
void placement_note_launch(const struct placement *placement, CUstream stream);

void placement_free(struct placement *placement);

/* A conditional node and its handle get their context when they are made, and keep it. */
CUresult placement_fence_condition(CUcontext *context);

/* Around cuGraphAddNode. `own` holds the program's context while `params` has the fence's. */
CUresult placement_node_begin(CUgraphNodeParams *params, CUcontext *own);
CUresult placement_node_end(CUresult result, const CUgraphNode *node, CUgraphNodeParams *params,
                            CUcontext own);
