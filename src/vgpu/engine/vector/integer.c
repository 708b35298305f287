/* The common forms of integer, logical and moving instructions. */
#include "vgpu/engine/vector/vector.h"

/* Those whose low bits depend only on low bits serve 16-bit types too. */
#define BOTH_SIZES(arity, name, expression)                                                        \
    arity(name##_32, u32, u32, expression) arity(name##_64, u64, u64, expression)

/* clang-format off */
BOTH_SIZES(UNARY, move, a)
BOTH_SIZES(UNARY, negate, -a)
BOTH_SIZES(UNARY, not, ~a)
BOTH_SIZES(BINARY, add, a + b)
BOTH_SIZES(BINARY, subtract, a - b)
BOTH_SIZES(BINARY, multiply, a * b)
BOTH_SIZES(BINARY, and, a & b)
BOTH_SIZES(BINARY, or, a | b)
BOTH_SIZES(BINARY, xor, a ^ b)
BOTH_SIZES(TERNARY, multiply_add, a * b + c)

BINARY(multiply_wide_u16, u32, u32, (a & 0xffff) * (b & 0xffff))
BINARY(multiply_wide_s16, u32, u32, (int16_t)a * (int16_t)b)
BINARY(multiply_wide_u32, u64, u32, (u64)a * b)
BINARY(multiply_wide_s32, u64, s32, (s64)a * b)
BINARY(multiply_high_u32, u32, u32, (u64)a * b >> 32)
BINARY(multiply_high_s32, u32, s32, (s64)a * b >> 32)
BINARY(multiply_u24, u32, u32, (a & 0xffffff) * (b & 0xffffff))
BINARY(multiply_s24, u32, u32, (u32)((s32)(a << 8) >> 8) * (u32)((s32)(b << 8) >> 8))
MAP(multiply_add_wide_u32, u64, u32, u32, u64, 1, 2, (u64)a * b + c)
MAP(multiply_add_wide_s32, u64, s32, s32, u64, 1, 2, (u64)((s64)a * b) + c)

UNARY(absolute_s32, u32, u32, (s32)a < 0 ? -a : a)
BINARY(min_u32, u32, u32, a < b ? a : b)
BINARY(min_s32, u32, s32, a < b ? a : b)
BINARY(min_u64, u64, u64, a < b ? a : b)
BINARY(min_s64, u64, s64, a < b ? a : b)
BINARY(max_u32, u32, u32, a > b ? a : b)
BINARY(max_s32, u32, s32, a > b ? a : b)
BINARY(max_u64, u64, u64, a > b ? a : b)
BINARY(max_s64, u64, s64, a > b ? a : b)

BINARY(shift_left_32, u32, u32, b < 32 ? a << (b & 31) : 0)
BINARY(shift_right_u16, u32, u32, b < 32 ? (a & 0xffff) >> (b & 31) : 0)
BINARY(shift_right_s16, u32, u32, (s32)(int16_t)a >> (b < 31 ? b : 31))
BINARY(shift_right_u32, u32, u32, b < 32 ? a >> (b & 31) : 0)
BINARY(shift_right_s32, u32, u32, (s32)a >> (b < 31 ? b : 31))
MAP(shift_left_64, u64, u64, u32, u32, 1, 1, (u64)b < 64 ? a << ((u64)b & 63) : 0)
MAP(shift_right_u64, u64, u64, u32, u32, 1, 1, (u64)b < 64 ? a >> ((u64)b & 63) : 0)
MAP(shift_right_s64, u64, s64, u32, u32, 1, 1, a >> (u64)(b < 63 ? b : 63))
/* clang-format on */

ALWAYS_INLINE u32 funnel_left(u32 low, u32 high, u32 count)
{
    return count < 32 ? high << (count & 31) | low >> 1 >> (~count & 31) : low;
}

ALWAYS_INLINE u32 funnel_right(u32 low, u32 high, u32 count)
{
    return count < 32 ? low >> (count & 31) | high << 1 << (~count & 31) : high;
}

/* A double's quotient of 32-bit integers never rounds up to the next whole number. */
ALWAYS_INLINE u32 quotient(u32 a, u32 b)
{
    return (u32)((double)a / (double)(b + !b));
}

ALWAYS_INLINE u32 signed_quotient(s32 a, s32 b)
{
    u32 size = quotient(a < 0 ? -(u32)a : (u32)a, b < 0 ? -(u32)b : (u32)b);
    return (a ^ b) < 0 ? -size : size;
}

ALWAYS_INLINE u32 bit_length(u32 bits)
{
    return bits ? (u32)(f64_bits(bits) >> 52) - 1022 : 0;
}

/* Bit 4a + 2b + c of the table is the result for those inputs. */
ALWAYS_INLINE u32 look_up(u32 a, u32 b, u32 c, u32 table)
{
    u32 result = 0;
#pragma GCC unroll 8
    for (unsigned row = 0; row < 8; row++)
        result |=
            -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

/* clang-format off */
TERNARY(funnel_left_wrap, u32, u32, funnel_left(a, b, c & 31))
TERNARY(funnel_left_clamp, u32, u32, funnel_left(a, b, c))
TERNARY(funnel_right_wrap, u32, u32, funnel_right(a, b, c & 31))
TERNARY(funnel_right_clamp, u32, u32, funnel_right(a, b, c))
TERNARY(extract_u32, u32, u32, funnel_right(a, 0, b & 0xff) & funnel_left(UINT32_MAX, 0, c & 0xff))
TERNARY(permute, u32, u32, permute_bytes(a, b, c))
TERNARY(logic_table, u32, u32, look_up(a, b, c, SOURCE(u32, 3)[0]))
UNARY(leading_zeros, u32, u32, 32 - bit_length(a))
UNARY(top_bit, u32, u32, bit_length(a) - 1)
UNARY(count_ones_32, u32, u32, count_ones(a))
UNARY(count_ones_64, u32, u64, count_ones((u32)a) + count_ones((u32)(a >> 32)))
BINARY(divide_u32, u32, u32, quotient(a, b) | -(u32)!b)
BINARY(divide_s32, u32, s32, signed_quotient(a, b) | -(u32)!b)
BINARY(remainder_u32, u32, u32, (a - quotient(a, b) * b) | -(u32)!b)
BINARY(remainder_s32, u32, s32, ((u32)a - signed_quotient(a, b) * (u32)b) | -(u32)!b)

UNARY(from_u8, u32, u32, (uint8_t)a)
UNARY(from_s8, u32, u32, (int8_t)a)
UNARY(from_u16, u32, u32, (uint16_t)a)
UNARY(from_s16, u32, u32, (int16_t)a)
UNARY(from_u32, u64, u32, a)
UNARY(from_s32, u64, s32, a)
UNARY(from_64, u32, u64, a)
UNARY(from_s32_in_64, u64, u64, (s32)a)
UNARY(from_u16_to_64, u64, u32, (uint16_t)a)
UNARY(from_64_to_u16, u32, u64, (uint16_t)a)
BINARY(join_16, u32, u32, (a & 0xffff) | b << 16)
BINARY(join_32, u64, u32, a | (u64)b << 32)
UNARY(to_generic, u64, u64, a + window_of(op->form->space))
UNARY(from_generic, u64, u64, a - window_of(op->form->space))

COMPARE(compare_u16, u32, u32, epu32, (uint16_t))
COMPARE(compare_s16, u32, s32, epi32, (int16_t))
COMPARE(compare_u32, u32, u32, epu32, )
COMPARE(compare_s32, u32, s32, epi32, )
COMPARE(compare_u64, u64, u64, epu64, )
COMPARE(compare_s64, u64, s64, epi64, )
/* clang-format on */

#define SPLIT(name, type)                                                                          \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        LANE_ARRAY(u32, low);                                                                      \
        LANE_ARRAY(u32, high);                                                                     \
        EVERY_LANE(i)                                                                              \
        {                                                                                          \
            low[i] = (u32)SOURCE(type, 0)[i];                                                      \
            high[i] = (u32)(SOURCE(type, 0)[i] >> 4 * sizeof(type));                               \
        }                                                                                          \
        commit(warp, op->out[0], mask, low, sizeof(u32));                                          \
        commit(warp, op->out[1], mask, high, sizeof(u32));                                         \
    }
SPLIT(split_32, u32)
SPLIT(split_64, u64)

#define SELECT(name, type)                                                                         \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        LANE_ARRAY(type, results);                                                                 \
        blend(results, read_predicate(warp, op->in[2]), SOURCE(type, 0), SOURCE(type, 1),          \
              sizeof(type));                                                                       \
        commit(warp, op->out[0], mask, results, sizeof(type));                                     \
    }
