/* Splits a function into basic blocks, and links them. */
#include "ptx/flow.h"

#include <stdlib.h>

static bool has_property(const struct ptx_statement *statement, unsigned properties)
{
    return statement->kind == PTX_INSTRUCTION && ptx_is(statement->form, properties);
}

static bool starts_block(const struct ptx_statement *statement)
{
    const struct ptx_statement *previous = statement->previous;
    return !previous || statement->kind == PTX_LABEL || statement->kind == PTX_TARGETS ||
           previous->kind == PTX_TARGETS || has_property(previous, PTX_JUMPS | PTX_ENDS);
}

static void connect(struct ptx_edge **spare, struct ptx_block *from, struct ptx_block *to)
{
    **spare = (struct ptx_edge){from, to, from->out, to->in};
    from->out = to->in = (*spare)++;
}

/* `next` is the block that control falls into, or NULL at the end. */
static void link_block(struct ptx_flow *flow, struct ptx_edge **spare, struct ptx_block *block,
                       struct ptx_block *next)
{
    const struct ptx_statement *last = block->last;
    const bool is_table = last->kind == PTX_TARGETS;
    if (is_table || has_property(last, PTX_JUMPS))
        for (unsigned i = 0; i < last->operand_count; i++)
            if (last->operands[i].kind == PTX_OPERAND_LABEL)
                connect(spare, block,
                        &flow->blocks[flow->block_of[last->operands[i].label->index]]);
    const bool goes_on = !is_table && (last->guard || !has_property(last, PTX_JUMPS | PTX_ENDS));
    if (goes_on && next)
        connect(spare, block, next);
    block->may_leave = has_property(last, PTX_ENDS) || (goes_on && !next);
}

static void fill_blocks(struct ptx_flow *flow)
{
    unsigned count = 0;
    for (struct ptx_statement *statement = flow->function->body.first; statement;
         statement = statement->next) {
        if (starts_block(statement)) {
            flow->blocks[count] = (struct ptx_block){.index = count, .first = statement};
            count++;
        }
        flow->blocks[count - 1].last = statement;
        flow->block_of[statement->index] = count - 1;
    }
    struct ptx_edge *spare = flow->edges;
    struct ptx_block *next = NULL;
    while (count-- > 0) {
        struct ptx_block *block = &flow->blocks[count];
        link_block(flow, &spare, block, next);
        if (block->last->kind != PTX_TARGETS) /* a list declares; control passes over it */
            next = block;
    }
}

bool ptx_flow_build(struct ptx_flow *flow, const struct ptx_function *function, struct error *error)
{
    *flow = (struct ptx_flow){.function = function};
    size_t jumps = 0;
    for (const struct ptx_statement *statement = function->body.first; statement;
         statement = statement->next) {
        flow->block_count += starts_block(statement);
        if (statement->kind == PTX_TARGETS || has_property(statement, PTX_JUMPS))
            jumps += statement->operand_count;
    }
    flow->blocks = calloc(flow->block_count + 1, sizeof *flow->blocks);
    flow->block_of = calloc(function->statement_count + 1, sizeof *flow->block_of);
    flow->edges = calloc(flow->block_count + jumps + 1, sizeof *flow->edges);
    if (!flow->blocks || !flow->block_of || !flow->edges) {
        ptx_flow_free(flow);
        return error_set(error, "out of memory for the control flow of %.200s", function->name);
    }
    fill_blocks(flow);
    return true;
}

void ptx_flow_free(struct ptx_flow *flow)
{
    free(flow->blocks);
    free(flow->block_of);
    free(flow->edges);
    *flow = (struct ptx_flow){0};
}
