#include "gemm/pool.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

enum {
    SMALLEST_BLOCK = 256 << 10,
    SMALL_BLOCK = 2 << 20,
    LEFT_FREE = 512 << 20,
    RETRY_SECONDS = 1,
    RETRY_SECONDS_AFTER_GIVING_BACK = 60,
};

static bool enter(const struct pool *pool, struct driver_visit *visit)
{
    struct error ignored;
    return driver_enter(visit, pool->context, &ignored);
}

static bool is_available(const struct block *block, struct owner owner)
{
    if (block->use == BLOCK_FOR_VAULT)
        return true;
    const bool is_own =
        block->owner.stream == owner.stream && block->owner.capture == owner.capture;
    return !block->is_being_filled &&
           (is_own || (!block->users && block->is_for_graphs == (owner.capture != 0)));
}

static size_t limited_size(const struct pool *pool)
{
    return pool->size - pool->size_for_exposure;
}

static bool can_spare(const struct pool *pool, enum block_use use, bool in_graph, size_t size)
{
    size_t free_bytes = 0, total;
    return (use == BLOCK_FOR_EXPOSURE || limited_size(pool) + size <= pool->limit) &&
           (!in_graph || pool->size_in_graphs + size <= pool->limit_in_graphs) &&
           (size < pool->refused_size || clock_seconds() >= pool->retry_at) &&
           cuda.cuMemGetInfo_v2(&free_bytes, &total) == CUDA_SUCCESS &&
           free_bytes >= size + (size > SMALL_BLOCK ? MIN(LEFT_FREE, total / 8) : SMALL_BLOCK);
}

/* Blocks at least double, so that those which are outgrown add up to less than the last. */
static struct block *add_block(struct pool *pool, enum block_use use, bool in_graph, size_t needed,
                               size_t outgrown)
{
    const size_t roomy = MAX(MAX(needed, 2 * outgrown), SMALLEST_BLOCK);
    const size_t size = can_spare(pool, use, in_graph, roomy) ? roomy : needed;
    struct block *block = calloc(1, sizeof *block);
    if (!block || !can_spare(pool, use, in_graph, size) ||
        cuda.cuMemAlloc_v2(&block->address, size) != CUDA_SUCCESS) {
        if (clock_seconds() >= pool->retry_at || size < pool->refused_size) {
            pool->refused_size = size;
            pool->retry_at = MAX(pool->retry_at, clock_seconds() + RETRY_SECONDS);
        }
        free(block);
        return NULL;
    }
    block->size = size;
    block->is_for_graphs = in_graph;
    block->next = pool->blocks;
    pool->size += size;
    pool->size_in_graphs += in_graph ? size : 0;
    pool->size_for_exposure += use == BLOCK_FOR_EXPOSURE ? size : 0;
    return pool->blocks = block;
}

struct block *pool_take(struct pool *pool, enum block_use use, struct owner owner, size_t size)
{
    size_t outgrown = 0;
    struct block *block = pool->blocks;
    for (; block; block = block->next) {
        if (block->use != use || !is_available(block, owner))
            continue;
        if (block->size >= size)
            break;
        outgrown = MAX(outgrown, block->size);
    }
    /* A check can do without a vault, but not without a block of its own. */
    if (!block && use == BLOCK_FOR_VAULT &&
        limited_size(pool) + size > pool->limit - pool->limit / 8)
        return NULL;
    struct driver_visit visit;
    if (!block && enter(pool, &visit)) {
        block = add_block(pool, use, owner.capture, size, outgrown);
        driver_leave(&visit);
    }
    if (!block)
        return NULL;
    block->use = use;
    block->owner = owner;
    block->users++;
    block->is_being_filled = use != BLOCK_FOR_VAULT;
    return block;
}

const struct siding *block_siding(const struct pool *pool, struct block *block)
{
    struct siding *siding = &block->siding;
    const unsigned flags = CU_EVENT_DISABLE_TIMING;
    struct driver_visit visit;
    if (!siding->stream && enter(pool, &visit)) {
        if ((siding->opened || cuda.cuEventCreate(&siding->opened, flags) == CUDA_SUCCESS) &&
            (siding->weighed || cuda.cuEventCreate(&siding->weighed, flags) == CUDA_SUCCESS))
            cuda.cuStreamCreate(&siding->stream, CU_STREAM_NON_BLOCKING);
        driver_leave(&visit);
    }
    return siding->stream ? siding : NULL;
}

void pool_give_back(struct pool *pool)
{
    struct driver_visit visit;
    if (!enter(pool, &visit))
        return;
    for (struct block *block = pool->blocks; block; block = block->next) {
        if (block->users || !block->size)
            continue;
        cuda.cuMemFree_v2(block->address);
        pool->size -= block->size;
        pool->size_in_graphs -= block->is_for_graphs ? block->size : 0;
        pool->size_for_exposure -= block->use == BLOCK_FOR_EXPOSURE ? block->size : 0;
        block->size = 0; /* it stays in the list, for its siding may be known to the fence */
    }
    driver_leave(&visit);
    pool->refused_size = SMALL_BLOCK;
    pool->retry_at = clock_seconds() + RETRY_SECONDS_AFTER_GIVING_BACK;
}

void pool_forget(struct pool *pool)
{
    while (pool->blocks) {
        struct block *block = pool->blocks;
        pool->blocks = block->next;
        free(block);
    }
}
