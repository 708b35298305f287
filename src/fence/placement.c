#include "fence/placement.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "fence/fence.h"
#include "fence/launch.h"
#include "fence/remapped_nodes.h"
#include "fence/remapping.h"

/* The driver has no call that gives a conditional node's context or bodies. An entry is replaced
 * when its node's address is used again. */
struct conditional {
    CUcontext context;
    unsigned body_count;
    CUgraph bodies[];
};

static pthread_mutex_t conditionals_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pointer_map conditionals;

struct site *placement_site(struct placement *placement, struct card *card,
                            struct partition *partition, struct error *error)
{
    for (size_t i = 0; i < placement->count; i++)
        if (placement->sites[i].card == card && placement->sites[i].partition == partition)
            return &placement->sites[i];
    struct site *sites = reallocarray(placement->sites, placement->count + 1, sizeof *sites);
    if (!sites) {
        error_set(error, "out of memory");
        return NULL;
    }
    placement->sites = sites;
    sites[placement->count] =
        (struct site){card, partition, card->incarnation, .bad_count = card->bad_count};
    return &sites[placement->count++];
}

/* Chooses where a node of `context` runs: a kernel, or with NULL any other work. `*partition` is
 * NULL on a GPU with no bad SM. */
static bool place(struct placement *placement, CUcontext context, const struct kernel_call *call,
                  struct partition **partition, struct error *error)
{
    struct card *card = card_of_context(context);
    *partition = NULL;
    if (!card)
        return error_set(error, "a node belongs to no live context");
    pthread_mutex_lock(&card->lock);
    if (card->fenced)
        *partition = call ? launch_partition(card, context, call, error)
                          : card_proven_partition(card, context, error);
    const bool placed =
        (*partition || !card->fenced) && placement_site(placement, card, *partition, error);
    pthread_mutex_unlock(&card->lock);
    return placed;
}

static void read_kernel_node(struct kernel_node *read, CUgraphNode node, CUcontext context,
                             const CUDA_KERNEL_NODE_PARAMS_v3 *kernel)
{
    *read = (struct kernel_node){.context = context,
                                 .call = {kernel->func ? kernel->func : (CUfunction)kernel->kern,
                                          &read->config, kernel->kernelParams, kernel->extra},
                                 .config = {.gridDimX = kernel->gridDimX,
                                            .gridDimY = kernel->gridDimY,
                                            .gridDimZ = kernel->gridDimZ,
                                            .blockDimX = kernel->blockDimX,
                                            .blockDimY = kernel->blockDimY,
                                            .blockDimZ = kernel->blockDimZ,
                                            .sharedMemBytes = kernel->sharedMemBytes,
                                            .attrs = read->attributes,
                                            .numAttrs = COUNT_OF(read->attributes)},
                                 .attributes = {{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE},
                                                {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}}};
    for (size_t i = 0; i < COUNT_OF(read->attributes); i++)
        cuda.cuGraphKernelNodeGetAttribute(node, read->attributes[i].id,
                                           &read->attributes[i].value);
}

static bool place_kernel(struct placement *placement, const struct kernel_node *kernel,
                         struct partition **partition, struct error *error)
{
    const bool is_cooperative = kernel->attributes[0].value.cooperative;
    return place(placement, kernel->context, &kernel->call, partition, error) &&
           (!*partition || !is_cooperative ||
            launch_fits_at_once(card_of_context(kernel->context), *partition, &kernel->call,
                                error));
}

static struct transfer transfer_of_node(const CUgraphNodeParams *params)
{
    const CUDA_MEMSET_NODE_PARAMS_v2 *fill = &params->memset;
    return params->type == CU_GRAPH_NODE_TYPE_MEMCPY
               ? transfer_copy_3d(&params->memcpy.copyParams)
               : transfer_fill(fill->dst, fill->pitch, fill->value, fill->elementSize, fill->width,
                               fill->height);
}

/* The driver does not tell which context a copy or memset node has, so it is given one: that of
 * the GPU whose memory it touches. */
static CUcontext context_for(const struct placement *placement, const struct transfer *transfer)
{
    const struct card *card = card_of_memory(transfer->to.address);
    if (!card)
        card = card_of_memory(transfer->from.address);
    CUcontext context = card ? card->primary : NULL;
    if (!context)
        cuda.cuCtxGetCurrent(&context);
    return context || placement->count == 0 ? context : placement->sites[0].card->primary;
}

static bool place_memory_node(struct placement *placement, CUgraphNodeParams *params,
                              struct error *error)
{
    const struct transfer transfer = transfer_of_node(params);
    CUcontext context = context_for(placement, &transfer);
    struct partition *partition;
    if (!place(placement, context, NULL, &partition, error))
        return false;
    *(params->type == CU_GRAPH_NODE_TYPE_MEMCPY ? &params->memcpy.copyCtx : &params->memset.ctx) =
        partition ? partition->green.context : context;
    return true;
}

