#include "remap/remapper.h"

static const void *key_of(CUstream stream)
{
    unsigned long long id;
    return cuda.cuStreamGetId(stream, &id) == CUDA_SUCCESS ? (const void *)(uintptr_t)(id + 1)
                                                           : NULL;
}

struct lease *remapper_known_lease(const struct remapper *remapper, CUstream stream, size_t size)
{
    struct lease *lease = pointer_map_get(&remapper->streams, key_of(stream));
    while (lease && lease->size < size)
        lease = lease->next;
    return lease;
}

struct lease *remapper_new_lease(struct remapper *remapper, CUstream stream, size_t size,
                                 struct error *error)
{
    const void *key = key_of(stream);
    if (!key) {
        error_set(error, "its stream has no id");
        return NULL;
    }
    struct lease *lease = lease_take(&remapper->leases, size, error);
    if (!lease || stream == CU_STREAM_PER_THREAD)
        return lease;
    /* The stream keeps the smaller ones, since another thread may be about to launch with one. */
    struct lease *first = pointer_map_get(&remapper->streams, key);
    if (first) {
        lease->next = first->next;
        return first->next = lease;
    }
    if (pointer_map_add(&remapper->streams, key, lease))
        return lease;
    lease_return(&remapper->leases, lease);
    error_set(error, "out of memory");
    return NULL;
}

void remapper_forget_stream(struct remapper *remapper, CUstream stream)
{
    struct lease *next = pointer_map_take(&remapper->streams, key_of(stream));
    while (next) {
        struct lease *lease = next;
        next = lease->next;
        lease_note_use(lease, stream);
        lease_return(&remapper->leases, lease);
    }
}

void remapper_forget_code(struct remapper *remapper)
{
    pointer_map_clear(&remapper->twins, twin_release);
}

void remapper_close(struct remapper *remapper)
{
    remapper_forget_code(remapper);
    pointer_map_clear(&remapper->streams, NULL);
    lease_pool_close(&remapper->leases);
    desks_close(&remapper->desks);
    transfer_kernel_close(&remapper->transfer_kernel);
}
