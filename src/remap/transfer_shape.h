/* A copy or a fill, in up to three dimensions. Both the host and the kernel read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct transfer_end {
    uint64_t address; /* 0 for an array, or for no memory */
    uint64_t pitch;
    uint64_t slice;
};

struct transfer {
    struct transfer_end to;
    struct transfer_end from;
    uint64_t width; /* in bytes */
    uint64_t height;
    uint64_t depth;
    uint32_t element; /* the size of a fill's value; 0 for a copy */
    uint32_t pattern; /* that value, repeated */
    bool has_shape;   /* false for arrays and batches, which give only addresses and a size */
};

enum {
    TRANSFER_THREADS = 256,
    TRANSFER_CHUNK = 16, /* bytes that a thread moves at once */
};
