#include "fence/graphs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "fence/fence.h"
#include "fence/remapped_nodes.h"
#include "fence/remapping.h"

#define NO_GENERATION ULONG_MAX

enum {
    PLACING_ATTEMPTS = 4
};

struct graph {
    CUgraphExec handle;  /* the program's */
    CUgraphExec current; /* the one that runs */
    uint64_t flags;

    pthread_mutex_t lock; /* threads may launch one graph at once */
    CUgraphExec last_launched;
    CUstream last_stream;
    CUcontext last_context;
    unsigned long generation; /* of the fence that it was placed in */
    struct placement placement;
    bool placed; /* false if it was made while there was nothing to fence */
    bool is_remapped;
    bool is_stale; /* if it is remapped, `current` lacks the latest changes */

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

struct blanking {
    CUgraph graph;
    struct error *error;
};

static bool blank(void *disabled, void *argument)
{
    const struct blanking *blanking = argument;
    CUgraphNode node;
    return DRIVER_CALL(blanking->error, cuGraphNodeFindInClone, &node, disabled, blanking->graph) &&
           graph_blank_node(blanking->graph, node, blanking->error);
}

/* Updating is far quicker than instantiating, where the driver allows it. */
static bool run_from_now_on(struct graph *graph, CUgraph remapped, struct error *error)
{
    CUgraphExecUpdateResultInfo outcome;
    const bool is_ours = graph->current != graph->handle;
    if (is_ours && cuda.cuGraphExecUpdate_v2(graph->current, remapped, &outcome) == CUDA_SUCCESS)
        return true;
    CUgraphExec exec;
    if (!DRIVER_CALL(error, cuGraphInstantiateWithFlags, &exec, remapped,
                     graph->flags & ~(uint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD))
        return false;
    if (is_ours)
        cuda.cuGraphExecDestroy(graph->current);
    graph->current = exec;
    return true;
}

static bool refresh_remapped(struct graph *graph, struct error *error)
{
    const unsigned long generation = fence_generation();
    if (!graph->is_stale && graph->generation == generation)
        return true;
    if (graph->outdated || graph->unmovable || (graph->update && graph->disabled.entries))
        return error_set(error, "a graph that is updated both whole and node by node, or inside a "
                                "child graph, cannot be remapped; use --fence partition");
    CUgraph remapped;
    if (!DRIVER_CALL(error, cuGraphClone, &remapped, graph->update ? graph->update : graph->copy))
        return false;
    struct placement placement = {.remaps = true};
    const bool refreshed =
        pointer_map_all(&graph->disabled, blank, &(struct blanking){remapped, error}) &&
        placement_move_graph(&placement, remapped, error) &&
        run_from_now_on(graph, remapped, error);
    cuda.cuGraphDestroy(remapped);
    placement_free(refreshed ? &graph->placement : &placement);
    if (refreshed) {
        graph->placement = placement;
        graph->generation = generation;
        graph->is_stale = false;
    }
    return refreshed;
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

/* Locks the graph and brings it up to date. A remapped one needs that only to be launched. */
static CUresult open_graph(struct graph *graph, bool to_launch)
{
    struct error error;
    pthread_mutex_lock(&graph->lock);
    if (graph->is_remapped ? !to_launch || refresh_remapped(graph, &error)
                           : follow_fence(graph, &error))
        return CUDA_SUCCESS;
    pthread_mutex_unlock(&graph->lock);
    return fence_refuse("a graph", &error);
}

static CUresult place_source(struct graph_change *change, CUgraph source)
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

CUresult graph_instantiate_begin(struct graph_change *change, CUgraph source, uint64_t flags)
{
    const bool remaps =
        source && !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) && remapping_is_foreseen();
    *change = (struct graph_change){.remappable = remaps ? copy_of(source) : NULL};
    return change->remappable ? CUDA_SUCCESS : place_source(change, source);
}

CUresult graph_instantiate_end(struct graph_change *change, CUresult result,
                               const CUgraphExec *exec, CUgraph source, uint64_t flags)
{
    struct graph *graph = result == CUDA_SUCCESS && fence_is_armed() ? malloc(sizeof *graph) : NULL;
    if (!graph) {
        placement_free(&change->placement);
        if (change->remappable)
            cuda.cuGraphDestroy(change->remappable);
        return result;
    }
    struct graph *dead = find(*exec); /* a context's end destroys executables unseen */
    if (dead) {
        dead->current = dead->handle;
        graph_forget(*exec);
    }
    *graph = (struct graph){.handle = *exec,
                            .current = *exec,
                            .flags = flags,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .generation = change->generation,
                            .placement = change->placement,
                            .placed = change->placed,
                            .is_remapped = change->remappable,
                            .is_stale = change->remappable,
                            .copy = change->remappable ? change->remappable : copy_of(source)};
    struct error ignored; /* the first launch will be refused for the same reason */
    if (graph->is_remapped)
        refresh_remapped(graph, &ignored);
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) && device_graph_count++ == 0)
        device_graph_generation = change->generation;
    pthread_mutex_lock(&graphs_lock);
    const bool added = pointer_map_add(&graphs, *exec, graph);
    pthread_mutex_unlock(&graphs_lock);
    if (!added)
        destroy(graph);
    return result;
}

CUresult graph_end(CUresult result, struct graph *graph)
{
    if (graph)
        pthread_mutex_unlock(&graph->lock);
    return result;
}

