/* Gives values and constants their places. PTX names a new register for nearly every result;
 * sharing places keeps a warp's registers in the host's cache. */
#include <search.h>
#include <string.h>

#include "vgpu/engine/translator.h"

unsigned new_value(struct translator *translator, enum width width)
{
    translator->values = grow(translator, translator->values, &translator->value_capacity,
                              translator->value_count + 1, sizeof(struct value));
    translator->values[translator->value_count].width = width;
    return (unsigned)translator->value_count++;
}

void touch_value(struct translator *translator, unsigned index, bool overwrites)
{
    struct value *value = &translator->values[index];
    if (!value->used) {
        value->used = true;
        value->block = translator->current_block;
        value->first = (unsigned)translator->op_count;
        value->outlives_block = !overwrites;
    }
    value->outlives_block |= value->block != translator->current_block;
    if (value->last < translator->op_count)
        value->last = (unsigned)translator->op_count;
}

void bind_value(struct translator *translator, struct operand *operand, unsigned value,
                bool overwrites)
{
    touch_value(translator, value, overwrites);
    operand->offset = value;
    operand->bank = operand->width = translator->values[value].width;
    translator->uses = grow(translator, translator->uses, &translator->use_capacity,
                            translator->use_count + 1, sizeof(struct operand *));
    translator->uses[translator->use_count++] = operand;
}

struct constant {
    uint64_t bits;
    enum width width;
    uint32_t offset;
};

static int compare_constants(const void *left, const void *right)
{
    const struct constant *a = left, *b = right;
    if (a->bits != b->bits)
        return a->bits < b->bits ? -1 : 1;
    return (int)a->width - (int)b->width;
}

/* A constant is kept as a register that holds it in every lane. */
static const struct constant *add_constant(struct translator *translator, struct constant wanted)
{
    struct constant *constant = borrow(translator, sizeof *constant);
    size_t size = wanted.width == WIDTH_64 ? sizeof(uint64_t) : sizeof(uint32_t);
    *constant = wanted;
    constant->offset = (uint32_t)translator->constant_bytes;
    translator->constant_bytes += LANES * size;
    if (translator->constant_bytes > UINT32_MAX ||
        !tsearch(constant, &translator->constant_tree, compare_constants))
        longjmp(translator->out_of_memory, 1);
    translator->constants = grow(translator, translator->constants, &translator->constant_capacity,
                                 translator->constant_bytes, 1);
    for (size_t lane = 0; lane < LANES; lane++)
        memcpy(translator->constants + constant->offset + lane * size, &wanted.bits, size);
    return constant;
}

void bind_constant(struct translator *translator, struct operand *operand, enum width width,
                   uint64_t bits)
{
    struct constant wanted = {width == WIDTH_PREDICATE && bits ? ALL_LANES : bits, width, 0};
    const struct constant **known = tfind(&wanted, &translator->constant_tree, compare_constants);
    operand->offset = (known ? *known : add_constant(translator, wanted))->offset;
    operand->bank = BANK_CONSTANT;
    operand->width = width;
}

/* For each op, the first and last op of the outermost loop around it, or the op itself. */
struct span {
    unsigned first, last;
};

static struct span *find_loop_spans(struct translator *translator)
{
    unsigned count = (unsigned)translator->op_count;
    struct span *spans = borrow(translator, (count + 1) * sizeof *spans);
    for (unsigned position = 0; position < translator->order_count; position++) {
        const struct basic_block *block = &translator->blocks[translator->order[position]];
        unsigned end = position + 1 < translator->order_count
                           ? translator->blocks[translator->order[position + 1]].first_op
                           : count;
        for (unsigned i = 0; i < block->successor_count; i++)
            spans[translator->blocks[block->successors[i]].first_op].last = end - 1;
    }
    for (unsigned first = 0, last; first < count; first = last + 1) {
        last = first;
        for (unsigned i = first; i <= last; i++)
            last = spans[i].last > last ? spans[i].last : last;
        for (unsigned i = first; i <= last; i++)
            spans[i] = (struct span){first, last};
    }
    return spans;
}

/* Lists of values, numbered from 1, by the op at which they start or end. */
struct events {
    unsigned *head, *next;
};

static struct events list_events(struct translator *translator, const struct span *spans, bool ends)
{
    unsigned last_op = (unsigned)translator->op_count - 1;
    struct events events = {borrow(translator, translator->op_count * sizeof(unsigned)),
                            borrow(translator, (translator->value_count + 1) * sizeof(unsigned))};
    for (unsigned i = 0; i < translator->value_count; i++) {
        const struct value *value = &translator->values[i];
        unsigned at = ends ? value->last : value->first;
        if (!value->used)
            continue;
        at = at < last_op ? at : last_op;
        if (value->outlives_block)
            at = ends ? spans[at].last : spans[at].first;
        events.next[i + 1] = events.head[at];
        events.head[at] = i + 1;
    }
    return events;
}

static void place_values(struct translator *translator)
{
    const struct span *spans = find_loop_spans(translator);
    struct events starts = list_events(translator, spans, false);
    struct events ends = list_events(translator, spans, true);
    uint32_t *sizes = translator->function->bank_bytes, *vacant[WIDTH_COUNT];
    unsigned vacant_count[WIDTH_COUNT] = {0};
    for (unsigned width = 0; width < WIDTH_COUNT; width++)
        vacant[width] = borrow(translator, translator->value_count * sizeof(uint32_t));

    /* A place is freed after the op, so no result overlaps a different source. */
    for (size_t op = 0; op < translator->op_count; op++) {
        for (unsigned i = starts.head[op]; i; i = starts.next[i]) {
            struct value *value = &translator->values[i - 1];
            if (vacant_count[value->width]) {
                value->offset = vacant[value->width][--vacant_count[value->width]];
                continue;
            }
            value->offset = sizes[value->width];
            sizes[value->width] += register_bytes(value->width);
            if (sizes[value->width] > VGPU_LOCAL_PER_THREAD * LANES)
                longjmp(translator->out_of_memory, 1);
        }
        for (unsigned i = ends.head[op]; i; i = ends.next[i]) {
            const struct value *value = &translator->values[i - 1];
            vacant[value->width][vacant_count[value->width]++] = value->offset;
        }
    }
}

void allocate_registers(struct translator *translator)
{
    place_values(translator);
    for (size_t i = 0; i < translator->use_count; i++)
        translator->uses[i]->offset = translator->values[translator->uses[i]->offset].offset;
    for (struct op *op = translator->ops; op < translator->ops + translator->op_count; op++) {
        if (op->guard_keep)
            op->guard = translator->values[op->guard].offset;
    }
    /* Unguarded ops read a predicate too, and depth is told by the 64-bit bank. */
    for (unsigned width = 0; width < WIDTH_COUNT; width++) {
        if (!translator->function->bank_bytes[width])
            translator->function->bank_bytes[width] = register_bytes(width);
    }
}