SELECT(select_32, u32)
SELECT(select_64, u64)

#define ON_PREDICATES(name, expression)                                                            \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        u32 a = read_predicate(warp, op->in[0]);                                                   \
        u32 b = read_predicate(warp, op->in[op->in_count - 1]);                                    \
        (void)b;                                                                                   \
        write_predicate(warp, op->out[0], mask, expression);                                       \
    }
/* clang-format off */
ON_PREDICATES(move_predicate, a)
ON_PREDICATES(not_predicate, ~a)
ON_PREDICATES(and_predicates, a & b)
ON_PREDICATES(or_predicates, a | b)
ON_PREDICATES(xor_predicates, a ^ b)
/* clang-format on */

static void ballot(struct warp *warp, const struct op *op, uint32_t mask)
{
    u32 votes = read_predicate(warp, op->in[0]) & mask;
    LANE_ARRAY(u32, results);
    EVERY_LANE(i)
    results[i] = votes & SOURCE(u32, 1)[i];
    commit(warp, op->out[0], mask, results, sizeof(u32));
}

enum shuffle {
    UP,
    DOWN,
    BUTTERFLY,
    INDEX
};

static void shuffle(struct warp *warp, const struct op *op, uint32_t mask)
{
    const u32 *values = SOURCE(u32, 0);
    const s32 *steps = SOURCE(s32, 1), *controls = SOURCE(s32, 2);
    enum shuffle mode = op->variant;
    LANE_ARRAY(u32, from);
    LANE_ARRAY(u32, in_range);
    LANE_ARRAY(u32, results);
    for (s32 i = 0; i < LANES; i++) {
        s32 step = steps[i] & 31, segment = controls[i] >> 8 & 31, first = i & segment;
        s32 bound = first | (controls[i] & 31 & ~segment);
        s32 source = mode == UP          ? i - step
                     : mode == DOWN      ? i + step
                     : mode == BUTTERFLY ? i ^ step
                                         : first | (step & ~segment);
        bool valid = mode == UP ? source >= bound : source <= bound;
        from[i] = (u32)(valid ? source : i);
        in_range[i] = -(u32)valid;
    }
#ifdef __AVX512F__
    const __m512i *halves = (const __m512i *)values;
    for (unsigned i = 0; i < 2; i++)
        ((__m512i *)results)[i] =
            _mm512_permutex2var_epi32(halves[0], ((__m512i *)from)[i], halves[1]);
#else
    EVERY_LANE(i)
    results[i] = values[from[i]];
#endif
    commit(warp, op->out[0], mask, results, sizeof(u32));
    if (op->out_count > 1)
        write_predicate(warp, op->out[1], mask, mask_of(in_range));
}

