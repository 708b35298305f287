#include "fence/graphs.h"

#include <stdlib.h>
#include <string.h>

#include "fence/fence.h"

struct graph {
    CUgraphExec handle;  /* the program's */
    CUgraphExec current; /* the one that runs */
    uint64_t flags;

    pthread_mutex_t lock; /* threads may launch one graph at once */
    CUgraphExec last_launched;
    CUstream last_stream;
    unsigned long generation; /* of the fence that it was placed in */
    struct placement placement;
    bool placed; /* false if it was made while there was nothing to fence */

    CUgraph copy; /* of the source, with node updates applied; NULL if the driver cannot clone it */
    CUgraph update; /* a copy of the last whole-graph update, which overrides those */
    bool outdated;  /* the two no longer add up to `current`, until the next whole-graph update */
    bool unmovable; /* they never will again */
    struct pointer_map disabled; /* nodes of `copy` */
};

static pthread_mutex_t graphs_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pointer_map graphs;
static atomic_bool copies_distrusted;

/* Kernels launch these by handle, unseen, so they can be neither moved nor refused. */
static atomic_uint device_graph_count;
static atomic_ulong device_graph_generation;

static struct graph *find(CUgraphExec handle)
{
    if (!fence_is_armed())
        return NULL;
    pthread_mutex_lock(&graphs_lock);
    struct graph *graph = pointer_map_get(&graphs, handle);
    pthread_mutex_unlock(&graphs_lock);
    return graph;
}

static CUgraph copy_of(CUgraph source)
{
    CUgraph copy;
    return cuda.cuGraphClone(&copy, source) == CUDA_SUCCESS ? copy : NULL;
}

static CUgraphNode node_in_copy(const struct graph *graph, CUgraphNode node)
{
    CUgraphNode twin;
    return graph->copy && cuda.cuGraphNodeFindInClone(&twin, node, graph->copy) == CUDA_SUCCESS
               ? twin
               : NULL;
}

