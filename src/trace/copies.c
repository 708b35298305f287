#include "trace/copies.h"

#include <stdlib.h>

#include "driver/memory.h"
#include "remap/transfer.h"

static bool is_on_host(uint64_t address, bool *pageable)
{
    if (!address) /* an array */
        return false;
    const struct memory memory = memory_describe(address);
    *pageable |= memory.type == 0;
    return memory.type == 0 || (memory.type == CU_MEMORYTYPE_HOST && !memory.managed);
}

enum copy_direction copy_direction_of(const struct transfer *transfer, bool *pageable)
{
    const bool to_host = is_on_host(transfer->to.address, pageable);
    if (is_on_host(transfer->from.address, pageable))
        return to_host ? COPY_ON_HOST : COPY_TO_DEVICE;
    return to_host ? COPY_TO_HOST : COPY_ON_DEVICE;
}

static void add_graph(struct graph_traffic *traffic, CUgraph graph);

static void add_node(struct graph_traffic *traffic, CUgraphNode node)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child;
    CUDA_MEMCPY3D copy;
    cuda.cuGraphNodeGetType(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        cuda.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS)
        add_graph(traffic, child);
    if (type != CU_GRAPH_NODE_TYPE_MEMCPY ||
        cuda.cuGraphMemcpyNodeGetParams(node, &copy) != CUDA_SUCCESS)
        return;
    bool pageable = false;
    const struct transfer transfer = transfer_copy_3d(&copy);
    const enum copy_direction direction = copy_direction_of(&transfer, &pageable);
    traffic->to_device += direction == COPY_TO_DEVICE ? transfer_bytes(&transfer) : 0;
    traffic->to_host += direction == COPY_TO_HOST ? transfer_bytes(&transfer) : 0;
}

static void add_graph(struct graph_traffic *traffic, CUgraph graph)
{
    size_t count = 0;
    cuda.cuGraphGetNodes(graph, NULL, &count);
    CUgraphNode *nodes = count ? calloc(count, sizeof(CUgraphNode)) : NULL;
    if (nodes && cuda.cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS)
        for (size_t i = 0; i < count; i++)
            add_node(traffic, nodes[i]);
    free(nodes);
}

struct graph_traffic graph_measure_traffic(CUgraph graph)
{
    struct graph_traffic traffic = {0};
    add_graph(&traffic, graph);
    return traffic;
}
