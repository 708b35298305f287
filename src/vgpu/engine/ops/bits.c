/* Bit fields, permutations and moves, lane by lane. */
#include "vgpu/engine/ops/ops.h"

static uint64_t is_zero(const struct op *op, const uint64_t *in)
{
    return !low_bits(in[0], op->bits);
}

static unsigned bit_length(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint64_t leading_zeros(const struct op *op, const uint64_t *in)
{
    return op->bits - bit_length(low_bits(in[0], op->bits));
}

static uint64_t find_top_bit(const struct op *op, const uint64_t *in)
{
    uint64_t value = extend(in[0], op->bits, op->is_signed);
    unsigned length = bit_length(op->is_signed && (int64_t)value < 0 ? ~value : value);
    if (!length)
        return UINT32_MAX;
    return ptx_has(op->form, PTX_MOD_SHIFTAMT) ? op->bits - length : length - 1;
}

static uint64_t reverse(const struct op *op, const uint64_t *in)
{
    uint64_t value = __builtin_bswap64(in[0]);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
    return value >> (64 - op->bits);
}

static uint64_t extract_field(const struct op *op, const uint64_t *in)
{
    unsigned position = (uint8_t)in[1], length = (uint8_t)in[2];
    __int128 shifted =
        integer_of(in[0], op->bits, op->is_signed) >> (position < 64 ? position : 64);
    return length ? extend((uint64_t)shifted, length < 64 ? length : 64, op->is_signed) : 0;
}

static uint64_t insert_field(const struct op *op, const uint64_t *in)
{
    unsigned position = (uint8_t)in[2], length = (uint8_t)in[3];
    if (position >= op->bits)
        return in[1];
    uint64_t field = low_bits(UINT64_MAX, length) << position;
    return (in[1] & ~field) | (in[0] << position & field);
}

/* A count of bits under .wrap or .clamp. */
static unsigned limited(const struct op *op, uint64_t count)
{
    if (ptx_has(op->form, PTX_MOD_WRAP))
        return count % 32;
    return (uint32_t)count < 32 ? (uint32_t)count : 32;
}

static uint64_t make_mask(const struct op *op, const uint64_t *in)
{
    return low_bits(UINT64_MAX, limited(op, in[1])) << limited(op, in[0]);
}

static uint64_t extend_field(const struct op *op, const uint64_t *in)
{
    unsigned length = limited(op, in[1]);
    return length ? extend(in[0], length, op->is_signed) : 0;
}

static uint64_t find_nth_bit(const struct op *op, const uint64_t *in)
{
    (void)op;
    uint32_t position = (uint32_t)in[1];
    int32_t offset = (int32_t)in[2];
    if (!offset)
        return position < 32 && in[0] >> position & 1 ? position : UINT32_MAX;
    int32_t step = offset > 0 ? 1 : -1;
    for (; position < 32; position += (uint32_t)step) {
        if (in[0] >> position & 1 && !(offset -= step))
            return position;
    }
    return UINT32_MAX;
}

/* Each named mode of prmt stands for one of four plain selectors, packed in `variant`'s table. */
enum {
    FORWARD,
    BACKWARD,
    REPLICATE_8,
    CLAMP_LEFT,
    CLAMP_RIGHT,
    REPLICATE_16
};

static uint64_t permute_by_mode(const struct op *op, const uint64_t *in)
{
    static const uint16_t selectors[][4] = {
        [FORWARD] = {0x3210, 0x4321, 0x5432, 0x6543},
        [BACKWARD] = {0x5670, 0x6701, 0x7012, 0x0123},
        [REPLICATE_8] = {0x0000, 0x1111, 0x2222, 0x3333},
        [CLAMP_LEFT] = {0x3210, 0x3211, 0x3222, 0x3333},
        [CLAMP_RIGHT] = {0x0000, 0x1110, 0x2210, 0x3210},
        [REPLICATE_16] = {0x1010, 0x3232, 0x1010, 0x3232},
    };
    return permute_bytes((uint32_t)in[0], (uint32_t)in[1], selectors[op->variant][in[2] & 3]);
}

/* mov between a register and the equal parts that it is made of. */
static void run_regroup(struct warp *warp, const struct op *op, uint32_t mask)
{
    unsigned bits = ptx_types[op->form->types[0]].bits * op->form->vector;
    unsigned in_bits = bits / op->in_count, out_bits = bits / op->out_count;
    if (bits > 128 || !in_bits || !out_bits)
        run_unsupported(warp, op, mask);
    FOR_EACH_LANE(lane, mask)
    {
        unsigned __int128 whole = 0;
        for (unsigned i = 0; i < op->in_count; i++)
            whole |= (unsigned __int128)low_bits(read_lane(warp, op->in[i], lane), in_bits)
                     << i * in_bits;
        for (unsigned i = 0; i < op->out_count; i++)
            write_lane(warp, op->out[i], lane, (uint64_t)(whole >> i * out_bits));
    }
}

const struct instruction bit_instructions[] = {
    LANE(CNOT, BITS, "x=x", is_zero),
    LANE(CLZ, "b32|b64", "x=x", leading_zeros),
    LANE(BFIND, "?shiftamt " INT32 "|" INT64, "x=x", find_top_bit),
    LANE(BREV, "b32|b64", "x=x", reverse),
    LANE(BFE, INT32 "|" INT64, "x=xxx", extract_field),
    LANE(BFI, "b32|b64", "x=xxxx", insert_field),
    LANE(BMSK, "wrap|clamp b32", "x=xx", make_mask),
    LANE(SZEXT, "wrap|clamp " INT32, "x=xx", extend_field),
    LANE(FNS, "b32", "x=xxx", find_nth_bit),
    LANE(PRMT, "b32 f4e", "x=xxx", permute_by_mode, .variant = FORWARD),
    LANE(PRMT, "b32 b4e", "x=xxx", permute_by_mode, .variant = BACKWARD),
    LANE(PRMT, "b32 rc8", "x=xxx", permute_by_mode, .variant = REPLICATE_8),
    LANE(PRMT, "b32 ecl", "x=xxx", permute_by_mode, .variant = CLAMP_LEFT),
    LANE(PRMT, "b32 ecr", "x=xxx", permute_by_mode, .variant = CLAMP_RIGHT),
    LANE(PRMT, "b32 rc16", "x=xxx", permute_by_mode, .variant = REPLICATE_16),
    WARP(MOV, "?v2|v4 b128|" ANY16 "|" ANY32 "|" ANY64, "x*=x*", run_regroup),
    {0},
};