static void destroy(struct graph *graph)
{
    if (graph->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        device_graph_count--;
    if (graph->current != graph->handle)
        cuda.cuGraphExecDestroy(graph->current);
    if (graph->copy)
        cuda.cuGraphDestroy(graph->copy);
    if (graph->update)
        cuda.cuGraphDestroy(graph->update);
    pointer_map_clear(&graph->disabled, NULL);
    placement_free(&graph->placement);
    free(graph);
}

static bool disable(void *node, void *exec)
{
    return cuda.cuGraphNodeSetEnabled(exec, node, 0) == CUDA_SUCCESS;
}

static bool rebuild(struct graph *graph, struct placement *placement, CUgraphExec *exec,
                    struct error *error)
{
    if (!graph->copy || (graph->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
        return error_set(error, "a graph with conditional, memory or device-side nodes cannot "
                                "follow the fence");
    if (graph->outdated || graph->unmovable || copies_distrusted)
        return error_set(error, "a graph updated in this way cannot follow the fence");
    const uint64_t flags = graph->flags & ~(uint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    if (!placement_move_graph(placement, graph->copy, error) ||
        !DRIVER_CALL(error, cuGraphInstantiateWithFlags, exec, graph->copy, flags))
        return false;
    CUgraphExecUpdateResultInfo outcome;
    if (graph->update &&
        (!placement_move_graph(placement, graph->update, error) ||
         !DRIVER_CALL(error, cuGraphExecUpdate_v2, *exec, graph->update, &outcome)))
        return false;
    return pointer_map_all(&graph->disabled, disable, *exec) ||
           error_set(error, "cannot disable its nodes again");
}

/* A graph that cannot move is still good as long as its old place is. */
static bool follow_fence(struct graph *graph, struct error *error)
{
    const unsigned long generation = fence_generation();
    if (graph->generation == generation)
        return true;
    struct placement placement = {0};
    CUgraphExec exec = NULL;
    struct error unused;
    if (rebuild(graph, &placement, &exec, error)) {
        if (graph->current != graph->handle)
            cuda.cuGraphExecDestroy(graph->current);
        placement_free(&graph->placement);
        graph->placement = placement;
        graph->placed = true;
        graph->current = exec;
    } else {
        if (exec)
            cuda.cuGraphExecDestroy(exec);
        placement_free(&placement);
        if (!graph->placed || !placement_prove(&graph->placement, &unused))
            return error_wrap(error, "more SMs have been marked bad since it was instantiated");
    }
    graph->generation = generation;
    return true;
}

/* Locks the graph and brings it up to date. */
static CUresult open_graph(struct graph *graph)
{
    struct error error;
    pthread_mutex_lock(&graph->lock);
    if (follow_fence(graph, &error))
        return CUDA_SUCCESS;
    pthread_mutex_unlock(&graph->lock);
    return fence_refuse("a graph", &error);
}

CUresult graph_instantiate_begin(struct graph_change *change, CUgraph source)
{
    /* In this order, a fence that goes up meanwhile makes the graph move later. */
    *change = (struct graph_change){.generation = fence_generation()};
    change->placed = fence_is_up();
    struct error error;
    if (!change->placed || !source ||
        (fence_is_sound(&error) && placement_move_graph(&change->placement, source, &error)))
        return CUDA_SUCCESS;
    placement_free(&change->placement);
    return fence_refuse("a graph", &error);
}

CUresult graph_instantiate_end(struct graph_change *change, CUresult result,
                               const CUgraphExec *exec, CUgraph source, uint64_t flags)
{
    struct graph *graph = result == CUDA_SUCCESS && fence_is_armed() ? malloc(sizeof *graph) : NULL;
    if (!graph) {
        placement_free(&change->placement);
        return result;
    }
    graph_forget(*exec); /* a context's end destroys graphs unseen */
    *graph = (struct graph){.handle = *exec,
                            .current = *exec,
                            .flags = flags,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .generation = change->generation,
                            .placement = change->placement,
                            .placed = change->placed,
                            .copy = copy_of(source)};
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) && device_graph_count++ == 0)
        device_graph_generation = change->generation;
    pthread_mutex_lock(&graphs_lock);
    const bool added = pointer_map_add(&graphs, *exec, graph);
    pthread_mutex_unlock(&graphs_lock);
    if (!added)
        destroy(graph);
    return result;
}

CUresult graph_update_begin(struct graph_change *change, CUgraphExec *exec, CUgraph source)
{
    struct graph *graph = find(*exec);
    if (graph) {
        const CUresult result = open_graph(graph);
        if (result != CUDA_SUCCESS)
            return result;
        *exec = graph->current;
        pthread_mutex_unlock(&graph->lock);
    }
    return graph_instantiate_begin(change, source);
}

CUresult graph_update_end(struct graph_change *change, CUresult result, CUgraphExec handle,
                          CUgraph source)
{
    /* The driver lets no update change a node's context, so the placement stands. */
    placement_free(&change->placement);
    struct graph *graph = result == CUDA_SUCCESS ? find(handle) : NULL;
    if (graph && graph->copy) {
        if (graph->update)
            cuda.cuGraphDestroy(graph->update);
        graph->update = copy_of(source);
        graph->outdated = !graph->update;
    }
    return result;
}

CUresult graph_will_launch(CUgraphExec *exec, CUstream stream)
{
    struct error error;
    if (fence_is_up() && (!fence_is_sound(&error) || !green_is_supported(&error)))
        return fence_refuse("a graph", &error);
    struct graph *graph = find(*exec);
    if (!graph && *exec && fence_is_up())
        return fence_refuse(
            "a graph", &(struct error){"it was instantiated by a call that Cushion does not know"});
    if (!graph)
        return CUDA_SUCCESS;
    if (device_graph_count > 0 && device_graph_generation != fence_generation())
        return fence_refuse("a graph", &(struct error){"graphs that are launched from the GPU "
                                                       "cannot follow a change of the fence"});
    const CUresult result = open_graph(graph);
    if (result != CUDA_SUCCESS)
        return result;
    /* The driver orders the launches of one executable even across streams, but not of two. */
    if (graph->last_launched && graph->last_launched != graph->current &&
        graph->last_stream != stream)
        cuda.cuCtxSynchronize();
    *exec = graph->last_launched = graph->current;
    graph->last_stream = stream;
    const bool proven = placement_prove(&graph->placement, &error);
    struct card *card = graph->placement.count > 0 ? graph->placement.sites[0].card : NULL;
    if (proven && card && card->fenced)
        atomic_fetch_add_explicit(&card->record->fenced[WORK_GRAPH], 1, memory_order_relaxed);
    pthread_mutex_unlock(&graph->lock);
    return proven ? CUDA_SUCCESS : card_refuse(card, "a graph", &error);
}

CUresult graph_set_node(CUgraphExec exec, CUgraphNode node, CUgraphNodeType type, size_t offset,
                        const void *fields, size_t size, CUcontext context)
{
    if (!fields)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphNodeParams params;
    memset(&params, 0, sizeof params); /* the driver checks the padding */
    params.type = type;
    memcpy((char *)&params + offset, fields, size);
    if (context)
        *(type == CU_GRAPH_NODE_TYPE_MEMCPY ? &params.memcpy.copyCtx : &params.memset.ctx) =
            context;

    struct graph *graph = find(exec);
    if (!graph)
        return cuda.cuGraphExecNodeSetParams(exec, node, &params);
    CUresult result = open_graph(graph);
    if (result != CUDA_SUCCESS)
        return result;
    CUgraphNode twin = node_in_copy(graph, node);
    node = graph->current == exec ? node : twin;
    struct error error;
    if (!graph->placed)
        result = cuda.cuGraphExecNodeSetParams(exec, node, &params);
    else if (!placement_update_node(&graph->placement, graph->current, node, &params, &result,
                                    &error))
        result = fence_refuse("a graph update", &error);
    if (result == CUDA_SUCCESS)
        graph->outdated |=
            graph->update || !twin || cuda.cuGraphNodeSetParams(twin, &params) != CUDA_SUCCESS;
    pthread_mutex_unlock(&graph->lock);
    return result;
}

void graph_translate(CUgraphExec *exec, CUgraphNode *node)
{
    const struct graph *graph = find(*exec);
    if (graph && graph->current != *exec) {
        *exec = graph->current;
        *node = node_in_copy(graph, *node);
    }
}

CUresult graph_enable_node(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
    struct graph *graph = find(exec);
    CUgraphNode twin = graph ? node_in_copy(graph, node) : NULL;
    graph_translate(&exec, &node);
    const CUresult result = cuda.cuGraphNodeSetEnabled(exec, node, enabled);
    if (result != CUDA_SUCCESS || !graph || !graph->copy)
        return result;
    pointer_map_take(&graph->disabled, twin);
    if (!twin || (!enabled && !pointer_map_add(&graph->disabled, twin, twin)))
        graph->unmovable = true;
    return result;
}

void graph_forget(CUgraphExec exec)
{
    if (!fence_is_armed())
        return;
    pthread_mutex_lock(&graphs_lock);
    struct graph *graph = pointer_map_take(&graphs, exec);
    pthread_mutex_unlock(&graphs_lock);
    if (graph)
        destroy(graph);
}

void graphs_distrust_copies(void)
{
    copies_distrusted = true;
}