CUresult graph_update_begin(struct graph_change *change, CUgraphExec *exec, CUgraph source)
{
    struct graph *graph = find(*exec);
    CUresult result = graph ? open_graph(graph, false) : CUDA_SUCCESS;
    *change = (struct graph_change){.graph = graph};
    if (result != CUDA_SUCCESS || (graph && graph->is_remapped))
        return result;
    if (graph)
        *exec = graph->current;
    result = place_source(change, source);
    change->graph = graph;
    return result == CUDA_SUCCESS ? result : graph_end(result, graph);
}

CUresult graph_update_end(struct graph_change *change, CUresult result, CUgraph source)
{
    /* The driver lets no update change a node's context, so the placement stands. */
    placement_free(&change->placement);
    struct graph *graph = change->graph;
    if (result == CUDA_SUCCESS && graph && graph->copy) {
        if (graph->update)
            cuda.cuGraphDestroy(graph->update);
        graph->update = copy_of(source);
        graph->outdated = !graph->update;
        graph->is_stale = true;
    }
    return graph_end(result, graph);
}

/* The driver orders the launches of one executable even across streams, but not those of two. */
static CUresult order_after_last_launch(struct graph *graph, CUstream stream)
{
    CUcontext context;
    CUresult result = cuda.cuStreamGetCtx(stream, &context);
    if (result != CUDA_SUCCESS)
        return result;
    const bool same_stream = stream == graph->last_stream && context == graph->last_context &&
                             stream != CU_STREAM_PER_THREAD;
    if (graph->last_launched && graph->last_launched != graph->current && !same_stream)
        result = driver_synchronize(graph->last_context);
    graph->last_launched = graph->current;
    graph->last_stream = stream;
    graph->last_context = context;
    return result;
}

static CUresult check_launch(const struct graph *graph, CUgraphExec handle)
{
    struct error error;
    if (!fence_is_up())
        return CUDA_SUCCESS;
    if (!fence_is_sound(&error))
        return fence_refuse("a graph", &error);
    if (!graph && handle)
        return fence_refuse(
            "a graph", &(struct error){"it was instantiated by a call that Cushion does not know"});
    if (device_graph_count > 0 && device_graph_generation != fence_generation())
        return fence_refuse("a graph", &(struct error){"graphs that are launched from the GPU "
                                                       "cannot follow a change of the fence"});
    return CUDA_SUCCESS;
}

/* The map may change at any moment, even while the graph is being placed. */
static CUresult open_and_prove(struct graph *graph)
{
    for (int attempt = 1;; attempt++) {
        const CUresult result = open_graph(graph, true);
        struct error error;
        if (result != CUDA_SUCCESS || placement_prove(&graph->placement, &error))
            return result;
        if (attempt == PLACING_ATTEMPTS || !placement_is_behind(&graph->placement))
            return graph_end(card_refuse(graph->placement.sites[0].card, "a graph", &error), graph);
        graph->generation = NO_GENERATION;
        pthread_mutex_unlock(&graph->lock);
    }
}

static void count_launch(const struct placement *placement)
{
    for (size_t i = 0; i < placement->count; i++) {
        const struct site *site = &placement->sites[i];
        if (i == 0 && site->card->fenced)
            site->card->record->fenced[WORK_GRAPH]++;
        if (site->is_remapped)
            site->card->record->remapped++;
    }
}

CUresult graph_launch_begin(struct graph **opened, CUgraphExec *exec, CUstream stream)
{
    struct graph *graph = *opened = find(*exec);
    CUresult result = check_launch(graph, *exec);
    if (result != CUDA_SUCCESS || !graph || (result = open_and_prove(graph)) != CUDA_SUCCESS)
        return result;
    *exec = graph->current;
    result = order_after_last_launch(graph, stream);
    if (result != CUDA_SUCCESS)
        return graph_end(result, graph);
    count_launch(&graph->placement);
    return CUDA_SUCCESS;
}

CUresult graph_launch_end(CUresult result, struct graph *graph, CUstream stream)
{
    if (graph)
        placement_note_launch(&graph->placement, stream);
    return graph_end(result, graph);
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
    CUresult result = open_graph(graph, false);
    if (result != CUDA_SUCCESS)
        return result;
    CUgraphNode twin = node_in_copy(graph, node);
    node = graph->current == exec || graph->is_remapped ? node : twin;
    struct error error;
    if (!graph->placed)
        result = cuda.cuGraphExecNodeSetParams(exec, node, &params);
    else if (!placement_update_node(&graph->placement, graph->current, node, &params, &result,
                                    &error))
        result = fence_refuse("a graph update", &error);
    graph->is_stale = true;
    if (result == CUDA_SUCCESS)
        graph->outdated |=
            graph->update || !twin || cuda.cuGraphNodeSetParams(twin, &params) != CUDA_SUCCESS;
    pthread_mutex_unlock(&graph->lock);
    return result;
}

struct graph *graph_translate(CUgraphExec *exec, CUgraphNode *node)
{
    struct graph *graph = find(*exec);
    if (!graph)
        return NULL;
    pthread_mutex_lock(&graph->lock);
    if (graph->current != *exec && !graph->is_remapped) {
        *exec = graph->current;
        *node = node_in_copy(graph, *node);
    }
    return graph;
}

CUresult graph_enable_node(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
    CUgraphNode running = node;
    struct graph *graph = graph_translate(&exec, &running);
    const CUresult result = cuda.cuGraphNodeSetEnabled(exec, running, enabled);
    if (result == CUDA_SUCCESS && graph && graph->copy) {
        CUgraphNode twin = node_in_copy(graph, node);
        pointer_map_take(&graph->disabled, twin);
        graph->is_stale = true;
        if (!twin || (!enabled && !pointer_map_add(&graph->disabled, twin, twin)))
            graph->unmovable = true;
    }
    return graph_end(result, graph);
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
