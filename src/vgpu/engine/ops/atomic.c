/* atom and red. They use the host's atomics, so they also hold against the host's own threads. */
#include "vgpu/engine/ops/ops.h"

enum operation {
    ADD = ATOMIC_ADD,
    ADD_FLOAT,
    EXTREME,
    INCREMENT,
    DECREMENT,
    AND,
    OR,
    XOR,
    EXCHANGE,
    COMPARE_AND_SWAP,
};

struct update {
    const struct op *op;
    uint64_t b, c;
    bool is_global; /* global memory has an adder of its own */
};

static uint64_t add_floats(const struct update *update, uint64_t old)
{
    const struct op *op = update->op;
    struct format format = format_of(op->form->types[0]);
    if (format.bits == 64 && update->is_global &&
        (is_nan(update->b, format) || is_nan(old, format)))
        return is_nan(update->b, format) ? update->b : old;
    if (format.bits == 64)
        return f64_result(f64_of(old) + f64_of(update->b), f64_of(old), f64_of(update->b), 0);
    bool ftz = update->is_global && format.bits == 32;
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < op->bits; shift += format.bits) {
        double a = widen(flush(old >> shift, format, ftz), format);
        double b = widen(flush(update->b >> shift, format, ftz), format);
        sum |= flush(narrow(a + b, format), format, ftz) << shift;
    }
    return sum;
}

static uint64_t updated(const struct update *update, uint64_t old)
{
    const struct op *op = update->op;
    uint64_t b = update->b;
    switch ((enum operation)op->variant) {
    case ADD:
        return old + b;
    case ADD_FLOAT:
        return add_floats(update, old);
    case EXTREME: {
        bool less =
            integer_of(old, op->bits, op->is_signed) < integer_of(b, op->bits, op->is_signed);
        return less == ptx_has(op->form, PTX_MOD_MIN) ? old : b;
    }
    case INCREMENT:
        return old >= b ? 0 : old + 1;
    case DECREMENT:
        return !old || old > b ? b : old - 1;
    case AND:
        return old & b;
    case OR:
        return old | b;
    case XOR:
        return old ^ b;
    case EXCHANGE:
        return b;
    default:
        return old == b ? update->c : old;
    }
}

/* Returns the old value, and says whether the new one differs. */
#define DEFINE_APPLY(name, type)                                                                   \
    static uint64_t name(type *place, const struct update *update, bool alone, bool *changed)      \
    {                                                                                              \
        type old = __atomic_load_n(place, __ATOMIC_RELAXED), new;                                  \
        do                                                                                         \
            new = (type)updated(update, old);                                                      \
        while (!alone && !__atomic_compare_exchange_n(place, &old, new, true, __ATOMIC_SEQ_CST,    \
                                                      __ATOMIC_RELAXED));                          \
        if (alone)                                                                                 \
            *place = new;                                                                          \
        *changed |= new != old;                                                                    \
        return old;                                                                                \
    }
DEFINE_APPLY(apply_16, uint16_t)
DEFINE_APPLY(apply_32, uint32_t)
DEFINE_APPLY(apply_64, uint64_t)

static bool update_lane(struct warp *warp, const struct op *op, unsigned lane)
{
    unsigned size = op->bits / 8, count = op->form->vector;
    uint64_t address = lane_address(warp, op, 0, lane), old[8];
    char *place = locate(warp, op, lane, op->space, address, size * count);
    bool alone = is_private(warp, op->space, address), changed = false;
    bool is_global = address + window_of(op->space) < SHARED_WINDOW;
    for (unsigned i = 0; i < count; i++, place += size) {
        struct update update = {op, low_bits(read_lane(warp, op->in[1 + i], lane), op->bits),
                                read_lane(warp, op->in[op->in_count - 1], lane), is_global};
        old[i] = size == 4   ? apply_32((uint32_t *)place, &update, alone, &changed)
                 : size == 8 ? apply_64((uint64_t *)place, &update, alone, &changed)
                             : apply_16((uint16_t *)place, &update, alone, &changed);
    }
    for (unsigned i = 0; i < count && i < op->out_count; i++)
        write_lane(warp, op->out[i], lane, old[i]);
    if (changed)
        note_write(warp, op->space, address, size);
    return changed;
}

void run_atomic(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (op->in_count <= op->form->vector)
        run_unsupported(warp, op, mask);
    bool all_changed = true;
    FOR_EACH_LANE(lane, mask)
    all_changed &= update_lane(warp, op, lane);
    /* A lock that was taken, or a flag that was only read. */
    if (!all_changed && op->out_count)
        note_poll(warp);
}

#define BOTH(words, operation)                                                                     \
    WARP(ATOM, ATOMIC words, "x*=mx*", run_atomic, .variant = operation),                          \
        WARP(RED, ATOMIC words, "=mx*", run_atomic, .variant = operation)

const struct instruction atomic_instructions[] = {
    BOTH("add " INT32 "|" INT64, ADD),
    BOTH("add ?noftz ?v2|v4|v8 f32|f64|" HALVES, ADD_FLOAT),
    BOTH("min|max " INT32 "|" INT64, EXTREME),
    BOTH("inc u32", INCREMENT),
    BOTH("dec u32", DECREMENT),
    BOTH("and b32|b64", AND),
    BOTH("or b32|b64", OR),
    BOTH("xor b32|b64", XOR),
    WARP(ATOM, ATOMIC "exch b32|b64", "x=mx", run_atomic, .variant = EXCHANGE),
    WARP(ATOM, ATOMIC "cas " BITS, "x=mxx", run_atomic, .variant = COMPARE_AND_SWAP),
    {0},
};