static bool move_memory_node(struct placement *placement, CUgraph graph, CUgraphNode node,
                             CUgraphNodeType type, struct error *error)
{
    CUgraphNodeParams params;
    memset(&params, 0, sizeof params); /* the driver checks the padding */
    params.type = type;
    if (!(type == CU_GRAPH_NODE_TYPE_MEMCPY
              ? DRIVER_CALL(error, cuGraphMemcpyNodeGetParams, node, &params.memcpy.copyParams)
              : DRIVER_CALL(error, cuGraphMemsetNodeGetParams, node,
                            (CUDA_MEMSET_NODE_PARAMS *)&params.memset)))
        return false;
    const struct transfer transfer = transfer_of_node(&params);
    struct card *card =
        placement->remaps ? card_of_context(context_for(placement, &transfer)) : NULL;
    struct error why_not = {""};
    if ((card && remap_memory_node(placement, graph, node, card, &transfer, &why_not)) ||
        (place_memory_node(placement, &params, error) &&
         DRIVER_CALL(error, cuGraphNodeSetParams, node, &params)))
        return true;
    remapping_explain(card, &why_not, error);
    return false;
}

static bool move_kernel_node(struct placement *placement, CUgraphNode node, struct error *error)
{
    union {
        CUDA_KERNEL_NODE_PARAMS v2;
        CUDA_KERNEL_NODE_PARAMS_v3 v3; /* the same members */
    } kernel = {0};
    if (!DRIVER_CALL(error, cuGraphKernelNodeGetParams_v2, node, &kernel.v2))
        return false;
    struct kernel_node read;
    read_kernel_node(&read, node, kernel.v2.ctx, &kernel.v3);
    struct error why_not = {""};
    if (placement->remaps && remap_kernel_node(placement, node, &read, &why_not))
        return true;
    struct partition *partition;
    if (!place_kernel(placement, &read, &partition, error)) {
        remapping_explain(card_of_context(read.context), &why_not, error);
        return error_wrap(error, "%s", code_label(read.call.function).text);
    }
    if (!partition || kernel.v2.ctx == partition->green.context)
        return true;

    /* Given a CUfunction, the driver ignores `ctx` and takes the current context. */
    struct driver_visit visit;
    if (!partition_enter(partition, &visit, error))
        return false;
    kernel.v2.ctx = partition->green.context;
    const bool set = DRIVER_CALL(error, cuGraphKernelNodeSetParams_v2, node, &kernel.v2) &&
                     DRIVER_CALL(error, cuGraphKernelNodeGetParams_v2, node, &kernel.v2);
    partition_leave(partition, &visit);
    if (set && kernel.v2.ctx == partition->green.context)
        return true;
    if (set)
        error_set(error, "the driver left its node outside the fence");
    return error_wrap(error, "%s", code_label(kernel.v2.func).text);
}

static bool move_conditional_node(struct placement *placement, CUgraphNode node,
                                  struct error *error)
{
    pthread_mutex_lock(&conditionals_lock);
    const struct conditional *conditional = pointer_map_get(&conditionals, node);
    pthread_mutex_unlock(&conditionals_lock);
    if (!conditional)
        return error_set(error, "it has a conditional node of unknown origin");
    struct partition *partition;
    if (!place(placement, conditional->context, NULL, &partition, error))
        return false;
    if (partition && partition->green.context != conditional->context)
        return error_set(error, "its conditional node was made before the fence changed, and the "
                                "driver cannot move one");

    for (unsigned i = 0; i < conditional->body_count; i++)
        if (!placement_move_graph(placement, conditional->bodies[i], error))
            return false;
    return true;
}

static bool move_node(struct placement *placement, CUgraph graph, CUgraphNode node,
                      struct error *error)
{
    CUgraphNodeType type;
    CUgraph child;
    if (!DRIVER_CALL(error, cuGraphNodeGetType, node, &type))
        return false;
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return move_kernel_node(placement, node, error);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return move_memory_node(placement, graph, node, type, error);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return DRIVER_CALL(error, cuGraphChildGraphNodeGetGraph, node, &child) &&
               placement_move_graph(placement, child, error);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return move_conditional_node(placement, node, error);
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return true;
    }
    return error_set(error, "it has a node of type %d, which Cushion does not know", (int)type);
}

bool placement_move_graph(struct placement *placement, CUgraph graph, struct error *error)
{
    size_t count = 0;
    if (!DRIVER_CALL(error, cuGraphGetNodes, graph, NULL, &count))
        return false;
    if (count == 0)
        return true;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    if (!nodes)
        return error_set(error, "out of memory");
    bool moved = DRIVER_CALL(error, cuGraphGetNodes, graph, nodes, &count);
    for (size_t i = 0; moved && i < count; i++)
        moved = move_node(placement, graph, nodes[i], error);
    free(nodes);
    return moved;
}

