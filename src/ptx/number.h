/* Floating-point formats. A double holds every narrower value exactly, so arithmetic widens to it
 * and rounds once on the way back. Nothing here branches on a value, so loops over it vectorise. */
#pragma once

#include <math.h>
#include <string.h>
#include <xmmintrin.h>

#include "ptx/isa.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define F32_SIGN UINT32_C(0x80000000)
#define F32_NAN UINT32_C(0x7fffffff) /* the only one that the GPU's arithmetic gives */
#define F64_SIGN (UINT64_C(1) << 63)
#define F64_INFINITY UINT64_C(0x7ff0000000000000)
#define F64_QUIET (UINT64_C(1) << 51)

struct format {
    unsigned bits, fraction_bits;
    uint64_t largest; /* finite magnitude */
};

#define FORMAT_F16 ((struct format){16, 10, 0x7bff})
#define FORMAT_BF16 ((struct format){16, 7, 0x7f7f})
#define FORMAT_TF32 ((struct format){19, 10, 0x3fbff})
#define FORMAT_F32 ((struct format){32, 23, 0x7f7fffff})
#define FORMAT_F64 ((struct format){64, 52, F64_INFINITY - 1})

/* Of one element, if the type is a pair. */
static inline struct format format_of(enum ptx_type type)
{
    switch (type) {
    case PTX_F16:
    case PTX_F16X2:
        return FORMAT_F16;
    case PTX_BF16:
    case PTX_BF16X2:
        return FORMAT_BF16;
    case PTX_E4M3:
    case PTX_E4M3X2:
        return (struct format){8, 3, 0x7e};
    case PTX_E5M2:
    case PTX_E5M2X2:
        return (struct format){8, 2, 0x7b};
    case PTX_TF32:
        return FORMAT_TF32;
    case PTX_F64:
        return FORMAT_F64;
    default:
        return FORMAT_F32;
    }
}

#define REINTERPRET(name, to, from)                                                                \
    ALWAYS_INLINE to name(from value)                                                              \
    {                                                                                              \
        to result;                                                                                 \
        memcpy(&result, &value, sizeof result);                                                    \
        return result;                                                                             \
    }
REINTERPRET(f32_of, float, uint32_t)
REINTERPRET(f64_of, double, uint64_t)
REINTERPRET(f32_bits, uint32_t, float)
REINTERPRET(f64_bits, uint64_t, double)

ALWAYS_INLINE uint64_t sign_bit(struct format format)
{
    return UINT64_C(1) << (format.bits - 1);
}

ALWAYS_INLINE uint64_t magnitude_of(uint64_t bits, struct format format)
{
    return bits & (sign_bit(format) - 1);
}

ALWAYS_INLINE uint64_t bias_of(struct format format)
{
    return (sign_bit(format) >> (format.fraction_bits + 1)) - 1;
}

ALWAYS_INLINE bool is_nan(uint64_t bits, struct format format)
{
    return magnitude_of(bits, format) > format.largest + 1;
}

ALWAYS_INLINE uint64_t canonical_nan(struct format format)
{
    return sign_bit(format) - 1;
}

/* .ftz */
ALWAYS_INLINE uint64_t flush(uint64_t bits, struct format format, bool enabled)
{
    uint64_t smallest = (uint64_t)enabled << format.fraction_bits;
    return magnitude_of(bits, format) < smallest ? bits & sign_bit(format) : bits;
}

/* .sat: to [0, 1], and NaN to 0. */
ALWAYS_INLINE uint64_t clamp_to_unit(uint64_t bits, struct format format)
{
    uint64_t one = bias_of(format) << format.fraction_bits;
    return bits > format.largest + 1 ? 0 : bits > one ? one : bits;
}

/* .relu */
ALWAYS_INLINE uint64_t clamp_negative(uint64_t bits, struct format format)
{
    return bits & sign_bit(format) ? 0 : bits;
}

/* From a format narrower than f64. A NaN keeps its payload. */
ALWAYS_INLINE double widen(uint64_t bits, struct format format)
{
    uint64_t magnitude = magnitude_of(bits, format);
    uint64_t moved = magnitude << (52 - format.fraction_bits);
    uint64_t rebias = (1023 - bias_of(format)) << 52, least = rebias + (UINT64_C(1) << 52);
    uint64_t subnormal = f64_bits(f64_of(least + moved) - f64_of(least)) & ~F64_SIGN;
    uint64_t wide = magnitude >> format.fraction_bits ? moved + rebias : subnormal;
    wide = magnitude > format.largest ? moved | F64_INFINITY : wide;
    return f64_of(wide | (bits & sign_bit(format)) << (64 - format.bits));
}

/* To a format narrower than f64, in the host's rounding mode: adding a power of two whose last
 * place is the result's leaves the rounded significand in the low bits. */
ALWAYS_INLINE uint64_t narrow(double value, struct format format)
{
    int64_t sign = (int64_t)(f64_bits(value) & F64_SIGN), size = (int64_t)f64_bits(value) ^ sign;
    int64_t least = 1024 - (int64_t)bias_of(format);
    int64_t overflow = (least + (int64_t)(format.largest >> format.fraction_bits)) << 52;
    int64_t finite = size < overflow ? size : overflow - 1;
    int64_t exponent = finite >> 52 > least ? finite >> 52 : least;
    uint64_t offset = (uint64_t)(sign | (exponent + 52 - format.fraction_bits) << 52);
    uint64_t significand = f64_bits(f64_of((uint64_t)(sign | finite)) + f64_of(offset)) - offset;
    uint64_t magnitude = ((uint64_t)(exponent - least) << format.fraction_bits) + significand;
    magnitude = size == (int64_t)F64_INFINITY ? format.largest + 1 : magnitude;
    uint64_t bits = magnitude | (uint64_t)sign >> (64 - format.bits);
    return size > (int64_t)F64_INFINITY ? canonical_nan(format) : bits;
}

/* a + b rounded to odd, which a second rounding cannot spoil. The host must round to nearest. */
ALWAYS_INLINE double add_to_odd(double a, double b)
{
    double sum = a + b, b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
    uint64_t bits = f64_bits(sum);
    uint64_t odd = (bits - ((bits ^ f64_bits(error)) >> 63)) | 1;
    return f64_of(fabs(error) > 0 ? odd : bits);
}

/* The GPU's f64 arithmetic passes on a NaN operand, made quiet; the host's default NaN is its too.
 */
ALWAYS_INLINE uint64_t f64_result(double result, double first, double second, double third)
{
    uint64_t bits = f64_bits(result);
    bits = third != third ? f64_bits(third) | F64_QUIET : bits;
    bits = second != second ? f64_bits(second) | F64_QUIET : bits;
    return first != first ? f64_bits(first) | F64_QUIET : bits;
}

/* Between these two the host rounds as an op asks. Only loads and stores are sure to stay there. */
ALWAYS_INLINE unsigned set_rounding(unsigned mode)
{
    unsigned before = 0;
    if (mode) {
        before = _mm_getcsr();
        _mm_setcsr(before | mode);
    }
    __asm__ volatile("" ::: "memory");
    return before;
}

ALWAYS_INLINE void restore_rounding(unsigned mode, unsigned before)
{
    __asm__ volatile("" ::: "memory");
    if (mode)
        _mm_setcsr(before);
}
