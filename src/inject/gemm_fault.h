/* What the kernel that damages a matrix product is given. */
#pragma once

#include <stdint.h>

#include "base/smset.h"

enum {
    GEMM_FAULT_TILE = 64
}; /* rows and columns; a block has one thread for each row */

/* A column-major output, or a batch of them. A complex number counts as two rows. */
struct gemm_output {
    void *first;
    void *const *each; /* in device memory, in place of `first` and `stride` */
    int64_t rows;
    int64_t columns;
    int64_t leading; /* elements from one column to the next */
    int64_t stride;  /* and from one matrix to the next */
    int64_t batch;
    unsigned element_size;
};

struct gemm_fault {
    struct gemm_output output;
    struct smset sms;
    uint32_t lanes;
    uint64_t set, clear, flip; /* the damage, as bits */
    uint64_t pattern, pattern_mask;
    uint64_t seed;
    uint64_t threshold; /* a 64-bit random number fires the fault if it is at most this */
    uint64_t count;
    uint64_t after_ns;
    uint64_t state; /* the address of a struct injection_state */
    unsigned index; /* among the run's faults */
};
