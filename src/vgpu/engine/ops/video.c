/* The video instructions, on whole registers or on their halves or bytes. Forms that select parts
 * of an operand, such as a.b1, are not supported. */
#include "vgpu/engine/ops/ops.h"

enum operation {
    ADD,
    SUBTRACT,
    AVERAGE,
    DISTANCE,
    MINIMUM,
    MAXIMUM,
    COMPARE,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    OPERATIONS
};

static int64_t shift_count(const struct op *op, int64_t count)
{
    return ptx_has(op->form, PTX_MOD_WRAP) ? count & 31 : count > 32 ? 32 : count;
}

static __int128 compute(const struct op *op, int64_t a, int64_t b)
{
    switch (op->variant % OPERATIONS) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case AVERAGE:
        return (a + b + (a + b >= 0)) >> 1;
    case DISTANCE:
        return a < b ? b - a : a - b;
    case MINIMUM:
        return a < b ? a : b;
    case MAXIMUM:
        return a < b ? b : a;
    case COMPARE:
        return !!(op->relation & (a < b   ? RELATION_LESS
                                  : a > b ? RELATION_GREATER
                                          : RELATION_EQUAL));
    case SHIFT_LEFT:
        return a * ((__int128)1 << shift_count(op, b));
    default:
        return a >> shift_count(op, b);
    }
}

static uint64_t video(const struct op *op, const uint64_t *in)
{
    const struct ptx_form *form = op->form;
    const enum ptx_type *source_types = form->types + form->type_count - 2;
    unsigned bits = 32 / (unsigned)(op->variant / OPERATIONS);
    __int128 sum = integer_of(in[2], 32, op->is_signed), third = sum, value = 0;
    uint64_t merged = 0;
    for (unsigned shift = 0; shift < 32; shift += bits) {
        value = compute(op, (int64_t)extend(in[0] >> shift, bits, type_is_signed(source_types[0])),
                        (int64_t)extend(in[1] >> shift, bits, type_is_signed(source_types[1])));
        /* The card, unlike PTX's manual, lets a whole unsigned register wrap upwards. */
        if (op->saturate && (bits < 32 || op->is_signed || value < 0))
            value = saturate_to(value, bits, op->is_signed);
        sum += value;
        merged |= low_bits((uint64_t)value, bits) << shift;
    }
    if (ptx_has(form, PTX_MOD_MIN) || ptx_has(form, PTX_MOD_MAX))
        return (uint64_t)((value < third) == ptx_has(form, PTX_MOD_MIN) ? value : third);
    return ptx_has(form, PTX_MOD_ADD) ? (uint64_t)sum : merged;
}

#define TYPES INT32 " " INT32 " " INT32
#define SCALAR(name, words, operation)                                                             \
    LANE(name, words " ?add|min|max", "i=iii?", video, .variant = OPERATIONS + operation)
#define PACKED(name, words, operation)                                                             \
    LANE(name##2, words " ?add", "i=iii", video, .variant = 2 * OPERATIONS + operation),           \
        LANE(name##4, words " ?add", "i=iii", video, .variant = 4 * OPERATIONS + operation)
#define ALL_SIZES(name, words, operation)                                                          \
    SCALAR(name, words, operation), PACKED(name, words, operation)

const struct instruction video_instructions[] = {
    ALL_SIZES(VADD, TYPES " ?sat", ADD),
    ALL_SIZES(VSUB, TYPES " ?sat", SUBTRACT),
    ALL_SIZES(VABSDIFF, TYPES " ?sat", DISTANCE),
    ALL_SIZES(VMIN, TYPES " ?sat", MINIMUM),
    ALL_SIZES(VMAX, TYPES " ?sat", MAXIMUM),
    ALL_SIZES(VSET, INT32 " " INT32 " " COMPARISONS, COMPARE),
    PACKED(VAVRG, TYPES " ?sat", AVERAGE),
    SCALAR(VSHL, INT32 " " INT32 " u32 ?sat clamp|wrap", SHIFT_LEFT),
    SCALAR(VSHR, INT32 " " INT32 " u32 ?sat clamp|wrap", SHIFT_RIGHT),
    {0},
};
