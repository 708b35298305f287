/* Executable graphs. The driver cannot change where an instantiated node runs, so each graph keeps
 * a copy of its source. When the fence changes, a new executable made from that copy takes over
 * behind the program's handle. Remapping changes the nodes themselves, so there one always does,
 * and the program's own only takes its updates. */
#pragma once

#include "fence/placement.h"

/* Around an instantiation or a whole-graph update. After a successful `begin`, call the matching
 * `end` with the driver's result. */
struct graph_change {
    struct placement placement;
    unsigned long generation;
    bool placed;
    CUgraph remappable;  /* a copy of the source, which then stays as it is */
    struct graph *graph; /* the one being updated */
};
CUresult graph_instantiate_begin(struct graph_change *change, CUgraph source, uint64_t flags);
CUresult graph_instantiate_end(struct graph_change *change, CUresult result,
                               const CUgraphExec *exec, CUgraph source, uint64_t flags);

/* Calls that take `CUgraphExec *` replace the program's handle with the one to give the driver. */
CUresult graph_update_begin(struct graph_change *change, CUgraphExec *exec, CUgraph source);
CUresult graph_update_end(struct graph_change *change, CUresult result, CUgraph source);

/* Proves that the graph stays off every bad SM, moving it first if need be. It must then be
 * launched in the program's own stream: cuCtxSynchronize does not wait for a graph in a green
 * stream. */
CUresult graph_launch_begin(struct graph **opened, CUgraphExec *exec, CUstream stream);
CUresult graph_launch_end(CUresult result, struct graph *graph, CUstream stream);

/* For a call about one node. */
struct graph *graph_translate(CUgraphExec *exec, CUgraphNode *node);

/* After that and the driver's call, whose result it passes on. */
CUresult graph_end(CUresult result, struct graph *graph);

/* `fields` are the first `size` bytes at `offset` in the node's parameters. */
CUresult graph_set_node(CUgraphExec exec, CUgraphNode node, CUgraphNodeType type, size_t offset,
                        const void *fields, size_t size, CUcontext context);
CUresult graph_enable_node(CUgraphExec exec, CUgraphNode node, unsigned enabled);

void graph_forget(CUgraphExec exec);

/* Some graph may have been changed unseen, so no copy can be trusted any more. */
void graphs_distrust_copies(void);
