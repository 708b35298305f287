/* What the host and the kernels of a check share. */
#pragma once

#include "product/product.h"

enum {
    CHECK_THREADS = 256, /* in a block of every kernel */
    /* A block weighs one tile at a time, of so many packs of so many lines. */
    DOWN_TILE_PACKS = 128,
    DOWN_TILE_LINES = 32,
    ACROSS_TILE_PACKS = 32,
    ACROSS_TILE_LINES = 128,
};

enum operand {
    OPERAND_A,
    OPERAND_B,
    OPERAND_C,
    OPERAND_D,
    OPERAND_BIAS,
    OPERAND_COUNT
};

/* Sets of operands. The second needs the first's sums. */
enum {
    WEIGHED_FIRST = 1 << OPERAND_A | 1 << OPERAND_D,
    WEIGHED_SECOND = 1 << OPERAND_B | 1 << OPERAND_C | 1 << OPERAND_BIAS,
};

/* A weighted sum, and the sum of the squares of its terms. */
struct sum {
    double real, imaginary, squares;
};

/* A column whose checksum is off. */
struct suspect {
    struct sum again[2]; /* after each round of repairs */
    double weight;       /* in the checksums of the rows */
    int64_t column;
    int is_changed;
};

/* How far rounding can move a result. tolerance.c derives these. */
struct tolerance {
    /* What is likely in a checksum, relative to the results and to the terms that they add up. */
    double likely_of_results, likely_of_terms;
    /* What is possible in one element: relative to the result, the magnitudes of its terms, and its
     * largest partial sum. */
    double worst_of_result, worst_of_terms, worst_of_partial_sums;
    double underflow; /* absolute, in the result */
    double
        input_floor; /* added to each input's magnitude, for inputs that may be flushed to zero */
    double largest_sum, largest_result; /* before they overflow */
};

enum digest {
    DIGEST_INPUTS,
    DIGEST_REPLAY,
    DIGEST_SECOND_REPLAY,
    DIGEST_ORIGINAL,
    DIGEST_INPUTS_AFTERWARDS,
    DIGEST_VOTED,
    DIGEST_COUNT
};

/* The first element that a check has replaced; of a complex one, the part that was further off. */
struct replacement {
    int64_t member, row, column;
    double found, right, bound;
};

/* One run of a check, in device memory. Its first kernel clears it. */
struct tally {
    unsigned long long errors, unrepaired; /* elements, and columns */
    unsigned long long opened_ns, paused_ns, resumed_ns;
    unsigned long long digests[DIGEST_COUNT];
    struct replacement replacement;
    unsigned suspects;
    unsigned is_blind; /* some column's inputs are not finite */
    unsigned is_damaged, has_vault;
    unsigned tickets, finished, left; /* see phases.cuh */
};

/* In host memory. The counts add up over the runs of a captured graph; `runs` is written last. */
struct mailbox {
    unsigned long long runs, blind_runs, doubted_runs, alarmed_runs, kept_runs;
    unsigned long long errors, unrepaired;
    unsigned long long cost_ns; /* of the last run */
    unsigned long long digests[DIGEST_COUNT];
    struct replacement replacement;
};

/* The layout of the public struct cushion_verdict. */
struct verdict_for_caller {
    uint64_t errors, unrepaired, unchecked;
};

/* Each has a part for every member of the batch. */
struct checksum_space {
    struct sum *sums[OPERAND_COUNT]; /* of each column. B's are weighted by A's */
    unsigned *suspect_counts, *row_counts, *uncured_counts;
    struct sum *suspects_of_b; /* the suspect columns of B, added up */
    struct sum *row_sums;      /* A times that */
    struct suspect *suspects;
    int64_t *rows;    /* whose checksum is off */
    int64_t *uncured; /* the suspects that are still off after the first repairs */
};

struct check_job {
    struct product product; /* its `c` stays as it was before the product */
    struct matrix live_c;   /* the program's, if `product.c` is a copy */
    struct tally *tally;
    uint64_t cleared_bytes; /* from `tally` on */

    struct tolerance tolerance;
    /* For a product that the host can run again, the elements of one matrix that are worth
     * computing alone; 0 for others. Each column that stays suspect then counts as unrepaired. */
    int64_t most_repairs;
    struct checksum_space space;
    struct matrix replays[2]; /* copies of their results, for a vote; or none */

    /* Where the verdict goes. Any of them may be NULL. */
    struct mailbox *mailbox;
    struct verdict_for_caller *verdict;
    unsigned long long *alarms;
    bool is_in_graph; /* so it may run again */

    /* The first check that finds an error sets `*vault_claim`, and copies its operands there. */
    unsigned *vault_claim;
    struct product vault;
};

HOST_AND_DEVICE const struct matrix *operand_of(const struct product *product, enum operand operand)
{
    return &product->a + operand;
}

HOST_AND_DEVICE int64_t parts_of(int64_t length, int64_t part)
{
    return (length + part - 1) / part;
}

/* The tiles in which the columns of one matrix are weighed. */
struct tiling {
    unsigned length, lines; /* of a tile */
    unsigned along, across; /* how many there are */
};

/* One launch weighs several operands, with a block for each tile. */
struct weighing {
    unsigned tile_counts[OPERAND_COUNT]; /* over the whole batch */
    struct tiling tilings[OPERAND_COUNT];
    unsigned operands; /* the set that this launch weighs */
};

HOST_AND_DEVICE unsigned tiles_in(const struct weighing *weighing, unsigned operands)
{
    unsigned count = 0;
    for (int i = 0; i < OPERAND_COUNT; i++)
        count += operands >> i & 1 ? weighing->tile_counts[i] : 0;
    return count;
}

/* What a thread reads at once. Bytes are added as doubles, so it has room for only a few. */
HOST_AND_DEVICE unsigned pack_bytes(unsigned element_size)
{
    return element_size == 1 ? 4 : 16;
}

HOST_AND_DEVICE struct tiling tiling_of(const struct matrix *matrix)
{
    struct tiling tiling;
    tiling.length = (matrix->by_rows ? ACROSS_TILE_PACKS : DOWN_TILE_PACKS) *
                    pack_bytes(matrix->size) / matrix->size;
    tiling.lines = matrix->by_rows ? ACROSS_TILE_LINES : DOWN_TILE_LINES;
    tiling.along = (unsigned)parts_of(matrix_line_length(matrix), tiling.length);
    tiling.across = (unsigned)parts_of(matrix_line_count(matrix), tiling.lines);
    return tiling;
}