static bool update_kernel_node(struct placement *placement, CUgraphExec exec, CUgraphNode node,
                               CUgraphNodeParams *params, CUresult *result, struct error *error)
{
    CUDA_KERNEL_NODE_PARAMS before = {0};
    struct partition *partition = NULL;
    if (cuda.cuGraphKernelNodeGetParams_v2(node, &before) == CUDA_SUCCESS) {
        struct kernel_node read;
        read_kernel_node(&read, node, before.ctx, &params->kernel);
        if (!place_kernel(placement, &read, &partition, error))
            return error_wrap(error, "%s", code_label(read.call.function).text);
    }
    struct driver_visit visit;
    if (partition && !partition_enter(partition, &visit, error))
        return false;
    if (partition)
        params->kernel.ctx = partition->green.context;
    *result = cuda.cuGraphExecNodeSetParams(exec, node, params);
    if (partition)
        partition_leave(partition, &visit);
    return true;
}

bool placement_update_node(struct placement *placement, CUgraphExec exec, CUgraphNode node,
                           CUgraphNodeParams *params, CUresult *result, struct error *error)
{
    const CUgraphNodeType type = params->type;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        return update_kernel_node(placement, exec, node, params, result, error);
    if ((type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET) &&
        !place_memory_node(placement, params, error))
        return false;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH && params->graph.graph &&
        !placement_move_graph(placement, params->graph.graph, error))
        return false;
    *result = cuda.cuGraphExecNodeSetParams(exec, node, params);
    return true;
}

static bool prove_site(const struct site *site, struct error *error)
{
    struct card *card = site->card;
    if ((site->partition || site->is_remapped) && site->incarnation != card->incarnation)
        return error_set(error, "its context has been destroyed");
    if (site->partition)
        return card_prove(card, site->partition, error);
    if (site->is_remapped && !remapping_is_allowed(card))
        return error_set(error, "the fault map now casts doubt on the units that Handoff uses");
    return !card->fenced || (site->is_remapped && site->bad_count == card->bad_count) ||
           error_set(error, "SM %s has been marked bad since", smset_format(&card->bad).text);
}

bool placement_is_behind(const struct placement *placement)
{
    for (size_t i = 0; i < placement->count; i++) {
        const struct site *site = &placement->sites[i];
        if (site->bad_count != site->card->bad_count ||
            (site->is_remapped && !remapping_is_allowed(site->card)))
            return true;
    }
    return false;
}

bool placement_prove(const struct placement *placement, struct error *error)
{
    bool proven = true;
    for (size_t i = 0; proven && i < placement->count; i++) {
        pthread_mutex_lock(&placement->sites[i].card->lock);
        proven = prove_site(&placement->sites[i], error);
        pthread_mutex_unlock(&placement->sites[i].card->lock);
    }
    return proven;
}

void placement_note_launch(const struct placement *placement, CUstream stream)
{
    for (size_t i = 0; i < placement->count; i++)
        for (struct lease *lease = placement->sites[i].leases; lease; lease = lease->next)
            lease_note_use(lease, stream);
}

static void return_leases(const struct site *site)
{
    pthread_mutex_lock(&site->card->lock);
    struct lease *next = site->incarnation == site->card->incarnation ? site->leases : NULL;
    while (next) {
        struct lease *lease = next;
        next = lease->next;
        lease_return(&site->card->remapper.leases, lease);
    }
    pthread_mutex_unlock(&site->card->lock);
}

void placement_free(struct placement *placement)
{
    for (size_t i = 0; i < placement->count; i++)
        if (placement->sites[i].leases)
            return_leases(&placement->sites[i]);
    free(placement->sites);
    *placement = (struct placement){0};
}

CUresult placement_fence_condition(CUcontext *context)
{
    if (!fence_is_up() || !card_of_context(*context))
        return CUDA_SUCCESS;
    struct placement placement = {0};
    struct partition *partition;
    struct error error;
    const bool placed = place(&placement, *context, NULL, &partition, &error);
    placement_free(&placement);
    if (!placed)
        return fence_refuse("a conditional node", &error);
    if (partition)
        *context = partition->green.context;
    return CUDA_SUCCESS;
}

static void note_conditional(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *params)
{
    if (!fence_is_armed())
        return;
    const size_t bodies_size = params->size * sizeof(CUgraph);
    struct conditional *conditional = malloc(sizeof *conditional + bodies_size);
    if (conditional) {
        conditional->context = params->ctx;
        conditional->body_count = params->size;
        memcpy(conditional->bodies, params->phGraph_out, bodies_size);
    }
    pthread_mutex_lock(&conditionals_lock);
    free(pointer_map_take(&conditionals, node));
    if (conditional && !pointer_map_add(&conditionals, node, conditional))
        free(conditional);
    pthread_mutex_unlock(&conditionals_lock);
}

CUresult placement_node_begin(CUgraphNodeParams *params, CUcontext *own)
{
    *own = NULL;
    if (params && params->type == CU_GRAPH_NODE_TYPE_KERNEL && !params->kernel.func)
        code_will_use_node(params->kernel.kern, params->kernel.ctx);
    if (!params || params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return CUDA_SUCCESS;
    *own = params->conditional.ctx;
    return placement_fence_condition(&params->conditional.ctx);
}

CUresult placement_node_end(CUresult result, const CUgraphNode *node, CUgraphNodeParams *params,
                            CUcontext own)
{
    if (!own)
        return result;
    if (result == CUDA_SUCCESS)
        note_conditional(*node, &params->conditional);
    params->conditional.ctx = own;
    return result;
}
