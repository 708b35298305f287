/* Finds the row of the instruction tables that runs a statement. */
#pragma once

#include "vgpu/engine/code.h"

enum {
    MAX_PIECES = 40 /* wmma.mma has 32 */
};

/* An operand that is a single register, number or address. */
struct piece {
    const struct ptx_operand *operand;
    const struct ptx_operand *address; /* that it is the base of, or NULL */
    unsigned half;                     /* of a 128-bit register */
    enum width width;                  /* the register's, or the one that the row asks for */
};

struct pieces {
    struct piece at[MAX_PIECES]; /* the results, then the sources */
    unsigned out_count, count;
};

enum width width_of(enum ptx_type type);

/* NULL if no row fits. */
const struct instruction *match_statement(const struct ptx_statement *statement,
                                          enum vgpu_vectors vectors, struct pieces *pieces);
