/* The host's part in Sleep, Wait and Smart Wait: launch the grid, find its faulty blocks, and
 * launch faulty grids of their replicas until none is left. */
#pragma once

#include "remap/remapped.h"

/* Room for one launch's execution configuration, on both sides. */
struct desk {
    struct desk *next;
    char *host; /* pinned, so that no SM has to copy it */
    CUdeviceptr device;
    size_t size;
};

/* Takes one from the list, or makes one in the current context. Give it back to the list. */
struct desk *desk_take(struct desk **idle, const struct remapped *remapped, struct error *error);
void desks_close(struct desk **idle);

/* Returns when every block has run, and adds the faulty grids to `count`. CUDA_ERROR_TIMEOUT means
 * that the bad SMs kept taking them all. */
CUresult rounds_run(struct remapped *remapped, const struct desk *desk, CUstream stream,
                    uint64_t *count);
