/* Integer arithmetic in every form, lane by lane. vector/integer.c takes the common ones. */
#include "vgpu/engine/ops/ops.h"

static __int128 source(const struct op *op, const uint64_t *in, unsigned index)
{
    return integer_of(in[index], op->bits, op->is_signed);
}

static uint64_t result(const struct op *op, __int128 value)
{
    return (uint64_t)(op->saturate ? saturate_to(value, op->bits, op->is_signed) : value);
}

static uint64_t add(const struct op *op, const uint64_t *in)
{
    return result(op, source(op, in, 0) + source(op, in, 1));
}

static uint64_t subtract(const struct op *op, const uint64_t *in)
{
    return result(op, source(op, in, 0) - source(op, in, 1));
}

/* The part of the product that the op keeps. */
static uint64_t product(const struct op *op, const uint64_t *in)
{
    bool is_24 = op->form->opcode == PTX_OP_MUL24 || op->form->opcode == PTX_OP_MAD24;
    unsigned bits = is_24 ? 24 : op->bits;
    unsigned __int128 whole = (unsigned __int128)integer_of(in[0], bits, op->is_signed) *
                              (unsigned __int128)integer_of(in[1], bits, op->is_signed);
    return (uint64_t)(ptx_has(op->form, PTX_MOD_HI) ? whole >> (is_24 ? 16 : bits) : whole);
}

static uint64_t multiply_add(const struct op *op, const uint64_t *in)
{
    if (op->saturate)
        return result(op, integer_of(product(op, in), op->bits, true) + source(op, in, 2));
    return product(op, in) + in[2];
}

/* PTX leaves division by zero open; the card gives all ones. */
static uint64_t divide(const struct op *op, const uint64_t *in)
{
    __int128 divisor = source(op, in, 1);
    return divisor ? (uint64_t)(source(op, in, 0) / divisor) : UINT64_MAX;
}

static uint64_t take_remainder(const struct op *op, const uint64_t *in)
{
    __int128 divisor = source(op, in, 1);
    return divisor ? (uint64_t)(source(op, in, 0) % divisor) : UINT64_MAX;
}

static uint64_t absolute(const struct op *op, const uint64_t *in)
{
    return source(op, in, 0) < 0 ? -in[0] : in[0];
}

static uint64_t add_distance(const struct op *op, const uint64_t *in)
{
    return in[2] + (source(op, in, 0) < source(op, in, 1) ? in[1] - in[0] : in[0] - in[1]);
}

static __int128 combine(const struct op *op, __int128 a, __int128 b)
{
    if (op->form->opcode == PTX_OP_ADD)
        return a + b;
    __int128 chosen = (a < b) == (op->form->opcode == PTX_OP_MIN) ? a : b;
    return chosen < 0 && ptx_has(op->form, PTX_MOD_RELU) ? 0 : chosen;
}

static uint64_t extreme(const struct op *op, const uint64_t *in)
{
    return (uint64_t)combine(op, source(op, in, 0), source(op, in, 1));
}

static uint64_t on_pairs(const struct op *op, const uint64_t *in)
{
    uint64_t pair = 0;
    for (unsigned shift = 0; shift < 32; shift += 16)
        pair |= (uint64_t)(uint16_t)combine(op, integer_of(in[0] >> shift, 16, op->is_signed),
                                            integer_of(in[1] >> shift, 16, op->is_signed))
                << shift;
    return pair;
}

static uint64_t dot_product(const struct op *op, const uint64_t *in)
{
    unsigned bits = 32 / (unsigned)op->variant;
    uint64_t sum = in[2], bytes = ptx_has(op->form, PTX_MOD_HI) ? in[1] >> 16 : in[1];
    for (unsigned shift = 0; shift < 32; shift += bits, bytes >>= 8)
        sum += extend(in[0] >> shift, bits, op->is_signed) *
               extend(bytes, 8, type_is_signed(op->form->types[1]));
    return sum;
}

/* As on the card, a subtraction adds the complement, so its flag is set when it does not borrow. */
static void run_with_carry(struct warp *warp, const struct op *op, uint32_t mask)
{
    bool subtracts = op->form->opcode == PTX_OP_SUB || op->form->opcode == PTX_OP_SUBC;
    FOR_EACH_LANE(lane, mask)
    {
        uint64_t in[2] = {read_lane(warp, op->in[0], lane), read_lane(warp, op->in[1], lane)};
        if (op->in_count == 3) {
            in[0] = product(op, in);
            in[1] = read_lane(warp, op->in[2], lane);
        }
        unsigned carry = ptx_is(op->form, PTX_CARRY) ? warp->carry >> lane & 1 : subtracts;
        unsigned __int128 sum = (unsigned __int128)low_bits(in[0], op->bits) +
                                low_bits(subtracts ? ~in[1] : in[1], op->bits) + carry;
        write_lane(warp, op->out[0], lane, (uint64_t)sum);
        if (ptx_has(op->form, PTX_MOD_CC))
            warp->carry = (warp->carry & ~(1U << lane)) | (uint32_t)(sum >> op->bits) << lane;
    }
}

#define CARRIED INT32 "|" INT64

const struct instruction integer_instructions[] = {
    LANE(ADD, "sat s32", "x=xx", add),
    LANE(SUB, "sat s32", "x=xx", subtract),
    LANE(MUL, "lo|hi|wide " INTEGERS, "x=xx", product),
    LANE(MUL24, "lo|hi " INT32, "x=xx", product),
    LANE(MAD, "lo|hi|wide ?sat " INTEGERS, "x=xxx", multiply_add),
    LANE(MAD24, "lo|hi ?sat " INT32, "x=xxx", multiply_add),
    LANE(DIV, INTEGERS, "x=xx", divide),
    LANE(REM, INTEGERS, "x=xx", take_remainder),
    LANE(ABS, "s16|s32|s64", "x=x", absolute),
    LANE(SAD, INTEGERS, "x=xxx", add_distance),
    LANE(MIN, "?relu " INTEGERS, "x=xx", extreme),
    LANE(MAX, "?relu " INTEGERS, "x=xx", extreme),
    LANE(ADD, "u16x2|s16x2", "x=xx", on_pairs),
    LANE(MIN, "?relu u16x2|s16x2", "x=xx", on_pairs),
    LANE(MAX, "?relu u16x2|s16x2", "x=xx", on_pairs),
    LANE(DP4A, INT32 " " INT32, "x=xxx", dot_product, .variant = 4),
    LANE(DP2A, "lo|hi " INT32 " " INT32, "x=xxx", dot_product, .variant = 2),
    WARP(ADD, "cc " CARRIED, "x=xx", run_with_carry),
    WARP(SUB, "cc " CARRIED, "x=xx", run_with_carry),
    WARP(MAD, "cc lo|hi " CARRIED, "x=xxx", run_with_carry),
    WARP(ADDC, "?cc " CARRIED, "x=xx", run_with_carry),
    WARP(SUBC, "?cc " CARRIED, "x=xx", run_with_carry),
    WARP(MADC, "?cc lo|hi " CARRIED, "x=xxx", run_with_carry),
    {0},
};
