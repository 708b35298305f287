/* The shape of a graph: making, linking, listing, cloning and destroying nodes. */
#include "vgpu/cuda/graph.h"

static void remove_edge(struct edge *edge)
{
    DL_DELETE2(edge->to->in, edge, prev_in, next_in);
    DL_DELETE2(edge->from->out, edge, prev_out, next_out);
    free(edge);
}

static void clean_up_node(void *object)
{
    CUgraphNode node = object;
    struct edge *edge, *next;
    DL_FOREACH_SAFE2 (node->in, edge, next, next_in)
        remove_edge(edge);
    DL_FOREACH_SAFE2 (node->out, edge, next, next_out)
        remove_edge(edge);
    if (node->child)
        object_destroy(node->child);
    work_release(&node->work);
}

static void clean_up_graph(void *object)
{
    CUgraph graph = object;
    object_destroy_all(&graph->nodes);
    holdings_assign(&graph->holdings, NULL);
}

const struct object_type node_type = {sizeof(struct CUgraphNode_st), clean_up_node};
const struct object_type graph_type = {sizeof(struct CUgraph_st), clean_up_graph};

static struct edge *find_edge(CUgraphNode from, CUgraphNode to)
{
    struct edge *edge;
    LL_SEARCH_SCALAR2(to->in, edge, from, from, next_in);
    return edge;
}

static CUresult add_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *data)
{
    struct edge *edge = malloc(sizeof *edge);
    REQUIRE_MEMORY(edge);
    *edge = (struct edge){.from = from, .to = to, .data = data ? *data : (CUgraphEdgeData){0}};
    DL_APPEND2(to->in, edge, prev_in, next_in);
    DL_APPEND2(from->out, edge, prev_out, next_out);
    return CUDA_SUCCESS;
}

CUresult graph_check_members(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    REQUIRE(nodes || count == 0);
    for (size_t i = 0; i < count; i++)
        REQUIRE(object_is(nodes[i], &node_type) && nodes[i]->graph == graph);
    return CUDA_SUCCESS;
}

CUresult graph_set_child(CUgraphNode node, CUgraph child)
{
    REQUIRE(object_is(child, &graph_type) && child != node->graph);
    CUgraph clone;
    TRY(graph_clone(child, &clone));
    if (node->child)
        object_destroy(node->child);
    node->child = clone;
    clone->parent = node;
    return CUDA_SUCCESS;
}

CUresult graph_add(CUgraph graph, struct work *work, CUgraph child, const CUgraphNode *after,
                   const CUgraphEdgeData *data, size_t count, CUgraphNode *result)
{
    TRY(graph_check_members(graph, after, count));
    for (size_t i = 0; i < count; i++)
        after[i]->marked = false;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(!after[i]->marked);
        after[i]->marked = true;
    }
    CUgraphNode node = object_create(&node_type, &graph->nodes);
    REQUIRE_MEMORY(node);
    node->graph = graph;
    work_assign(&node->work, work);
    bool nested = work->params.type == CU_GRAPH_NODE_TYPE_GRAPH;
    CUresult status = nested ? graph_set_child(node, child) : CUDA_SUCCESS;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = add_edge(after[i], node, data ? &data[i] : NULL);
    if (status == CUDA_SUCCESS)
        *result = node;
    else
        object_destroy(node);
    return status;
}

static CUresult copy_nodes(CUgraph graph, CUgraph clone)
{
    FOR_EACH_NODE (node, graph) {
        TRY(graph_add(clone, node->work, node->child, NULL, NULL, 0, &node->twin));
        node->twin->original_id = node->object.id;
    }
    FOR_EACH_NODE (node, graph)
        for (const struct edge *edge = node->in; edge; edge = edge->next_in)
            TRY(add_edge(edge->from->twin, node->twin, &edge->data));
    return CUDA_SUCCESS;
}

CUresult graph_clone(CUgraph graph, CUgraph *result)
{
    CUgraph clone;
    TRY(cuGraphCreate(&clone, 0));
    holdings_assign(&clone->holdings, graph->holdings);
    CUresult status = copy_nodes(graph, clone);
    if (status == CUDA_SUCCESS)
        *result = clone;
    else
        object_destroy(clone);
    return status;
}

CUgraphNode graph_find_clone(CUgraph graph, CUgraphNode original)
{
    FOR_EACH_NODE (node, graph) {
        if (node->original_id == original->object.id)
            return node;
        CUgraphNode nested = node->child ? graph_find_clone(node->child, original) : NULL;
        if (nested)
            return nested;
    }
    return NULL;
}

static void mark(CUgraphNode node, CUgraphNode *stack)
{
    if (node->marked)
        return;
    node->marked = true;
    LL_PREPEND2(*stack, node, next_in_walk);
}

void graph_mark_ancestors(CUgraph graph, const struct node_list *list)
{
    CUgraphNode stack = NULL;
    FOR_EACH_NODE (node, graph)
        node->marked = false;
    for (size_t i = 0; i < list->count; i++)
        mark(list->nodes[i], &stack);
    while (stack) {
        const struct edge *edge = stack->in;
        for (stack = stack->next_in_walk; edge; edge = edge->next_in)
            mark(edge->from, &stack);
    }
}

static CUresult reserve(struct node_list *list, size_t capacity)
{
    if (capacity <= list->capacity)
        return CUDA_SUCCESS;
    CUgraphNode *nodes = reallocarray(list->nodes, 2 * capacity, sizeof(CUgraphNode));
    REQUIRE_MEMORY(nodes);
    list->nodes = nodes;
    free(list->plain_edges);
    REQUIRE_MEMORY(list->plain_edges = calloc(2 * capacity, sizeof *list->plain_edges));
    list->capacity = 2 * capacity;
    return CUDA_SUCCESS;
}

