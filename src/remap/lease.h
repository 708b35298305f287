/* Zeroed device memory that kernels leave zeroed, so it can pass from one user to the next. Freeing
 * it instead would wait for the whole GPU. */
#pragma once

#include "driver/driver.h"

struct lease {
    struct lease *next; /* for its holder to use, and then the pool */
    struct lease *next_made;
    CUdeviceptr address;
    size_t size;
    CUevent last_use;
    bool is_lost; /* its last use could not be recorded */
};

/* Zero-initialised is empty. The caller serialises all use, with the pool's context current. */
struct lease_pool {
    struct lease *made;
    struct lease *returned; /* oldest first */
    struct lease *newest;
};

struct lease *lease_take(struct lease_pool *pool, size_t size, struct error *error);

/* Once returned, the lease waits for the work that is in the stream now. */
void lease_note_use(struct lease *lease, CUstream stream);
void lease_return(struct lease_pool *pool, struct lease *lease);

void lease_pool_close(struct lease_pool *pool);
