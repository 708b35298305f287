/* Floating-point arithmetic that rounds, in all its forms, and the common forms of the rest. */
#include "vgpu/engine/vector/vector.h"

ALWAYS_INLINE u32 f32_result(float value)
{
    return value != value ? F32_NAN : f32_bits(value);
}

ALWAYS_INLINE float flushed(const struct op *op, float value)
{
    u32 bits = f32_bits(value), smallest = (u32)op->ftz << FORMAT_F32.fraction_bits;
    return f32_of((bits & ~F32_SIGN) < smallest ? bits & F32_SIGN : bits);
}

ALWAYS_INLINE u32 finished(const struct op *op, float value)
{
    value = flushed(op, value);
    float clamped = value > 0 ? (value < 1 ? value : 1) : 0;
    u32 saturates = -(u32)op->saturate;
    return (f32_bits(clamped) & saturates) | (f32_result(value) & ~saturates);
}

/* Defines `name`, which runs `inner` in the op's rounding mode. Host and card agree on which
 * results .ftz flushes: those that are subnormal once rounded to full precision. */
#define ROUNDED(name, inner)                                                                       \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        unsigned mode = op->rounding | (op->ftz ? _MM_FLUSH_ZERO_ON : 0);                          \
        unsigned before = set_rounding(mode);                                                      \
        inner(warp, op, mask);                                                                     \
        restore_rounding(mode, before);                                                            \
    }

/* Defines name_f32 for the plain form, name_f32_any for all forms, and name_f64. The last three
 * arguments are the operands in the order in which an f64 NaN wins. */
