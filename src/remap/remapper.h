/* All that the remapping strategies keep in one context. The caller serialises all use. */
#pragma once

#include "remap/lease.h"
#include "remap/rounds.h"
#include "remap/transfer.h"

/* Zero-initialised is ready. */
struct remapper {
    struct pointer_map twins;   /* by the program's handle */
    struct pointer_map streams; /* their leases, by id */
    struct lease_pool leases;
    struct desk *desks;
    struct transfer_kernel transfer_kernel;
};

/* The lease of a stream's kernels, which run one after another. NULL unless it has one this large.
 */
struct lease *remapper_known_lease(const struct remapper *remapper, CUstream stream, size_t size);

/* The calls below need the context to be current. */

/* Gives the stream another. CU_STREAM_PER_THREAD ends unseen, so that keeps none: return its lease
 * after each launch. */
struct lease *remapper_new_lease(struct remapper *remapper, CUstream stream, size_t size,
                                 struct error *error);

void remapper_forget_stream(struct remapper *remapper, CUstream stream);

/* Something is being unloaded, and its handles may be used again. */
void remapper_forget_code(struct remapper *remapper);

void remapper_close(struct remapper *remapper);
