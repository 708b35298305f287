/* Which way copies go, and how much they move. */
#pragma once

#include "remap/transfer_shape.h"
#include "trace/call.h"

static inline uint64_t transfer_bytes(const struct transfer *transfer)
{
    return transfer->width * transfer->height * transfer->depth;
}

enum copy_direction copy_direction_of(const struct transfer *transfer, bool *pageable);

/* Of all its copy nodes, and those of the graphs in it. */
struct graph_traffic graph_measure_traffic(CUgraph graph);
