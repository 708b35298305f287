#include "fence/remapped_nodes.h"

#include <stdlib.h>

#include "fence/remapping.h"

enum {
    STATE_ALIGNMENT = 128,
    FIRST_LEASE_BYTES = 8192,
};

/* Nodes may run side by side, so each has a state of its own. */
static bool find_state(struct placement *placement, struct card *card, struct remapped *remapped,
                       struct error *why_not)
{
    struct site *site = placement_site(placement, card, NULL, why_not);
    if (!site)
        return false;
    site->is_remapped = true;
    const size_t size =
        (remapped_state_size(remapped) + STATE_ALIGNMENT - 1) / STATE_ALIGNMENT * STATE_ALIGNMENT;
    if (!site->leases || site->used + size > site->leases->size) {
        const size_t grown = site->leases ? 2 * site->leases->size : FIRST_LEASE_BYTES;
        struct lease *lease = remapping_take_lease(card, size > grown ? size : grown, why_not);
        if (!lease)
            return false;
        lease->next = site->leases;
        site->leases = lease;
        site->used = 0;
    }
    remapped->launch.state.handoff = (struct handoff_state *)(site->leases->address + site->used);
    site->used += size;
    return true;
}

/* Sets the kernel node, or with `*node` NULL adds one. */
static bool put_node(CUgraph graph, CUgraphNode *node, struct card *card, struct remapped *remapped,
                     struct error *why_not)
{
    void *arguments[remapped->twin->parameter_count + 1];
    const CUlaunchConfig *shape = &remapped->config;
    const CUDA_KERNEL_NODE_PARAMS kernel = {
        remapped->twin->function, shape->gridDimX,       shape->gridDimY,
        shape->gridDimZ,          shape->blockDimX,      shape->blockDimY,
        shape->blockDimZ,         shape->sharedMemBytes, .kernelParams = arguments};
    struct driver_visit visit;
    if (!twin_arguments(remapped->twin, remapped->call, &remapped->launch, arguments))
        return error_set(why_not, "its arguments cannot be read");
    if (!driver_enter(&visit, card->primary, why_not))
        return false;
    const bool put =
        *node ? DRIVER_CALL(why_not, cuGraphKernelNodeSetParams_v2, *node, &kernel)
              : DRIVER_CALL(why_not, cuGraphAddKernelNode_v2, node, graph, NULL, 0, &kernel);
    driver_leave(&visit);
    return put;
}

/* Needs the card's lock. */
static bool remap(struct placement *placement, CUgraph graph, CUgraphNode *node, struct card *card,
                  const struct kernel_call *call, struct error *why_not)
{
    struct remapped remapped;
    if (!call->function || !remapping_prepare(card, call, &remapped, why_not))
        return false;
    const bool done = (!remapped_needs_host(&remapped) ||
                       error_set(why_not, "in a graph the host cannot launch a faulty grid")) &&
                      find_state(placement, card, &remapped, why_not) &&
                      put_node(graph, node, card, &remapped, why_not);
    twin_release(remapped.twin);
    return done;
}

bool remap_kernel_node(struct placement *placement, CUgraphNode node,
                       const struct kernel_node *kernel, struct error *why_not)
{
    struct card *card = card_of_context(kernel->context);
    if (!card)
        return false;
    pthread_mutex_lock(&card->lock);
    const bool done = remapping_is_chosen(card, kernel->context) &&
                      remap(placement, NULL, &node, card, &kernel->call, why_not);
    pthread_mutex_unlock(&card->lock);
    return done;
}

static bool copy_edges(CUgraph graph, CUgraphNode old, CUgraphNode new, bool incoming,
                       struct error *error)
{
    __typeof__(cuGraphNodeGetDependencies) *list =
        incoming ? cuda.cuGraphNodeGetDependencies : cuda.cuGraphNodeGetDependentNodes;
    size_t count = 0;
    list(old, NULL, &count);
    CUgraphNode *others = (CUgraphNode *)calloc(count + 1, sizeof(CUgraphNode));
    bool copied =
        others ? driver_check(list(old, count ? others : NULL, &count), "listing edges", error)
               : error_set(error, "out of memory");
    for (size_t i = 0; copied && i < count; i++)
        copied = DRIVER_CALL(error, cuGraphAddDependencies, graph, incoming ? &others[i] : &new,
                             incoming ? &new : &others[i], 1);
    free((void *)others);
    return copied;
}

/* A failure leaves the graph as it was. */
static bool replace(CUgraph graph, CUgraphNode old, CUgraphNode new, struct error *error)
{
    const bool rewired =
        copy_edges(graph, old, new, true, error) && copy_edges(graph, old, new, false, error);
    return DRIVER_CALL(error, cuGraphDestroyNode, rewired ? old : new) && rewired;
}

bool remap_memory_node(struct placement *placement, CUgraph graph, CUgraphNode node,
                       struct card *card, const struct transfer *transfer, struct error *why_not)
{
    const enum transfer_path path = transfer_path(transfer, card->device);
    struct transfer argument = *transfer;
    CUgraphNode kernel = NULL;
    pthread_mutex_lock(&card->lock);
    bool done = remapping_is_chosen(card, card->primary) &&
                (path != TRANSFER_BY_DRIVER || error_set(why_not, ONLY_PLAIN_TRANSFERS));
    if (done && path == TRANSFER_BY_KERNEL) {
        const CUlaunchConfig grid = transfer_grid(transfer);
        const struct kernel_call call = {remapping_transfer_kernel(card, why_not), &grid,
                                         (void *[]){&argument}, NULL};
        done = remap(placement, graph, &kernel, card, &call, why_not) &&
               replace(graph, node, kernel, why_not);
    }
    pthread_mutex_unlock(&card->lock);
    return done;
}

bool graph_blank_node(CUgraph graph, CUgraphNode node, struct error *error)
{
    CUgraphNode empty;
    return DRIVER_CALL(error, cuGraphAddEmptyNode, &empty, graph, NULL, 0) &&
           replace(graph, node, empty, error);
}
