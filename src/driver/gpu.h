/* What identifies a GPU. Plain data: it needs no CUDA header. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    GPU_LIMIT = 64,
    GPU_UUID_SIZE = sizeof "GPU-01234567-89ab-cdef-0123-456789abcdef",
};

struct gpu {
    char uuid[GPU_UUID_SIZE];      /* as nvidia-smi writes it; "MIG-..." for a MIG instance */
    char card_uuid[GPU_UUID_SIZE]; /* the physical card: the same, except under MIG */
    char name[96];
    unsigned sm_count;
};

struct gpu_list {
    unsigned count;
    struct gpu gpus[GPU_LIMIT]; /* indexed by CUDA ordinal */
};

static inline bool gpu_is_mig(const struct gpu *gpu)
{
    return gpu->uuid[0] == 'M';
}

/* Asks the loaded driver for the GPUs that this process can see, initialising it if need be.
 * That can take most of a second. No GPU is an error. */
bool gpu_list_query(struct gpu_list *list, struct error *error);
