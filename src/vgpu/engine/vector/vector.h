/* Ops as loops over all 32 lanes, which the compiler turns into the host's vectors. This folder is
 * compiled once for each kind of host, named by VECTOR_LEVEL. Lanes that are not active compute on
 * whatever their registers hold, so nothing here may trap; their results are dropped. */
#pragma once

#include <immintrin.h>

#include "vgpu/engine/ops/ops.h"

typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#define PASTE(a, b) a##_##b
#define WITH_LEVEL(name, level) PASTE(name, level)
#define VECTOR_TABLE(name) const struct instruction WITH_LEVEL(name, VECTOR_LEVEL)[]

#define EVERY_LANE(i) for (unsigned i = 0; i < LANES; i++)
#define LANE_ARRAY(type, name) _Alignas(64) type name[LANES]

#define EIGHT_BITS(from)                                                                           \
    1U << (from), 2U << (from), 4U << (from), 8U << (from), 16U << (from), 32U << (from),          \
        64U << (from), 128U << (from)
static const LANE_ARRAY(uint32_t, lane_bit) = {EIGHT_BITS(0), EIGHT_BITS(8), EIGHT_BITS(16),
                                               EIGHT_BITS(24)};

/* Each lane of `to` gets `a` where the mask is set, and `b` elsewhere. */
ALWAYS_INLINE void blend(void *to, uint32_t mask, const void *a, const void *b, size_t size)
{
#ifdef __AVX512F__
    __m512i *out = to;
    const __m512i *x = a, *y = b;
    for (unsigned i = 0; i < size / 2; i++)
        out[i] = size == 4 ? _mm512_mask_blend_epi32((__mmask16)(mask >> 16 * i), y[i], x[i])
                           : _mm512_mask_blend_epi64((__mmask8)(mask >> 8 * i), y[i], x[i]);
#else
#define BLEND(type)                                                                                \
    _Pragma("GCC ivdep") EVERY_LANE(i)                                                             \
    {                                                                                              \
        type chosen = -(type)((mask & lane_bit[i]) != 0);                                          \
        ((type *)to)[i] = (((const type *)a)[i] & chosen) | (((const type *)b)[i] & ~chosen);      \
    }
    if (size == 4) {
        BLEND(uint32_t)
    } else {
        BLEND(uint64_t)
    }
#endif
}

/* Writes the active lanes of a register, whose lanes have `size` bytes. */
ALWAYS_INLINE void commit(struct warp *warp, struct operand out, uint32_t mask, const void *values,
                          size_t size)
{
    void *to = __builtin_assume_aligned(operand_data(warp, out), 64);
    if (__builtin_expect(mask == ALL_LANES, 1))
        blend(to, ALL_LANES, values, values, size);
    else
        blend(to, mask, values, to, size);
}

/* A bit for each lane whose value has its top bit set. */
ALWAYS_INLINE uint32_t mask_of(const uint32_t *values)
{
    uint32_t mask = 0;
#if defined(__AVX512F__)
    for (unsigned i = 0; i < LANES; i += 16)
        mask |= (uint32_t)_mm512_movepi32_mask(_mm512_load_si512(values + i)) << i;
#elif defined(__AVX2__)
    for (unsigned i = 0; i < LANES; i += 8)
        mask |= (uint32_t)_mm256_movemask_ps(_mm256_load_ps((const float *)values + i)) << i;
#else
    for (unsigned i = 0; i < LANES; i += 4)
        mask |= (uint32_t)_mm_movemask_ps(_mm_load_ps((const float *)values + i)) << i;
#endif
    return mask;
}

#define SOURCE(type, index)                                                                        \
    ((const type *)__builtin_assume_aligned(operand_data(warp, op->in[index]), 64))

/* Defines an op from an expression of `op` and the sources a, b and c. The last may be repeated to
 * fill the three. */
