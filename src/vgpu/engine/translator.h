/* Private to the translation of one function. */
#pragma once

#include <setjmp.h>

#include "vgpu/engine/module.h"

/* A run of statements that is entered only at its start. */
struct basic_block {
    const struct ptx_statement *first, *last; /* instructions; NULL if it has none */
    unsigned *successors;                     /* the one that it falls into comes last */
    unsigned successor_count;
    bool falls_through;
    unsigned first_op;
};

/* A register before it has a place. Until then an operand's offset is the index of its value. */
struct value {
    enum width width;
    bool used;
    bool outlives_block;
    unsigned block;       /* of its first mention */
    unsigned first, last; /* ops */
    uint32_t offset;
};

struct translator {
    struct function *function;
    jmp_buf out_of_memory;
    struct allocation *temporary;

    struct basic_block *blocks; /* in source order; the last is empty, and returns */
    unsigned block_count;
    unsigned *block_of; /* by the index of a label */
    unsigned *order;    /* of the reachable blocks */
    unsigned order_count;
    unsigned current_block;

    struct op *ops;
    size_t op_count, op_capacity;
    unsigned weight; /* instructions since the last op that was not straight */
    struct value *values;
    size_t value_count, value_capacity;
    struct operand **uses; /* of values */
    size_t use_count, use_capacity;
    char *constants;
    size_t constant_bytes, constant_capacity;
    void *constant_tree;
};

/* translate.c. These give zeroed memory, or leave through out_of_memory. */
void *keep(struct translator *translator, size_t size); /* as long as the function lives */
void *borrow(struct translator *translator, size_t size);

/* Returns the array, or a larger copy, with room for `count` elements. */
void *grow(struct translator *translator, void *array, size_t *capacity, size_t count, size_t size);

/* Appends an op that always runs. Valid until the next one. */
struct op *emit(struct translator *translator, warp_function *run, enum flow flow, unsigned line);

/* order.c: finds the blocks, and orders them so that loops are in one piece and every other edge
 * goes forwards. Running the lowest address first then makes lanes meet at every join. */
void order_blocks(struct translator *translator);

/* statement.c */
void translate_statement(struct translator *translator, const struct ptx_statement *statement);
void translate_interface(struct translator *translator);

/* registers.c */

unsigned new_value(struct translator *translator, enum width width);

/* Notes that the next op to be emitted mentions the value. */
void touch_value(struct translator *translator, unsigned value, bool overwrites);
void bind_value(struct translator *translator, struct operand *operand, unsigned value,
                bool overwrites);
void bind_constant(struct translator *translator, struct operand *operand, enum width width,
                   uint64_t bits);

/* Lets values that are never live together share a place, and points the operands there. */
void allocate_registers(struct translator *translator);
