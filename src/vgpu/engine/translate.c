/* Translates a PTX function into ops: orders its blocks, emits them, and links the branches. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "vgpu/engine/ops/ops.h"
#include "vgpu/engine/translator.h"

struct allocation {
    struct allocation *next;
    _Alignas(max_align_t) char data[];
};

static void *allocate(struct translator *translator, struct allocation **list, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size);
    if (!allocation)
        longjmp(translator->out_of_memory, 1);
    allocation->next = *list;
    *list = allocation;
    return allocation->data;
}

static void free_all(struct allocation *list)
{
    while (list) {
        struct allocation *next = list->next;
        free(list);
        list = next;
    }
}

void *keep(struct translator *translator, size_t size)
{
    return allocate(translator, &translator->function->owned, size);
}

void *borrow(struct translator *translator, size_t size)
{
    return allocate(translator, &translator->temporary, size);
}

void *grow(struct translator *translator, void *array, size_t *capacity, size_t count, size_t size)
{
    if (count <= *capacity)
        return array;
    void *larger = borrow(translator, 2 * count * size);
    if (array)
        memcpy(larger, array, *capacity * size);
    *capacity = 2 * count;
    return larger;
}

struct op *emit(struct translator *translator, warp_function *run, enum flow flow, unsigned line)
{
    translator->ops = grow(translator, translator->ops, &translator->op_capacity,
                           translator->op_count + 1, sizeof *translator->ops);
    struct op *op = &translator->ops[translator->op_count++];
    *op = (struct op){.run = run, .flow = flow, .guard_flip = ALL_LANES, .line = line};
    if (flow != FLOW_STRAIGHT) {
        op->weight = translator->weight;
        translator->weight = 0;
    }
    return op;
}

/* Every block ends in an op that is not straight, since only there do lanes join. */
static void emit_block(struct translator *translator, unsigned position)
{
    unsigned index = translator->current_block = translator->order[position];
    struct basic_block *block = &translator->blocks[index];
    unsigned line = block->last ? block->last->line : translator->function->source->line;
    block->first_op = (unsigned)translator->op_count;
    for (const struct ptx_statement *at = block->first; at && at != block->last->next;
         at = at->next) {
        if (at->kind == PTX_INSTRUCTION)
            translate_statement(translator, at);
    }
    bool closed = block->last && translator->ops[translator->op_count - 1].flow != FLOW_STRAIGHT;
    bool adjacent =
        position + 1 < translator->order_count && translator->order[position + 1] == index + 1;
    if (block->falls_through && !(closed && adjacent))
        emit(translator, NULL, FLOW_BRANCH, line)->variant = (int)index + 1;
    else if (!closed)
        emit(translator, run_return, FLOW_CONTROL, line);
}

/* Until now, branches have named blocks. */
static void link_branches(struct translator *translator)
{
    const struct basic_block *blocks = translator->blocks;
    struct op *ops = translator->ops;
    for (struct op *op = ops; op < ops + translator->op_count; op++) {
        if (op->flow == FLOW_BRANCH) {
            op->target = ops + blocks[op->variant].first_op;
        } else if (op->run == run_indexed_branch) {
            const struct basic_block *block = &blocks[op->variant];
            op->variant = (int)(block->successor_count - block->falls_through);
            op->targets = keep(translator, (size_t)op->variant * sizeof(struct op *));
            for (int i = 0; i < op->variant; i++)
                op->targets[i] = ops + blocks[block->successors[i]].first_op;
        }
    }
}

/* Leaving at once spares the other lanes from running as a split. */
static void shorten_exits(struct translator *translator)
{
    for (struct op *op = translator->ops; op < translator->ops + translator->op_count; op++) {
        if (op->flow == FLOW_BRANCH && op->target->run == run_return && !op->target->guard_keep) {
            op->flow = FLOW_CONTROL;
            op->run = run_return;
        }
    }
}

static void *keep_aligned(struct translator *translator, const void *data, size_t size)
{
    enum {
        CACHE_LINE = 64
    };
    char *copy = keep(translator, size + CACHE_LINE);
    copy += -(uintptr_t)copy % CACHE_LINE;
    return size ? memcpy(copy, data, size) : copy;
}

static void translate_function(struct translator *translator)
{
    struct function *function = translator->function;
    order_blocks(translator);
    translate_interface(translator);
    for (unsigned position = 0; position < translator->order_count; position++)
        emit_block(translator, position);
    allocate_registers(translator);
    translator->ops =
        keep_aligned(translator, translator->ops, translator->op_count * sizeof(struct op));
    link_branches(translator);
    if (function->source->is_kernel)
        shorten_exits(translator);
    function->constants =
        keep_aligned(translator, translator->constants, translator->constant_bytes);
    function->ops = translator->ops;
}

static void leave_alone(void *node)
{
    (void)node;
}

static void try_to_translate(struct translator *translator)
{
    if (!setjmp(translator->out_of_memory))
        translate_function(translator);
}

void translate(struct function *function)
{
    struct translator translator = {.function = function};
    try_to_translate(&translator);
    tdestroy(translator.constant_tree, leave_alone);
    free_all(translator.temporary);
}

void translation_free(struct function *function)
{
    free_all(function->owned);
}
