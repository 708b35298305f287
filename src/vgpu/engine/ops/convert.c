/* cvt in every form, lane by lane. vector/ takes the common ones. */
#include "vgpu/engine/ops/ops.h"

static __int128 integer_source(const struct op *op, uint64_t bits)
{
    enum ptx_type from = op->form->types[1];
    return integer_of(bits, ptx_types[from].bits, type_is_signed(from));
}

static uint64_t integer_to_integer(const struct op *op, const uint64_t *in)
{
    __int128 value = integer_source(op, in[0]);
    if (op->saturate)
        value = saturate_to(value, op->bits, op->is_signed);
    return extend((uint64_t)value, op->bits, op->is_signed);
}

/* .ftz concerns only an f32, and not on its way to f16. */
static double float_source(const struct op *op, uint64_t bits)
{
    enum ptx_type from = op->form->types[1];
    bool ftz = op->ftz && from == PTX_F32 && op->form->types[0] != PTX_F16;
    double value = float_value(ftz && is_nan(bits, FORMAT_F32) ? F32_NAN : bits, from, ftz);
    return op->form->rounding >= PTX_ROUND_RNI ? nearbyint(value) : value;
}

static uint64_t float_to_integer(const struct op *op, const uint64_t *in)
{
    double value = float_source(op, in[0]);
    if (isnan(value)) {
        bool wide = op->bits == 64 || op->form->types[1] == PTX_F64;
        return wide ? extend(UINT64_C(1) << (op->bits - 1), op->bits, op->is_signed) : 0;
    }
    return (uint64_t)saturate_to((__int128)fmax(fmin(value, 0x1p64), -0x1p64), op->bits,
                                 op->is_signed);
}

static uint64_t float_result(const struct op *op, double value)
{
    const struct ptx_form *form = op->form;
    struct format format = format_of(form->types[0]);
    if (ptx_has(form, PTX_MOD_SATFINITE) && fabs(value) > widen(format.largest, format))
        value = copysign(widen(format.largest, format), value);
    uint64_t bits = format.bits == 64 ? f64_result(value, value, 0, 0) : narrow(value, format);
    if (isnan(value) && format.bits < 64 && form->types[1] == PTX_F64) /* keeps the payload */
        bits = (signbit(value) ? sign_bit(format) : 0) |
               magnitude_of((f64_bits(value) | F64_QUIET) >> (52 - format.fraction_bits), format);
    if (ptx_has(form, PTX_MOD_RELU))
        bits = clamp_negative(bits, format);
    if (op->saturate)
        bits = clamp_to_unit(bits, format);
    /* .ftz drops what is subnormal once rounded to full precision, as twice the value shows. */
    bool tiny = op->ftz && form->types[0] == PTX_F32 &&
                !(magnitude_of(narrow(2 * value, format), format) >> (format.fraction_bits + 1));
    return tiny ? bits & sign_bit(format) : bits;
}

static uint64_t integer_to_float(const struct op *op, const uint64_t *in)
{
    __int128 value = integer_source(op, in[0]);
    uint64_t size = (uint64_t)(value < 0 ? -value : value);
    /* A narrower result must not be rounded twice, so what a double cannot hold becomes one bit. */
    if (op->bits < 64 && size >> 53)
        size = (size | ((size & 0x7ff) + 0x7ff)) & ~UINT64_C(0x7ff);
    return float_result(op, value < 0 ? (double)(int64_t)-size : (double)size);
}

static uint64_t float_to_float(const struct op *op, const uint64_t *in)
{
    const struct ptx_form *form = op->form;
    if (form->types[0] == form->types[1] && !form->rounding && !op->ftz && !op->saturate)
        return in[0];
    return float_result(op, float_source(op, in[0]));
}

enum {
    TF32_UNIT = 1 << 13 /* its last place, in an f32 */
};

static uint64_t to_tf32(const struct op *op, const uint64_t *in)
{
    return float_to_float(op, in) * TF32_UNIT;
}

/* The card does this on the bits, even those of a NaN. */
static uint64_t to_tf32_ties_away(const struct op *op, const uint64_t *in)
{
    bool finite = magnitude_of(in[0], FORMAT_F32) <= FORMAT_F32.largest;
    uint64_t bits = (in[0] + (finite ? TF32_UNIT / 2 : 0)) / TF32_UNIT * TF32_UNIT;
    bool too_large = magnitude_of(bits, FORMAT_F32) > FORMAT_F32.largest;
    return too_large && ptx_has(op->form, PTX_MOD_SATFINITE) ? bits - TF32_UNIT : bits;
}

/* The first source becomes the upper half. */
static uint64_t two_to_pair(const struct op *op, const uint64_t *in)
{
    return float_result(op, float_source(op, in[0])) << op->bits / 2 |
           float_result(op, float_source(op, in[1]));
}

static uint64_t pair_to_pair(const struct op *op, const uint64_t *in)
{
    return two_to_pair(op, (uint64_t[]){in[0] >> ptx_types[op->form->types[1]].bits / 2, in[0]});
}

static uint64_t pack_integers(const struct op *op, const uint64_t *in)
{
    uint64_t packed = in[2];
    for (unsigned i = 0; i < 2; i++)
        packed = packed << op->bits |
                 low_bits((uint64_t)saturate_to((int32_t)in[i], op->bits, op->is_signed), op->bits);
    return packed;
}

#define SCALARS "f16|bf16|f32|f64"
#define WHOLE "rni|rzi|rmi|rpi"
#define CLAMPS " ?relu ?satfinite "
#define BYTE_PAIRS "e4m3x2|e5m2x2"

const struct instruction convert_instructions[] = {
    LANE(CVT, "?sat " ALL_INTEGERS " " ALL_INTEGERS, "x=x", integer_to_integer),
    LANE(CVT, WHOLE " ?ftz ?sat " ALL_INTEGERS " " SCALARS, "x=x", float_to_integer),
    LANE(CVT, ROUNDING " ?ftz ?sat " SCALARS " " ALL_INTEGERS, "x=x", integer_to_float),
    LANE(CVT, "?" ROUNDING "|" WHOLE " ?ftz ?sat" CLAMPS SCALARS " " SCALARS, "x=x",
         float_to_float),
    LANE(CVT, "rna ?satfinite tf32 f32", "x=x", to_tf32_ties_away),
    LANE(CVT, "rn|rz" CLAMPS "tf32 f32", "x=x", to_tf32),
    LANE(CVT, "rn|rz" CLAMPS "f16x2|bf16x2|" BYTE_PAIRS " f32", "x=xx", two_to_pair),
    LANE(CVT, "rn" CLAMPS BYTE_PAIRS " f16x2", "x=x", pair_to_pair),
    LANE(CVT, "rn ?relu f16x2 " BYTE_PAIRS, "x=x", pair_to_pair),
    LANE(CVT, "pack sat u2|s2|u4|s4|u8|s8|" INT16 " s32 ?b32", "x=xxx?", pack_integers),
    {0},
};
