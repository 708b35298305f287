/* Splits a function into basic blocks and puts them in the order in which they will be emitted. */
#include <string.h>

#include "vgpu/engine/translator.h"

enum {
    /* Gathering loops costs their depth times the function's size, and only helps lanes to meet
     * sooner, so it stops after this many steps for each block. */
    EFFORT_PER_BLOCK = 64
};

static bool ends_block(const struct ptx_statement *statement)
{
    return statement && ptx_is(statement->form, PTX_JUMPS | PTX_ENDS);
}

static void find_blocks(struct translator *translator)
{
    const struct ptx_function *source = translator->function->source;
    translator->blocks =
        borrow(translator, (source->statement_count + 2) * sizeof(struct basic_block));
    translator->block_of = borrow(translator, (source->statement_count + 1) * sizeof(unsigned));
    struct basic_block *block = translator->blocks;
    for (const struct ptx_statement *at = source->body.first; at; at = at->next) {
        if (at->kind == PTX_LABEL) {
            block += block->first != NULL;
            translator->block_of[at->index] = (unsigned)(block - translator->blocks);
        } else if (at->kind == PTX_INSTRUCTION) {
            block += ends_block(block->last);
            if (!block->first)
                block->first = at;
            block->last = at;
        }
    }
    block += block->first != NULL;
    translator->block_count = (unsigned)(block - translator->blocks) + 1;
}

static void find_successors(struct translator *translator, unsigned index)
{
    struct basic_block *block = &translator->blocks[index];
    const struct ptx_statement *last = block->last;
    if (!last)
        return;
    const struct ptx_statement *list =
        last->form->opcode == PTX_OP_BRX ? last->operands[1].label : last;
    unsigned count = ptx_is(last->form, PTX_JUMPS) ? list->operand_count : 0;
    block->successors = borrow(translator, (count + 1) * sizeof(unsigned));
    for (unsigned i = 0; i < count; i++) {
        const struct ptx_operand *target = &list->operands[i];
        if (target->kind == PTX_OPERAND_LABEL)
            block->successors[block->successor_count++] =
                translator->block_of[target->label->index];
    }
    block->falls_through = !ends_block(last) || last->guard;
    if (block->falls_through)
        block->successors[block->successor_count++] = index + 1;
}

static void reverse_postorder(struct translator *translator)
{
    size_t size = translator->block_count * sizeof(unsigned);
    unsigned *stack = borrow(translator, size), *visited = borrow(translator, size);
    unsigned *order = borrow(translator, size), start = translator->block_count, depth = 1;
    visited[0] = 1; /* 1 + the successors that have been followed */
    while (depth) {
        unsigned index = stack[depth - 1];
        const struct basic_block *block = &translator->blocks[index];
        if (visited[index] > block->successor_count) {
            order[--start] = index;
            depth--;
            continue;
        }
        unsigned next = block->successors[visited[index]++ - 1];
        if (!visited[next]) {
            visited[next] = 1;
            stack[depth++] = next;
        }
    }
    translator->order = order + start;
    translator->order_count = translator->block_count - start;
}

struct edge {
    unsigned from;
    struct edge *next;
};

struct loops {
    struct edge **predecessors;
    unsigned *position;
    unsigned *header; /* 1 + the last header whose loop was found to hold the block */
    unsigned *scratch;
};

/* Marks the blocks that lead back to the header, and returns the last position among them. */
static unsigned mark_loop(const struct loops *loops, unsigned header)
{
    unsigned start = loops->position[header], end = start, depth = 0;
    loops->header[header] = header + 1;
    loops->scratch[depth++] = header;
    while (depth) {
        for (struct edge *edge = loops->predecessors[loops->scratch[--depth]]; edge;
             edge = edge->next) {
            unsigned position = loops->position[edge->from];
            if (position < start || loops->header[edge->from] == header + 1)
                continue;
            loops->header[edge->from] = header + 1;
            loops->scratch[depth++] = edge->from;
            end = position > end ? position : end;
        }
    }
    return end;
}

/* Moves the blocks that leave each loop after it. */
static void gather_loops(struct translator *translator, const struct loops *loops)
{
    unsigned *order = translator->order;
    int64_t effort = (int64_t)EFFORT_PER_BLOCK * translator->order_count;
    for (unsigned start = 0; start < translator->order_count && effort > 0; start++) {
        unsigned header = order[start], end = mark_loop(loops, header);
        unsigned kept = start, moved = 0;
        for (unsigned i = start; i <= end; i++) {
            if (loops->header[order[i]] == header + 1)
                order[kept++] = order[i];
            else
                loops->scratch[moved++] = order[i];
        }
        memcpy(order + kept, loops->scratch, moved * sizeof *order);
        for (unsigned i = start; i <= end; i++)
            loops->position[order[i]] = i;
        effort -= end - start;
    }
}

void order_blocks(struct translator *translator)
{
    find_blocks(translator);
    for (unsigned index = 0; index < translator->block_count; index++)
        find_successors(translator, index);
    reverse_postorder(translator);

    size_t count = translator->block_count;
    struct loops loops = {
        .predecessors = borrow(translator, count * sizeof(struct edge *)),
        .position = borrow(translator, count * sizeof(unsigned)),
        .header = borrow(translator, count * sizeof(unsigned)),
        .scratch = borrow(translator, count * sizeof(unsigned)),
    };
    for (unsigned position = 0; position < translator->order_count; position++) {
        unsigned index = translator->order[position];
        const struct basic_block *block = &translator->blocks[index];
        struct edge *edges = borrow(translator, block->successor_count * sizeof *edges);
        loops.position[index] = position;
        for (unsigned i = 0; i < block->successor_count; i++) {
            edges[i] = (struct edge){index, loops.predecessors[block->successors[i]]};
            loops.predecessors[block->successors[i]] = &edges[i];
        }
    }
    gather_loops(translator, &loops);
}
