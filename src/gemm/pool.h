/* The GPU memory of one context's checks. Freeing waits for the whole GPU, so blocks are kept until
 * the program needs the memory. The caller does the locking. */
#pragma once

#include "gemm/checksums.h"

/* Work in one stream, or in one stream of one capture, runs in order and can share a block. */
struct owner {
    unsigned long long stream;
    cuuint64_t capture; /* 0 outside one */
};

enum block_use {
    BLOCK_FOR_CHECKSUMS,
    BLOCK_FOR_REPLAYS,
    BLOCK_FOR_EXPOSURE, /* which is not sampled, and so outside the limit */
    BLOCK_FOR_VAULT,    /* shared by all, since only the check that claims it writes there */
};

struct block {
    struct block *next;
    CUdeviceptr address;
    size_t size;
    enum block_use use;
    struct owner owner;
    unsigned users; /* checks whose verdict is still to come */
    bool is_for_graphs;
    bool is_being_filled;
    struct siding siding;
};

struct pool {
    CUcontext context;
    struct block *blocks;
    size_t size, size_in_graphs, size_for_exposure;
    size_t limit, limit_in_graphs;
    size_t refused_size; /* that the GPU could not spare, */
    double retry_at;     /* and when to ask again */
};

/* NULL if the memory cannot be spared. Counts a user. */
struct block *pool_take(struct pool *pool, enum block_use use, struct owner owner, size_t size);

/* NULL if it cannot be made. */
const struct siding *block_siding(const struct pool *pool, struct block *block);

/* Frees every block without users, and takes little for a while. */
void pool_give_back(struct pool *pool);

/* After the context's end, which has freed the memory. */
void pool_forget(struct pool *pool);
