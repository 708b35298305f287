/* The instruction tables, and what their files share. Each table ends with an empty row. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "ptx/number.h"
#include "vgpu/engine/state.h"

/* Rows: one whose function takes a whole warp, and one whose function takes a lane's sources. */
#define WARP(name, word_list, letters, ...)                                                        \
    {                                                                                              \
        .opcode = PTX_OP_##name, .words = word_list, .operands = letters, .run = __VA_ARGS__       \
    }
#define LANE(name, word_list, letters, ...)                                                        \
    {                                                                                              \
        .opcode = PTX_OP_##name, .words = word_list, .operands = letters, .lane = __VA_ARGS__      \
    }

/* Groups of words */
#define INT16 "u16|s16"
#define INT32 "u32|s32"
#define INT64 "u64|s64"
#define INTEGERS INT16 "|" INT32 "|" INT64
#define ALL_INTEGERS "u8|s8|" INTEGERS
#define BITS "b16|b32|b64"
#define ANY16 "b16|f16|bf16|" INT16
#define ANY32 "b32|f32|f16x2|bf16x2|" INT32
#define ANY64 "b64|f64|" INT64
#define HALVES "f16|f16x2|bf16|bf16x2"
#define ROUNDING "rn|rz|rm|rp"
#define COMPARISONS "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan"
#define SHARED "shared|shared::cta|shared::cluster"
#define SPACES "global|local|const|param|param::entry|param::func|" SHARED
#define SCOPE "?cta|cluster|gpu|sys"
#define ORDER "?weak|relaxed|acquire|release|acq_rel|volatile"
#define ATOMIC "?global|" SHARED " " ORDER " " SCOPE " "

extern const struct instruction control_instructions[], barrier_instructions[],
    memory_instructions[], integer_instructions[], bit_instructions[], float_instructions[],
    convert_instructions[], warp_instructions[], atomic_instructions[], async_instructions[],
    video_instructions[];

/* The common forms, from vector/, which is compiled once for each kind of host. */
#define VECTOR_TABLES(table) table##_avx512[], table##_avx2[], table##_sse2[]
extern const struct instruction VECTOR_TABLES(vector_integer), VECTOR_TABLES(vector_float),
    VECTOR_TABLES(vector_memory), VECTOR_TABLES(vector_matrix);

warp_function run_lanes; /* calls op->lane */
warp_function run_nothing, run_unsupported, run_special;
warp_function run_call, run_return, run_indexed_branch;
warp_function run_load, run_store, run_atomic;
enum {
    ATOMIC_ADD
}; /* run_atomic's variant for integers */

/* Runs a call of a function that the driver would supply. Faults if it knows none by that name. */
void run_builtin(struct warp *warp, const struct op *op, uint32_t mask, const char *name);

/* The bytes of a lane's parameter or result, in a frame of the function that the slot is of. */
void *slot_data(const struct warp *warp, const struct frame *frame, const struct slot *slot,
                unsigned lane, size_t *size);

struct printout {
    char *data;
    size_t size, capacity;
};

/* printf.c: appends to `out`, and returns how many arguments it used. */
int device_printf(struct warp *warp, const struct op *op, unsigned lane, struct printout *out,
                  uint64_t format, uint64_t arguments);

/* A string in the kernel's memory, cut to fit the buffer. */
const char *device_string(struct warp *warp, const struct op *op, unsigned lane, uint64_t address,
                          char *buffer, size_t size);

static inline uint64_t low_bits(uint64_t value, unsigned bits)
{
    return bits >= 64 ? value : value & ((UINT64_C(1) << bits) - 1);
}

/* The low bits of a value, as a 64-bit one. */
static inline uint64_t extend(uint64_t value, unsigned bits, bool is_signed)
{
    uint64_t sign = (uint64_t)is_signed << ((bits - 1) & 63);
    return (low_bits(value, bits) ^ sign) - sign;
}

static inline bool type_is_signed(enum ptx_type type)
{
    return ptx_types[type].kind == PTX_KIND_SIGNED;
}

/* Every integer of PTX fits, with its sign. */
static inline __int128 integer_of(uint64_t value, unsigned bits, bool is_signed)
{
    value = extend(value, bits, is_signed);
    return is_signed ? (__int128)(int64_t)value : (__int128)value;
}

static inline __int128 saturate_to(__int128 value, unsigned bits, bool is_signed)
{
    __int128 most = ((__int128)1 << (bits - is_signed)) - 1, least = is_signed ? -most - 1 : 0;
    return value < least ? least : value > most ? most : value;
}

/* A comparison's .and, .or or .xor. With none, `other` must be 0. */
static inline uint32_t combine_truths(const struct ptx_form *form, uint32_t outcome, uint32_t other)
{
    if (ptx_has(form, PTX_MOD_AND))
        return outcome & other;
    return ptx_has(form, PTX_MOD_OR) ? outcome | other : outcome ^ other;
}

/* prmt: each nibble of the selector picks a byte of {a, b}, or with its top bit that byte's sign.
 */
ALWAYS_INLINE uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selector)
{
    uint32_t result = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++) {
        uint32_t nibble = selector >> 4 * i;
        uint32_t byte = (nibble & 4 ? b : a) >> (nibble & 3) * 8 & 0xff;
        result |= (nibble & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

/* float.c: a value of any floating-point type, after .ftz if that is asked for. */
double float_value(uint64_t bits, enum ptx_type type, bool ftz);

/* Whether only the warp's own block can see that address. */
static inline bool is_private(const struct warp *warp, enum ptx_space space, uint64_t address)
{
    uint64_t generic = address + window_of(space);
    if (generic - SHARED_WINDOW < WINDOW_SIZE)
        return warp->block->grid->cluster_size == 1;
    return generic - LOCAL_WINDOW < WINDOW_SIZE;
}

/* A block that changes what others see is not stuck. */
static inline void note_write(struct warp *warp, enum ptx_space space, uint64_t address,
                              size_t bytes)
{
    if (is_private(warp, space, address))
        return;
    warp->block->progressed = true;
    warp->block->last_write =
        (struct vgpu_write){(unsigned char *)(address + window_of(space)), (unsigned)bytes};
}
