/* Floating-point instructions that do not round, approximate functions, and comparisons of every
 * type, lane by lane. Arithmetic that rounds is in vector/float.c. */
#include "vgpu/engine/ops/ops.h"

typedef uint64_t element_function(const struct op *op, struct format format, uint64_t a,
                                  uint64_t b);

/* Applies the function to the value, or to each half of a pair. */
static uint64_t each_element(const struct op *op, const uint64_t *in, element_function *function)
{
    struct format format = format_of(op->form->types[0]);
    uint64_t result = 0;
    for (unsigned shift = 0; shift < op->bits; shift += format.bits) {
        uint64_t a = flush(low_bits(in[0] >> shift, format.bits), format, op->ftz);
        uint64_t b = flush(low_bits(in[1] >> shift, format.bits), format, op->ftz);
        result |= function(op, format, a, b) << shift;
    }
    return result;
}

static uint64_t change_sign_of(const struct op *op, struct format format, uint64_t a, uint64_t b)
{
    (void)b;
    if (is_nan(a, format))
        return format.bits == 64 ? a | F64_QUIET : canonical_nan(format);
    return op->form->opcode == PTX_OP_NEG ? a ^ sign_bit(format) : magnitude_of(a, format);
}

static uint64_t change_sign(const struct op *op, const uint64_t *in)
{
    return each_element(op, in, change_sign_of);
}

static uint64_t copy_sign(const struct op *op, const uint64_t *in)
{
    struct format format = format_of(op->form->types[0]);
    return (in[0] & sign_bit(format)) | magnitude_of(in[1], format);
}

/* Orders values as integers, with -0 before +0. */
static int64_t rank_of(uint64_t bits, struct format format)
{
    int64_t magnitude = (int64_t)magnitude_of(bits, format);
    return bits & sign_bit(format) ? ~magnitude : magnitude;
}

static uint64_t extreme_of(const struct op *op, struct format format, uint64_t a, uint64_t b)
{
    uint64_t sign = 0;
    if (ptx_has(op->form, PTX_MOD_XORSIGN)) {
        sign = (a ^ b) & sign_bit(format);
        a = magnitude_of(a, format);
        b = magnitude_of(b, format);
    }
    unsigned nans = is_nan(a, format) + is_nan(b, format);
    if (nans == 2 || (nans && ptx_has(op->form, PTX_MOD_NAN)))
        return format.bits == 64 ? b | F64_QUIET : canonical_nan(format);
    if (nans)
        return sign | (is_nan(a, format) ? b : a);
    bool less = rank_of(a, format) < rank_of(b, format);
    return sign | (less == (op->form->opcode == PTX_OP_MIN) ? a : b);
}

static uint64_t extreme(const struct op *op, const uint64_t *in)
{
    return each_element(op, in, extreme_of);
}

static uint64_t test_class(const struct op *op, const uint64_t *in)
{
    const struct ptx_form *form = op->form;
    struct format format = format_of(form->types[0]);
    uint64_t magnitude = magnitude_of(in[0], format);
    if (magnitude > format.largest + 1)
        return ptx_has(form, PTX_MOD_NOTANUMBER);
    if (ptx_has(form, PTX_MOD_NUMBER))
        return true;
    if (magnitude > format.largest)
        return ptx_has(form, PTX_MOD_INFINITE);
    bool subnormal = magnitude && !(magnitude >> format.fraction_bits);
    return ptx_has(form, PTX_MOD_FINITE) ||
           ptx_has(form, subnormal ? PTX_MOD_SUBNORMAL : PTX_MOD_NORMAL);
}

/* The host's functions are closer to the truth than the card's, and within PTX's bounds. */
static uint64_t approximate_one(const struct op *op, struct format format, uint64_t a, uint64_t b)
{
    (void)b;
    float x = (float)widen(a, format), y;
    switch (op->form->opcode) {
    case PTX_OP_SIN:
        y = sinf(x);
        break;
    case PTX_OP_COS:
        y = cosf(x);
        break;
    case PTX_OP_LG2:
        y = log2f(x);
        break;
    case PTX_OP_EX2:
        y = exp2f(x);
        break;
    default:
        y = tanhf(x);
    }
    return flush(narrow(y, format), format, op->ftz);
}

static uint64_t approximate(const struct op *op, const uint64_t *in)
{
    return each_element(op, in, approximate_one);
}

/* With .ftz these see and give only the upper half of an f64. */
static uint64_t approximate_f64(const struct op *op, const uint64_t *in)
{
    uint64_t kept = op->ftz ? ~(uint64_t)UINT32_MAX : UINT64_MAX;
    double x = f64_of(flush(in[0] & kept, FORMAT_F64, op->ftz));
    double y = 1 / (op->form->opcode == PTX_OP_RSQRT ? sqrt(x) : x);
    if (op->ftz && isnan(y))
        return canonical_nan(FORMAT_F64) & kept;
    return (flush(f64_bits(y), FORMAT_F64, op->ftz) + ~kept / 2) & kept;
}