#define SIZES(name, words, narrow, wide, function)                                                 \
    WARP(name, words ANY_INTEGER_32, narrow, function##_32),                                       \
        WARP(name, words "b64|" INT64, wide, function##_64)
#define ANY_INTEGER_32 "b16|b32|" INT16 "|" INT32
#define SHUFFLE(word, mode)                                                                        \
    WARP(SHFL, "sync b32 " word, "ip?=iiii", shuffle, .variant = mode, .flow = FLOW_MEMBERS)

VECTOR_TABLE(vector_integer) = {
    WARP(MOV, ANY16 "|" ANY32, "i=i", move_32),
    WARP(MOV, ANY64, "l=l", move_64),
    WARP(MOV, "pred", "p=p", move_predicate),
    WARP(MOV, "b32", "i=ii", join_16),
    WARP(MOV, "b64", "l=ii", join_32),
    WARP(MOV, "b32", "ii=i", split_32),
    WARP(MOV, "b64", "ii=l", split_64),
    WARP(SELP, ANY16 "|" ANY32, "i=iip", select_32),
    WARP(SELP, ANY64, "l=llp", select_64),
    SIZES(ADD, "", "i=ii", "l=ll", add),
    SIZES(SUB, "", "i=ii", "l=ll", subtract),
    SIZES(MUL, "lo ", "i=ii", "l=ll", multiply),
    SIZES(MAD, "lo ", "i=iii", "l=lll", multiply_add),
    SIZES(NEG, "", "i=i", "l=l", negate),
    SIZES(NOT, "", "i=i", "l=l", not ),
    SIZES(AND, "", "i=ii", "l=ll", and),
    SIZES(OR, "", "i=ii", "l=ll", or),
    SIZES(XOR, "", "i=ii", "l=ll", xor),
    SIZES(SHL, "", "i=ii", "l=li", shift_left),
    SIZES(POPC, "", "i=i", "i=l", count_ones),
    WARP(NOT, "pred", "p=p", not_predicate),
    WARP(AND, "pred", "p=pp", and_predicates),
    WARP(OR, "pred", "p=pp", or_predicates),
    WARP(XOR, "pred", "p=pp", xor_predicates),
    WARP(MUL, "wide u16", "i=ii", multiply_wide_u16),
    WARP(MUL, "wide s16", "i=ii", multiply_wide_s16),
    WARP(MUL, "wide u32", "l=ii", multiply_wide_u32),
    WARP(MUL, "wide s32", "l=ii", multiply_wide_s32),
    WARP(MUL, "hi u32", "i=ii", multiply_high_u32),
    WARP(MUL, "hi s32", "i=ii", multiply_high_s32),
    WARP(MUL24, "lo u32", "i=ii", multiply_u24),
    WARP(MUL24, "lo s32", "i=ii", multiply_s24),
    WARP(MAD, "wide u32", "l=iil", multiply_add_wide_u32),
    WARP(MAD, "wide s32", "l=iil", multiply_add_wide_s32),
    WARP(DIV, "u32", "i=ii", divide_u32),
    WARP(DIV, "s32", "i=ii", divide_s32),
    WARP(REM, "u32", "i=ii", remainder_u32),
    WARP(REM, "s32", "i=ii", remainder_s32),
    WARP(ABS, "s32", "i=i", absolute_s32),
    WARP(MIN, "u32", "i=ii", min_u32),
    WARP(MIN, "s32", "i=ii", min_s32),
    WARP(MIN, "u64", "l=ll", min_u64),
    WARP(MIN, "s64", "l=ll", min_s64),
    WARP(MAX, "u32", "i=ii", max_u32),
    WARP(MAX, "s32", "i=ii", max_s32),
    WARP(MAX, "u64", "l=ll", max_u64),
    WARP(MAX, "s64", "l=ll", max_s64),
    WARP(SHR, "b16|u16", "i=ii", shift_right_u16),
    WARP(SHR, "s16", "i=ii", shift_right_s16),
    WARP(SHR, "b32|u32", "i=ii", shift_right_u32),
    WARP(SHR, "s32", "i=ii", shift_right_s32),
    WARP(SHR, "b64|u64", "l=li", shift_right_u64),
    WARP(SHR, "s64", "l=li", shift_right_s64),
    WARP(SHF, "l wrap b32", "i=iii", funnel_left_wrap),
    WARP(SHF, "l clamp b32", "i=iii", funnel_left_clamp),
    WARP(SHF, "r wrap b32", "i=iii", funnel_right_wrap),
    WARP(SHF, "r clamp b32", "i=iii", funnel_right_clamp),
    WARP(BFE, "u32", "i=iii", extract_u32),
    WARP(CLZ, "b32", "i=i", leading_zeros),
    WARP(BFIND, "u32", "i=i", top_bit),
    WARP(PRMT, "b32", "i=iii", permute),
    WARP(LOP3, "b32", "i=iiii", logic_table),
    WARP(CVT, INT32 " " INT32, "i=i", move_32),
    WARP(CVT, INT64 " " INT64, "l=l", move_64),
    WARP(CVT, INT32 "|" INT16 " u8", "i=i", from_u8),
    WARP(CVT, INT32 "|s16 s8", "i=i", from_s8),
    WARP(CVT, INT32 " u16", "i=i", from_u16),
    WARP(CVT, INT32 " s16", "i=i", from_s16),
    WARP(CVT, "u16 " INT32, "i=i", from_u16),
    WARP(CVT, "s16 " INT32, "i=i", from_s16),
    WARP(CVT, INT64 " u32", "l=i", from_u32),
    WARP(CVT, INT64 " s32", "l=i", from_s32),
    WARP(CVT, INT32 " " INT64, "i=l", from_64),
    WARP(CVT, INT64 " s32", "l=l", from_s32_in_64),
    WARP(CVT, INT64 " u16", "l=i", from_u16_to_64),
    WARP(CVT, "u16 " INT64, "i=l", from_64_to_u16),
    WARP(CVTA, "?to global|const u64", "l=l", move_64),
    WARP(CVTA, SPACES " u64", "l=l", to_generic),
    WARP(CVTA, "to " SPACES " u64", "l=l", from_generic),
    WARP(SETP, COMPARISONS " ?and|or|xor b16|u16", "p=iip?", compare_u16),
    WARP(SETP, COMPARISONS " ?and|or|xor s16", "p=iip?", compare_s16),
    WARP(SETP, COMPARISONS " ?and|or|xor b32|u32", "p=iip?", compare_u32),
    WARP(SETP, COMPARISONS " ?and|or|xor s32", "p=iip?", compare_s32),
    WARP(SETP, COMPARISONS " ?and|or|xor b64|u64", "p=llp?", compare_u64),
    WARP(SETP, COMPARISONS " ?and|or|xor s64", "p=llp?", compare_s64),
    WARP(VOTE, "sync ballot b32", "i=pi", ballot, .flow = FLOW_MEMBERS),
    SHUFFLE("up", UP),
    SHUFFLE("down", DOWN),
    SHUFFLE("bfly", BUTTERFLY),
    SHUFFLE("idx", INDEX),
    {0},
};
