/* Memory: what kind an address is, and who holds each allocation. */
#pragma once

#include "vgpu/cuda/context.h"

enum {
    BYTES_PER_BLOCK = 64 << 10
}; /* of a copy or a memset */

enum memory_kind {
    MEMORY_PAGEABLE, /* unknown to the driver */
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
};

struct allocation {
    struct object object;
    char *base;
    size_t size;
    enum memory_kind kind;
    CUcontext context;
    unsigned flags;
    CUmemoryPool pool;
    bool synchronous; /* CU_POINTER_ATTRIBUTE_SYNC_MEMOPS */
    bool in_use;      /* not yet freed by the program */
    unsigned holds;   /* by graph nodes and queued frees, which keep its address reserved */
};

struct place {
    enum memory_kind kind;
    struct vgpu_range range;
    struct allocation *allocation; /* NULL for pageable memory and module variables */
};

/* Fails if the bytes start in known memory and run past its end. */
CUresult memory_locate(const void *address, size_t size, struct place *place);

/* Whether a synchronous copy or memset there makes the host wait. */
bool place_blocks_host(const struct place *place, CUcontext context);

/* From the first byte of `count` rows to their last; fails on overflow. */
CUresult memory_span(size_t row, size_t count, size_t pitch, size_t *span);

/* `base` is the caller's memory when registering, and otherwise NULL. */
CUresult allocation_create(CUcontext context, enum memory_kind kind, void *base, size_t size,
                           struct allocation **allocation);

/* The allocation that starts at the address. */
CUresult allocation_find(const void *base, struct allocation **allocation);

/* Destroys it if it is neither in use nor held. */
void allocation_settle(struct allocation *allocation);

extern const struct object_type allocation_type;

/* Counts the allocation out of its pool. */
void pool_forget(struct allocation *allocation);