double float_value(uint64_t bits, enum ptx_type type, bool ftz)
{
    struct format format = format_of(type);
    return type == PTX_F64 ? f64_of(bits) : widen(flush(bits, format, ftz), format);
}

static bool holds(const struct op *op, enum ptx_type type, uint64_t a, uint64_t b)
{
    if (ptx_types[type].kind != PTX_KIND_FLOAT) {
        __int128 x = integer_of(a, ptx_types[type].bits, type_is_signed(type));
        __int128 y = integer_of(b, ptx_types[type].bits, type_is_signed(type));
        return op->relation & (x < y ? RELATION_LESS : x > y ? RELATION_GREATER : RELATION_EQUAL);
    }
    double x = float_value(a, type, op->ftz), y = float_value(b, type, op->ftz);
    return op->relation & (x < y    ? RELATION_LESS
                           : x > y  ? RELATION_GREATER
                           : x == y ? RELATION_EQUAL
                                    : RELATION_UNORDERED);
}

static bool is_pair(enum ptx_type type)
{
    return type == PTX_F16X2 || type == PTX_BF16X2;
}

static void run_set_predicates(struct warp *warp, const struct op *op, uint32_t mask)
{
    enum ptx_type type = op->form->types[0];
    FOR_EACH_LANE(lane, mask)
    {
        uint64_t a = read_lane(warp, op->in[0], lane), b = read_lane(warp, op->in[1], lane);
        bool other = op->in_count > 2 && read_lane(warp, op->in[2], lane);
        bool first = holds(op, type, a, b);
        bool second = is_pair(type) ? holds(op, type, a >> 16, b >> 16) : !first;
        for (unsigned i = 0; i < op->out_count; i++)
            write_lane(warp, op->out[i], lane, combine_truths(op->form, i ? second : first, other));
    }
}

static uint64_t set_value(const struct op *op, const uint64_t *in)
{
    enum ptx_type to = op->form->types[0], from = op->form->types[1];
    uint64_t truth = ptx_types[to].kind == PTX_KIND_FLOAT ? narrow(1, format_of(to)) : UINT64_MAX;
    uint64_t result =
        combine_truths(op->form, holds(op, from, in[0], in[1]), in[2] != 0) ? truth : 0;
    if (!is_pair(from))
        return result;
    bool upper = combine_truths(op->form, holds(op, from, in[0] >> 16, in[1] >> 16), in[2] != 0);
    return (uint16_t)result | (upper ? truth << 16 : 0);
}

static uint64_t select_by_sign(const struct op *op, const uint64_t *in)
{
    bool first = op->form->types[1] == PTX_F32 ? float_value(in[2], PTX_F32, op->ftz) >= 0
                                               : (int32_t)in[2] >= 0;
    return first ? in[0] : in[1];
}

#define FLOATS "f32|f64|" HALVES
#define COMPARED BITS "|" INTEGERS "|" FLOATS
#define COMPARE COMPARISONS " ?and|or|xor ?ftz "

const struct instruction float_instructions[] = {
    LANE(ABS, "?ftz " FLOATS, "x=x", change_sign),
    LANE(NEG, "?ftz " FLOATS, "x=x", change_sign),
    LANE(COPYSIGN, "f32|f64", "x=xx", copy_sign),
    LANE(MIN, "?ftz ?NaN ?xorsign ?abs " FLOATS, "x=xx", extreme),
    LANE(MAX, "?ftz ?NaN ?xorsign ?abs " FLOATS, "x=xx", extreme),
    LANE(TESTP, "finite|infinite|number|notanumber|normal|subnormal f32|f64", "p=x", test_class),
    LANE(SIN, "approx ?ftz f32", "x=x", approximate),
    LANE(COS, "approx ?ftz f32", "x=x", approximate),
    LANE(LG2, "approx ?ftz f32", "x=x", approximate),
    LANE(EX2, "approx ?ftz f32|" HALVES, "x=x", approximate),
    LANE(TANH, "approx f32|" HALVES, "x=x", approximate),
    LANE(RCP, "approx ftz f64", "x=x", approximate_f64),
    LANE(RSQRT, "approx ?ftz f64", "x=x", approximate_f64),
    WARP(SETP, COMPARE COMPARED, "pp?=xxp?", run_set_predicates),
    LANE(SET, COMPARE INT16 "|" INT32 "|f32|" HALVES " " COMPARED, "x=xxp?", set_value),
    LANE(SLCT, "?ftz " ANY16 "|" ANY32 "|" ANY64 " s32|f32", "x=xxx", select_by_sign),
    {0},
};
