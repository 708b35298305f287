/* What the test kernels and the host agree on.
 *
 * A launch puts one block on each SM. At each step a thread takes the next case from a table of
 * operands, and folds its results into a digest by XOR. So the host works out each case once,
 * however long the launch, and a wrong digest differs in exactly the bits that were wrong. */
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define ON_BOTH_SIDES static __host__ __device__ __forceinline__
#else
#define ON_BOTH_SIDES static inline
#endif

enum {
    CHECK_THREADS = 1024,
    CHECK_LANES = 32,
    CHECK_SCHEDULERS = 4,
    CHECK_MOST_WORDS = 56,
    CHECK_SKIP_LIMIT = 16,
};

enum test_flag {
    VOTED = 1 << 0,      /* the result is not exactly specified, so the other SMs decide */
    WITH_NAN = 1 << 1,   /* among the operands */
    WIDE = 1 << 2,       /* a case has eight words, not four */
    BY_WARP = 1 << 3,    /* a warp works as one, so it moves on by 32 cases at each step */
    UNFOLDED = 1 << 4,   /* there is no digest: the results are those of one step */
    COUNTS = 1 << 5,     /* even one step needs integer arithmetic */
    STORES = 1 << 6,     /* every step writes to global memory */
    ALL_SHARED = 1 << 7, /* it takes all the shared memory that a block may have */
    BARE = 1 << 8,   /* no loop, and addresses come from the fp64 unit: for an SM that crashes */
    HOPPER = 1 << 9, /* only a real GPU of compute capability 9.0 has the instruction */

    PRODUCT = VOTED | WIDE | BY_WARP,
    WGMMA = VOTED | BY_WARP | COUNTS | HOPPER,
};

enum operand_kind {
    OPERANDS_NONE,
    OPERANDS_INTEGERS,
    OPERANDS_E4M3,
    OPERANDS_E5M2,
    OPERANDS_F16,
    OPERANDS_BF16,
    OPERANDS_F32,
    OPERANDS_F64,
};

/* The SMs that work. Comparisons alone decide it, so an SM with a bad integer unit still obeys. */
struct gate {
    uint32_t first, last;
    uint32_t skipped[CHECK_SKIP_LIMIT];
};

/* Each thread's proof that it ran, and where. */
struct stamp {
    uint16_t sm, warp;
};

struct check_launch {
    struct gate gate;
    uint64_t low_words, high_words; /* of the cases, four in each */
    uint64_t results;               /* a row for each word; in a row, a slot for each SM */
    uint64_t stamps;                /* one such row */
    uint64_t scratch;               /* four words for each thread of each slot */
    uint64_t mark;                  /* written by every thread that gets past the gate */
    uint32_t row_bytes;
    uint32_t slot_count, slot_factor, slot_shift;
    uint32_t case_mask, steps;
    uint32_t quads_per_warp; /* of shared memory */
    uint32_t seeds[2];
    uint32_t distance; /* between the lanes of a shuffle */
};

/* Slots change hands at each launch, which tells a bad SM from a bad address. */
ON_BOTH_SIDES uint32_t slot_of(const struct check_launch *launch, uint32_t sm)
{
    return (sm * launch->slot_factor + launch->slot_shift) % launch->slot_count;
}

/* The lane whose words a lane reads back from shared memory. */
ON_BOTH_SIDES uint32_t partner_of(uint32_t index)
{
    return index ^ 7;
}

/* Operands for the tests that must not depend on loads. */
ON_BOTH_SIDES uint32_t counted_operand(const struct check_launch *launch, uint32_t index)
{
    return (launch->seeds[0] + index) * 0x9E3779B1U;
}

/* Lanes part ways at each turn, and leave after one to four turns. */
ON_BOTH_SIDES uint32_t wander(uint32_t value)
{
    for (uint32_t turns = (value >> 30) + 1; turns > 0; turns--) {
        if (value & 0x100000) {
            value = value * 747796405U + 1;
            if (value & 0x8000)
                break;
        } else {
            value = (value ^ value >> 7) + 0x3779B9U;
        }
    }
    return value;
}
