/* Graphs: nodes that hold work, and the edges between them. */
#pragma once

#include "vgpu/cuda/task.h"

struct edge {
    CUgraphNode from, to;
    CUgraphEdgeData data; /* only read back: every edge runs as a full dependency */
    struct edge *prev_in, *next_in, *prev_out, *next_out;
};

struct CUgraphNode_st {
    struct object object;
    CUgraph graph;
    struct work *work;
    CUgraph child;
    struct edge *in, *out;
    uint64_t original_id; /* of the node that this is a clone of */
    bool disabled;

    /* Scratch for whichever walk is under way. */
    bool marked;
    size_t unvisited;
    CUgraphNode twin, next_in_walk;
    struct task *task;
};

struct CUgraph_st {
    struct object object;
    struct object *nodes; /* oldest first */
    CUgraphNode parent;   /* if it is a child graph */
    struct holding *holdings;
    bool capturing;
};

extern const struct object_type graph_type, node_type;

#define FOR_EACH_NODE(node, graph)                                                                 \
    for (CUgraphNode node = (CUgraphNode)(graph)->nodes; node;                                     \
         node = (CUgraphNode)node->object.next)

#define ENTER_GRAPH(graph)                                                                         \
    ENTER();                                                                                       \
    REQUIRE(object_is(graph, &graph_type))

#define ENTER_NODE(node)                                                                           \
    ENTER();                                                                                       \
    REQUIRE(object_is(node, &node_type))

/* Adds a node after `count` others. A child graph is cloned; it and `data` may be NULL. */
CUresult graph_add(CUgraph graph, struct work *work, CUgraph child, const CUgraphNode *after,
                   const CUgraphEdgeData *data, size_t count, CUgraphNode *node);
CUresult graph_clone(CUgraph graph, CUgraph *clone);
CUresult graph_set_child(CUgraphNode node, CUgraph child);
CUresult graph_check_members(CUgraph graph, const CUgraphNode *nodes, size_t count);

/* The clone of `original` in the graph or in one of its children, or NULL. */
CUgraphNode graph_find_clone(CUgraph graph, CUgraphNode original);

/* Sets `marked` on the nodes of the list and on all before them, and clears it on the rest. */
struct node_list;
void graph_mark_ancestors(CUgraph graph, const struct node_list *list);

/* The work that `params` describes, as a graph call reads it: with the context that it names, and
 * the launch attributes of `old`, which may be NULL. */
CUresult node_make_work(const CUgraphNodeParams *params, const struct work *old,
                        struct work **work);

/* A set of nodes. */
struct node_list {
    CUgraphNode *nodes;
    CUgraphEdgeData *plain_edges; /* as many, all zero */
    size_t count, capacity;
};

CUresult node_list_add(struct node_list *list, const CUgraphNode *nodes, size_t count);
void node_list_clear(struct node_list *list);

/* Removes the nodes that another in the list directly depends on. */
void node_list_drop_implied(struct node_list *list);