CUresult node_list_add(struct node_list *list, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CUgraphNode node = nodes[i];
        size_t at = 0;
        while (at < list->count && list->nodes[at] != node)
            at++;
        TRY(reserve(list, at + 1));
        list->nodes[at] = node;
        list->count += at == list->count;
    }
    return CUDA_SUCCESS;
}

void node_list_drop_implied(struct node_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!object_is(list->nodes[i], &node_type))
            return; /* destroyed during the capture, which the next node will report */
        list->nodes[i]->marked = false;
    }
    for (size_t i = 0; i < list->count; i++)
        for (const struct edge *edge = list->nodes[i]->in; edge; edge = edge->next_in)
            edge->from->marked = true;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!list->nodes[i]->marked)
            list->nodes[kept++] = list->nodes[i];
    list->count = kept;
}

void node_list_clear(struct node_list *list)
{
    free(list->nodes);
    free(list->plain_edges);
    *list = (struct node_list){0};
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    ENTER();
    REQUIRE(graph && flags == 0);
    REQUIRE_MEMORY(*graph = object_create(&graph_type, NULL));
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER_GRAPH(graph);
    REQUIRE(!graph->parent);
    if (graph->capturing)
        return CUDA_ERROR_ILLEGAL_STATE;
    object_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroyNode(CUgraphNode node)
{
    ENTER_NODE(node);
    object_destroy(node);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    ENTER_GRAPH(graph);
    REQUIRE(clone);
    FOR_EACH_NODE (node, graph)
        if (node->work->allocation)
            return CUDA_ERROR_NOT_SUPPORTED; /* nor can NVIDIA's driver clone memory nodes */
    return graph_clone(graph, clone);
}

CUresult cuGraphNodeFindInClone(CUgraphNode *found, CUgraphNode original, CUgraph clone)
{
    ENTER_GRAPH(clone);
    REQUIRE(found && object_is(original, &node_type));
    *found = graph_find_clone(clone, original);
    REQUIRE(*found);
    return CUDA_SUCCESS;
}

static CUresult check_pairs(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                            size_t count)
{
    TRY(graph_check_members(graph, from, count));
    return graph_check_members(graph, to, count);
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *data, size_t count)
{
    ENTER_GRAPH(graph);
    TRY(check_pairs(graph, from, to, count));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(from[i] != to[i] && !find_edge(from[i], to[i]));
        TRY(add_edge(from[i], to[i], data ? &data[i] : NULL));
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                      const CUgraphEdgeData *data, size_t count)
{
    (void)data; /* two nodes have one edge at most */
    ENTER_GRAPH(graph);
    TRY(check_pairs(graph, from, to, count));
    for (size_t i = 0; i < count; i++) {
        struct edge *edge = find_edge(from[i], to[i]);
        REQUIRE(edge);
        remove_edge(edge);
    }
    return CUDA_SUCCESS;
}

/* The arrays that a query fills. With none, it only counts. */
struct listing {
    CUgraphNode *from, *to;
    CUgraphEdgeData *data;
    size_t *count;
    size_t length;
};

static void list(struct listing *listing, CUgraphNode from, CUgraphNode to, CUgraphEdgeData data)
{
    size_t at = listing->length++;
    if (listing->from && at < *listing->count)
        listing->from[at] = from;
    if (listing->to && at < *listing->count)
        listing->to[at] = to;
    if (listing->data && at < *listing->count)
        listing->data[at] = data;
}

static CUresult end_listing(struct listing *listing)
{
    size_t length = listing->length;
    bool fills = listing->from || listing->to;
    while (fills && listing->length < *listing->count)
        list(listing, NULL, NULL, (CUgraphEdgeData){0});
    if (!fills || length < *listing->count)
        *listing->count = length;
    return CUDA_SUCCESS;
}

static CUresult list_nodes(CUgraph graph, struct listing listing, bool only_roots)
{
    ENTER_GRAPH(graph);
    REQUIRE(listing.count);
    FOR_EACH_NODE (node, graph)
        if (!only_roots || !node->in)
            list(&listing, node, NULL, (CUgraphEdgeData){0});
    return end_listing(&listing);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(graph, (struct listing){.from = nodes, .count = count}, false);
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(graph, (struct listing){.from = nodes, .count = count}, true);
}

static void list_edges_into(struct listing *listing, CUgraphNode node)
{
    for (const struct edge *edge = node->in; edge; edge = edge->next_in)
        list(listing, edge->from, node, edge->data);
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                            CUgraphEdgeData *data, size_t *count)
{
    ENTER_GRAPH(graph);
    REQUIRE(count);
    struct listing listing = {from, to, data, count, 0};
    FOR_EACH_NODE (node, graph)
        list_edges_into(&listing, node);
    return end_listing(&listing);
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
                                       size_t *count)
{
    ENTER_NODE(node);
    REQUIRE(count);
    struct listing listing = {nodes, NULL, data, count, 0};
    list_edges_into(&listing, node);
    return end_listing(&listing);
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode *nodes,
                                         CUgraphEdgeData *data, size_t *count)
{
    ENTER_NODE(node);
    REQUIRE(count);
    struct listing listing = {NULL, nodes, data, count, 0};
    for (const struct edge *edge = node->out; edge; edge = edge->next_out)
        list(&listing, node, edge->to, edge->data);
    return end_listing(&listing);
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count)
{
    return cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   size_t count)
{
    return cuGraphRemoveDependencies_v2(graph, from, to, NULL, count);
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    return cuGraphGetEdges_v2(graph, from, to, NULL, count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return cuGraphNodeGetDependencies_v2(node, nodes, NULL, count);
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return cuGraphNodeGetDependentNodes_v2(node, nodes, NULL, count);
}
