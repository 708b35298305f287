/* Translated code: a PTX function as an array of ops, each of which acts on a whole warp. */
#pragma once

#include <stdatomic.h>

#include "ptx/ir.h"
#include "vgpu/engine/engine.h"

struct op;
struct warp;

enum {
    LANES = VGPU_WARP_SIZE,
    ADDRESS_SOURCES = 4, /* addresses are among the first sources of an op */
};
#define ALL_LANES UINT32_MAX
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t lanes_left = (mask), lane;                                                       \
         lanes_left && ((lane) = (uint32_t)__builtin_ctz(lanes_left), true);                       \
         lanes_left &= lanes_left - 1)

/* A register holds one value for each lane. Narrow values live in 32 bits, and whoever reads them
 * ignores the rest; a 128-bit register is two of 64; a predicate is a bit mask. */
enum width {
    WIDTH_32,
    WIDTH_64,
    WIDTH_PREDICATE,
    WIDTH_COUNT
};

static inline uint32_t register_bytes(enum width width)
{
    return width == WIDTH_PREDICATE ? sizeof(uint32_t) : (LANES * sizeof(uint32_t)) << width;
}

/* Each width has a bank of its own, so a lane's values never overlap another lane's, even when the
 * two are in different functions. */
enum {
    BANK_CONSTANT = WIDTH_COUNT,
    BANK_SCRATCH,
    BANK_COUNT
};

struct operand {
    uint32_t offset; /* in its bank */
    uint8_t bank;
    uint8_t width;
    bool negated;
};

/* `mask` has the lanes to act on, and is never empty. */
typedef void warp_function(struct warp *warp, const struct op *op, uint32_t mask);
typedef uint64_t lane_function(const struct op *op, const uint64_t *in);

enum flow {
    FLOW_STRAIGHT,
    FLOW_BRANCH,
    FLOW_CONTROL, /* moves the lanes on by itself */
    FLOW_MEMBERS, /* waits for the lanes that its last operand names */
    FLOW_ALIGNED, /* waits for the whole warp */
};

/* One row of the instruction tables. The first row that fits a statement runs it.
 *
 * `words` lists what may follow the opcode, in any order but for the types: "a|b" is one of those,
 * and "?a|b" at most one. `operands` is "results=sources" with vectors and pairs written out: i is
 * 32 bits or fewer, l 64, p a predicate, x any of them, m an address. A letter followed by ? is
 * optional, and by * repeats. */
struct instruction {
    enum ptx_opcode opcode;
    const char *words;
    const char *operands;
    warp_function *run;
    lane_function *lane; /* in place of run: one result, lane by lane */
    int variant;         /* tells rows that share a function apart */
    enum flow flow;
};

/* Where a parameter or result of a function is. */
struct slot {
    struct operand *operand; /* or NULL, and then: */
    uint32_t offset, size;   /* in the frame's local memory */
};

struct call {
    struct function *caller;
    struct slot *slots; /* the results, then the arguments */
    unsigned result_count, slot_count;
};

struct op {
    warp_function *run;
    struct operand *out, *in;
    /* Active lanes run it where (the predicate & guard_keep) ^ guard_flip is set. */
    uint32_t guard, guard_keep, guard_flip;
    uint8_t flow, out_count, in_count;
    uint8_t space; /* enum ptx_space */
    int64_t displacement[ADDRESS_SOURCES];
    uint32_t weight; /* unless straight: the PTX instructions that it ends a run of */
    uint8_t bits;    /* of the first type */
    bool is_signed, ftz, saturate;
    bool polls;        /* a load that may be waiting for another thread */
    uint8_t relation;  /* of a comparison: enum relation */
    uint16_t rounding; /* as in the host's MXCSR */
    unsigned line;
    int variant;
    const struct ptx_form *form;
    lane_function *lane;
    union {
        const struct op *target;
        const struct op **targets; /* `variant` of them */
        const struct call *call;
        const char *unsupported;
    };
};

enum relation {
    RELATION_LESS = 1,
    RELATION_EQUAL = 2,
    RELATION_GREATER = 4,
    RELATION_UNORDERED = 8,
};

/* Values that only a running warp knows, beside PTX's special registers. */
enum {
    SPECIAL_LOCAL_FRAME = PTX_SR_COUNT,
    SPECIAL_DYNAMIC_SHARED,
    SPECIAL_COOPERATIVE_HIGH, /* the halves of a cooperative grid's workspace address */
    SPECIAL_COOPERATIVE_LOW,
};

struct function {
    struct vgpu_module *module;
    const struct ptx_function *source;
    atomic_bool translated; /* the rest is valid once this is set */
    struct op *ops;         /* NULL if memory ran out */
    char *constants;
    uint32_t bank_bytes[WIDTH_COUNT];
    uint32_t local_bytes;
    struct slot *slots;        /* the results, then the parameters */
    struct operand *return_to; /* holds each lane's call */
    struct allocation *owned;
};