#define ARITHMETIC(arity, name, f32_function, f64_function, ...)                                   \
    arity(name##_f32, u32, float, f32_result(f32_function(a, b, c)))                               \
        arity(name##_f32_modified, u32, float,                                                     \
              finished(op, f32_function(flushed(op, a), flushed(op, b), flushed(op, c))))          \
            arity(name##_f64_now, u64, double, f64_result(f64_function(a, b, c), __VA_ARGS__))     \
                ROUNDED(name##_f32_any, name##_f32_modified) ROUNDED(name##_f64, name##_f64_now)

#define SUM(a, b, c) ((a) + (b))
#define DIFFERENCE(a, b, c) ((a) - (b))
#define PRODUCT(a, b, c) ((a) * (b))
#define QUOTIENT(a, b, c) ((a) / (b))
#define RECIPROCAL(a, b, c) (1 / (a))
#define ROOT_F32(a, b, c) sqrtf(a)
#define ROOT_F64(a, b, c) sqrt(a)

ALWAYS_INLINE u32 extreme(float a, float b, bool largest)
{
    u32 tie = largest ? f32_bits(a) & f32_bits(b) : f32_bits(a) | f32_bits(b); /* -0 < +0 */
    float chosen = ((largest ? a > b : a < b) | (b != b)) ? a : b;
    return a == b ? tie : f32_result(chosen);
}

ALWAYS_INLINE u32 to_s32(float whole)
{
    float low = whole > -0x1p31F ? whole : -0x1p31F;
    int32_t value = (int32_t)(low < 0x1p31F ? low : 0);
    return whole >= 0x1p31F ? INT32_MAX : whole != whole ? 0 : (u32)value;
}

ALWAYS_INLINE u32 to_u32(float whole)
{
    float low = whole > 0 ? whole : 0;
    u32 value = (u32)(low < 0x1p32F ? low : 0);
    return whole >= 0x1p32F ? UINT32_MAX : value;
}

ALWAYS_INLINE u32 f64_to_s32(double whole)
{
    return (u32)(s32)(whole > INT32_MIN ? (whole < INT32_MAX ? whole : INT32_MAX) : INT32_MIN);
}

/* div.approx multiplies by a reciprocal that flushes. */
ALWAYS_INLINE float rough_quotient(float a, float b)
{
    return a / (fabsf(b) > 0x1p126F ? copysignf(INFINITY, b) : b);
}

/* 2^x within an ulp: a polynomial for the fraction, scaled in two steps to reach subnormals. */
ALWAYS_INLINE float power_of_two(float x)
{
    const float whole_numbers = 0x1.8p23F;
    float bounded = x < -160 ? -160 : x > 130 ? 130 : x, shifted = bounded + whole_numbers;
    u32 whole = f32_bits(shifted) - f32_bits(whole_numbers), half = (u32)((int32_t)whole >> 1);
    float t = bounded - (shifted - whole_numbers), sum = 1.5252734e-5F;
    sum = sum * t + 1.5403530e-4F;
    sum = sum * t + 1.3333558e-3F;
    sum = sum * t + 9.6181291e-3F;
    sum = sum * t + 5.5504109e-2F;
    sum = sum * t + 2.4022651e-1F;
    sum = sum * t + 6.9314718e-1F;
    return (sum * t + 1) * f32_of((half + 127) << 23) * f32_of((whole - half + 127) << 23);
}

/* clang-format off */
ARITHMETIC(BINARY, add, SUM, SUM, b, a, 0)
ARITHMETIC(BINARY, subtract, DIFFERENCE, DIFFERENCE, b, a, 0)
ARITHMETIC(BINARY, multiply, PRODUCT, PRODUCT, b, a, 0)
ARITHMETIC(BINARY, divide, QUOTIENT, QUOTIENT, a, b, 0)
ARITHMETIC(TERNARY, fused, fmaf, fma, b, c, a)
ARITHMETIC(UNARY, reciprocal, RECIPROCAL, RECIPROCAL, a, 0, 0)
ARITHMETIC(UNARY, root, ROOT_F32, ROOT_F64, a, 0, 0)

BINARY(divide_roughly, u32, float, finished(op, rough_quotient(flushed(op, a), flushed(op, b))))
UNARY(reciprocal_root, u32, float, finished(op, 1 / sqrtf(flushed(op, a))))
UNARY(exponential, u32, float, finished(op, power_of_two(a)))
UNARY(negate_f32, u32, float, f32_result(-flushed(op, a)))
UNARY(absolute_f32, u32, float, f32_result(fabsf(flushed(op, a))))
UNARY(negate_f64, u64, double, f64_result(-a, a, 0, 0))
UNARY(absolute_f64, u64, double, f64_result(fabs(a), a, 0, 0))
BINARY(min_f32, u32, float, extreme(flushed(op, a), flushed(op, b), false))
BINARY(max_f32, u32, float, extreme(flushed(op, a), flushed(op, b), true))

UNARY(s16_to_f32, float, u32, (int16_t)a)
UNARY(u16_to_f32, float, u32, (uint16_t)a)
UNARY(s32_to_f32, float, int32_t, a)
UNARY(u32_to_f32, float, u32, a)
UNARY(s32_to_f64, double, int32_t, a)
UNARY(u32_to_f64, double, u32, a)
UNARY(f32_to_f64, double, float, a)
UNARY(f64_to_f32, float, double, a)
UNARY(clamp_f32, u32, float, finished(op, a))
UNARY(truncate_to_s32, u32, float, to_s32(a))
UNARY(truncate_to_u32, u32, float, to_u32(a))
UNARY(round_to_s32_now, u32, float, to_s32(rintf(flushed(op, a))))
UNARY(round_f32_now, u32, float, finished(op, rintf(flushed(op, a))))
UNARY(round_f64_now, u64, double, f64_result(rint(a), a, 0, 0))
UNARY(round_f64_to_s32_now, u32, double, f64_to_s32(rint(a)))
ROUNDED(round_f64, round_f64_now)
ROUNDED(round_f64_to_s32, round_f64_to_s32_now)
ROUNDED(round_to_s32, round_to_s32_now)
ROUNDED(round_f32, round_f32_now)
UNARY(f16_to_f32, u32, u32, f32_result((float)widen(a, FORMAT_F16)))
UNARY(bf16_to_f32, u32, u32, a << 16)
UNARY(f32_to_f16, u32, float, narrow(a, FORMAT_F16))
UNARY(f32_to_bf16, u32, float, narrow(a, FORMAT_BF16))

#define FLUSHED(value) flushed(op, value)
COMPARE(compare_f32, float, float, ps, FLUSHED)
COMPARE(compare_f64, double, double, pd, )
/* clang-format on */

/* Every operation on halves is a * b + c, whose product a double holds exactly. */
static void half_arithmetic(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct format format = format_of(op->form->types[0]);
    enum ptx_opcode opcode = op->form->opcode;
    bool ftz = op->ftz, adds = opcode == PTX_OP_ADD || opcode == PTX_OP_SUB;
    double sign = opcode == PTX_OP_SUB ? -1 : 1;
    double tiny = ftz ? 0x1p-14 - 0x1p-26 : 0; /* rounds to less than f16's least normal */
    LANE_ARRAY(u32, results) = {0};
    for (unsigned shift = 0; shift < op->bits; shift += format.bits) {
        _Alignas(64) double in[3][LANES];
        LANE_ARRAY(u64, bits);
        EVERY_LANE(i)
        {
            in[1][i] = 1;
            in[2][i] = -0.0;
        }
        for (unsigned k = 0; k < op->in_count; k++) {
            const u32 *source = SOURCE(u32, k);
            double *values = in[k + (adds && k)];
            EVERY_LANE(i)
            values[i] = widen(flush(source[i] >> shift, format, ftz), format);
        }
        EVERY_LANE(i)
        {
            double exact = add_to_odd(in[0][i] * in[1][i], sign * in[2][i]);
            bits[i] = narrow(fabs(exact) < tiny ? exact * 0 : exact, format);
        }
        for (unsigned i = 0; op->saturate && i < LANES; i++)
            bits[i] = clamp_to_unit(bits[i], format);
        for (unsigned i = 0; ptx_has(op->form, PTX_MOD_RELU) && i < LANES; i++)
            bits[i] = clamp_negative(bits[i], format);
        EVERY_LANE(i)
        results[i] |= (u32)bits[i] << shift;
    }
    commit(warp, op->out[0], mask, results, sizeof(u32));
}

#define ALL_FORMS(name, extra, narrow, wide, function)                                             \
    WARP(name, "?rn" extra " f32", narrow, function##_f32),                                        \
        WARP(name, "?" ROUNDING extra " ?ftz ?sat f32", narrow, function##_f32_any),               \
        WARP(name, "?" ROUNDING " f64", wide, function##_f64)

VECTOR_TABLE(vector_float) = {
    ALL_FORMS(ADD, "", "i=ii", "l=ll", add),
    ALL_FORMS(SUB, "", "i=ii", "l=ll", subtract),
    ALL_FORMS(MUL, "", "i=ii", "l=ll", multiply),
    ALL_FORMS(FMA, "", "i=iii", "l=lll", fused),
    ALL_FORMS(MAD, "", "i=iii", "l=lll", fused),
    ALL_FORMS(DIV, "|full", "i=ii", "l=ll", divide),
    ALL_FORMS(RCP, "|approx", "i=i", "l=l", reciprocal),
    ALL_FORMS(SQRT, "|approx", "i=i", "l=l", root),
    WARP(ADD, "?rn ?ftz ?sat " HALVES, "i=ii", half_arithmetic),
    WARP(SUB, "?rn ?ftz ?sat " HALVES, "i=ii", half_arithmetic),
    WARP(MUL, "?rn ?ftz ?sat " HALVES, "i=ii", half_arithmetic),
    WARP(FMA, "rn ?ftz ?sat|relu " HALVES, "i=iii", half_arithmetic),
    WARP(DIV, "approx ?ftz f32", "i=ii", divide_roughly),
    WARP(RSQRT, "approx ?ftz f32", "i=i", reciprocal_root),
    WARP(EX2, "approx ?ftz f32", "i=i", exponential),
    WARP(NEG, "?ftz f32", "i=i", negate_f32),
    WARP(ABS, "?ftz f32", "i=i", absolute_f32),
    WARP(NEG, "f64", "l=l", negate_f64),
    WARP(ABS, "f64", "l=l", absolute_f64),
    WARP(MIN, "?ftz f32", "i=ii", min_f32),
    WARP(MAX, "?ftz f32", "i=ii", max_f32),
    WARP(SETP, COMPARISONS " ?and|or|xor ?ftz f32", "p=iip?", compare_f32),
    WARP(SETP, COMPARISONS " ?and|or|xor f64", "p=llp?", compare_f64),
    WARP(CVT, "rni|rzi|rmi|rpi f64 f64", "l=l", round_f64),
    WARP(CVT, "rni|rzi|rmi|rpi s32 f64", "i=l", round_f64_to_s32),
    WARP(CVT, "rn f32 s16", "i=i", s16_to_f32),
    WARP(CVT, "rn f32 u16", "i=i", u16_to_f32),
    WARP(CVT, "rn f32 s32", "i=i", s32_to_f32),
    WARP(CVT, "rn f32 u32", "i=i", u32_to_f32),
    WARP(CVT, "rn f64 s32", "l=i", s32_to_f64),
    WARP(CVT, "rn f64 u32", "l=i", u32_to_f64),
    WARP(CVT, "f64 f32", "l=i", f32_to_f64),
    WARP(CVT, "rn f32 f64", "i=l", f64_to_f32),
    WARP(CVT, "sat ?ftz f32 f32", "i=i", clamp_f32),
    WARP(CVT, "rzi ?ftz s32 f32", "i=i", truncate_to_s32),
    WARP(CVT, "rzi ?ftz u32 f32", "i=i", truncate_to_u32),
    WARP(CVT, "rni|rmi|rpi ?ftz s32 f32", "i=i", round_to_s32),
    WARP(CVT, "rni|rzi|rmi|rpi ?ftz ?sat f32 f32", "i=i", round_f32),
    WARP(CVT, "f32 f16", "i=i", f16_to_f32),
    WARP(CVT, "f32 bf16", "i=i", bf16_to_f32),
    WARP(CVT, "rn f16 f32", "i=i", f32_to_f16),
    WARP(CVT, "rn bf16 f32", "i=i", f32_to_bf16),
    {0},
};
