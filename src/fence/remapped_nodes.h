/* Remaps the nodes of a graph that only Cushion sees. */
#pragma once

#include "fence/placement.h"

/* False, with the reason, when the node is left to the partition. Copies and memsets are replaced
 * by kernels. */
bool remap_kernel_node(struct placement *placement, CUgraphNode node,
                       const struct kernel_node *kernel, struct error *why_not);
bool remap_memory_node(struct placement *placement, CUgraph graph, CUgraphNode node,
                       struct card *card, const struct transfer *transfer, struct error *why_not);

/* Puts an empty node in its place. */
bool graph_blank_node(CUgraph graph, CUgraphNode node, struct error *error);