#define MAP(name, result_type, a_type, b_type, c_type, b_index, c_index, expression)               \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        const a_type *all_a = SOURCE(a_type, 0);                                                   \
        const b_type *all_b = SOURCE(b_type, b_index);                                             \
        const c_type *all_c = SOURCE(c_type, c_index);                                             \
        LANE_ARRAY(result_type, results);                                                          \
        EVERY_LANE(i)                                                                              \
        {                                                                                          \
            a_type a = all_a[i];                                                                   \
            b_type b = all_b[i];                                                                   \
            c_type c = all_c[i];                                                                   \
            (void)b, (void)c;                                                                      \
            results[i] = (result_type)(expression);                                                \
        }                                                                                          \
        commit(warp, op->out[0], mask, results, sizeof(result_type));                              \
    }
#define UNARY(name, result, type, expression) MAP(name, result, type, type, type, 0, 0, expression)
#define BINARY(name, result, type, expression) MAP(name, result, type, type, type, 1, 1, expression)
#define TERNARY(name, result, type, expression)                                                    \
    MAP(name, result, type, type, type, 1, 2, expression)

/* A bit for each lane i in which the condition holds. */
#define LANES_WHERE(condition)                                                                     \
    __extension__({                                                                                \
        LANE_ARRAY(uint32_t, holds);                                                               \
        EVERY_LANE(i)                                                                              \
        holds[i] = -(uint32_t)(condition);                                                         \
        mask_of(holds);                                                                            \
    })

/* The lanes in which a < b, and a == b. `kind` is the arrays' suffix in AVX-512's intrinsics. */
#ifdef __AVX512F__
#define COMPARE_ARRAYS(function, a, b)                                                             \
    __extension__({                                                                                \
        typedef __typeof__((a)[0]) element;                                                        \
        typedef __typeof__(_Generic((element)0, float                                              \
                                    : (__m512){0}, double                                          \
                                    : (__m512d){0}, default                                        \
                                    : (__m512i){0})) vector;                                       \
        uint32_t found = 0;                                                                        \
        for (unsigned i = 0; i < sizeof(a) / 64; i++)                                              \
            found |= (uint32_t)function(((vector *)(a))[i], ((vector *)(b))[i])                    \
                     << i * (64 / sizeof(element));                                                \
        found;                                                                                     \
    })
#define LANES_LESS(kind, a, b) COMPARE_ARRAYS(_mm512_cmplt_##kind##_mask, a, b)
#define LANES_EQUAL(kind, a, b) COMPARE_ARRAYS(_mm512_cmpeq_##kind##_mask, a, b)
#else
#define LANES_LESS(kind, a, b) LANES_WHERE((a)[i] < (b)[i])
#define LANES_EQUAL(kind, a, b) LANES_WHERE((a)[i] == (b)[i])
#endif

/* setp's .and, .or and .xor, with its third source if it has one. */
ALWAYS_INLINE uint32_t join_predicate(const struct warp *warp, const struct op *op, uint32_t lanes)
{
    return op->in_count < 3 ? lanes
                            : combine_truths(op->form, lanes, read_predicate(warp, op->in[2]));
}

/* Defines setp for values that are read as `stored` and compared as `type`. A relation that holds
 * for unordered values is the opposite of one that does not. */
#define COMPARE(name, stored, type, kind, prepare)                                                 \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        LANE_ARRAY(type, a);                                                                       \
        LANE_ARRAY(type, b);                                                                       \
        EVERY_LANE(i)                                                                              \
        {                                                                                          \
            a[i] = (type)prepare(SOURCE(stored, 0)[i]);                                            \
            b[i] = (type)prepare(SOURCE(stored, 1)[i]);                                            \
        }                                                                                          \
        uint32_t opposite = -(uint32_t) !!(op->relation & RELATION_UNORDERED), lanes = 0;          \
        if ((op->relation ^ opposite) & RELATION_LESS)                                             \
            lanes |= LANES_LESS(kind, a, b);                                                       \
        if ((op->relation ^ opposite) & RELATION_EQUAL)                                            \
            lanes |= LANES_EQUAL(kind, a, b);                                                      \
        if ((op->relation ^ opposite) & RELATION_GREATER)                                          \
            lanes |= LANES_LESS(kind, b, a);                                                       \
        write_predicate(warp, op->out[0], mask, join_predicate(warp, op, lanes ^ opposite));       \
    }
