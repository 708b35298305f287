#include "remap/lease.h"

#include <stdlib.h>

enum {
    SMALLEST = 2048,
    BUSY_ONES_TO_PASS = 4, /* the rest were returned later */
};

static void destroy(struct lease *lease)
{
    if (lease->last_use)
        cuda.cuEventDestroy_v2(lease->last_use);
    if (lease->address)
        cuda.cuMemFree_v2(lease->address);
    free(lease);
}

static struct lease *make(struct lease_pool *pool, size_t size, struct error *error)
{
    struct lease *lease = calloc(1, sizeof *lease);
    void *zeros = calloc(1, size);
    /* A memset would run on the SMs. */
    const bool made =
        lease && zeros
            ? DRIVER_CALL(error, cuEventCreate, &lease->last_use, CU_EVENT_DISABLE_TIMING) &&
                  DRIVER_CALL(error, cuMemAlloc_v2, &lease->address, size) &&
                  driver_write(lease->address, zeros, size, error)
            : error_set(error, "out of memory");
    free(zeros);
    if (!made || !lease) {
        if (lease)
            destroy(lease);
        return NULL;
    }
    lease->size = size;
    lease->next_made = pool->made;
    return pool->made = lease;
}

struct lease *lease_take(struct lease_pool *pool, size_t size, struct error *error)
{
    size_t rounded = SMALLEST;
    while (rounded < size)
        rounded *= 2;
    unsigned busy = 0;
    for (struct lease *lease = pool->returned, *previous = NULL; lease && busy < BUSY_ONES_TO_PASS;
         previous = lease, lease = lease->next) {
        if (lease->size != rounded)
            continue;
        if (cuda.cuEventQuery(lease->last_use) != CUDA_SUCCESS) {
            busy++;
            continue;
        }
        *(previous ? &previous->next : &pool->returned) = lease->next;
        pool->newest = pool->newest == lease ? previous : pool->newest;
        lease->next = NULL;
        return lease;
    }
    return make(pool, rounded, error);
}

void lease_note_use(struct lease *lease, CUstream stream)
{
    lease->is_lost |= cuda.cuEventRecord(lease->last_use, stream) != CUDA_SUCCESS;
}

void lease_return(struct lease_pool *pool, struct lease *lease)
{
    if (lease->is_lost)
        return;
    lease->next = NULL;
    *(pool->newest ? &pool->newest->next : &pool->returned) = lease;
    pool->newest = lease;
}

void lease_pool_close(struct lease_pool *pool)
{
    while (pool->made) {
        struct lease *lease = pool->made;
        pool->made = lease->next_made;
        destroy(lease);
    }
    *pool = (struct lease_pool){0};
}
