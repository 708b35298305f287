/* Live registers. Each register is followed backwards from the blocks that read it until it meets
 * a write, so the time is that of writing the answer down. */
#include <stdlib.h>
#include <string.h>

#include "ptx/effects.h"
#include "ptx/flow.h"

static const size_t max_set_bytes = (size_t)1 << 30;

/* A block that reads a register before it writes it, or that writes it first. */
struct mention {
    unsigned block;
    bool reads;
    struct mention *next;
};

struct ptx_liveness {
    const struct ptx_flow *flow;
    unsigned *crossing; /* the registers that some block reads first; the others need no bits */
    size_t crossing_count;
    uint8_t *live_out; /* a bit for each crossing register and block */
};

struct survey {
    struct mention **mentions; /* by register */
    struct mention *pool;
    size_t count;
    unsigned block;
};

static void count_mention(void *context, struct ptx_register *reg, unsigned use)
{
    (void)reg;
    (void)use;
    ((struct survey *)context)->count++;
}

static void add_mention(void *context, struct ptx_register *reg, unsigned use)
{
    struct survey *survey = context;
    struct mention **first = &survey->mentions[reg->index];
    if (*first && (*first)->block == survey->block)
        return;
    survey->pool[survey->count] = (struct mention){survey->block, use & PTX_USE_READ, *first};
    *first = &survey->pool[survey->count++];
}

/* The caller reads the results that are registers. */
static void visit_results(const struct ptx_function *function, const struct ptx_block *block,
                          ptx_register_visitor *visit, void *context)
{
    for (const struct ptx_variable *result = block->may_leave ? function->results : NULL; result;
         result = result->next)
        if (result->reg)
            visit(context, result->reg, PTX_USE_READ);
}

static void walk(const struct ptx_flow *flow, ptx_register_visitor *visit, struct survey *survey)
{
    survey->count = 0;
    for (survey->block = 0; survey->block < flow->block_count; survey->block++) {
        const struct ptx_block *block = &flow->blocks[survey->block];
        for (const struct ptx_statement *at = block->first; at != block->last->next; at = at->next)
            ptx_visit_registers(at, visit, survey);
        visit_results(flow->function, block, visit, survey);
    }
}

static size_t bit_for(const struct ptx_liveness *liveness, size_t slot, unsigned block)
{
    return slot * liveness->flow->block_count + block;
}

/* `settled[block] == slot + 1` once the register's state at the block's start is known. */
static void spread(struct ptx_liveness *liveness, size_t slot, const struct mention *mention,
                   size_t *settled, unsigned *pending)
{
    size_t count = 0;
    for (; mention; mention = mention->next) {
        settled[mention->block] = slot + 1;
        if (mention->reads)
            pending[count++] = mention->block;
    }
    while (count > 0) {
        const struct ptx_block *block = &liveness->flow->blocks[pending[--count]];
        for (const struct ptx_edge *edge = block->in; edge; edge = edge->next_in) {
            const unsigned from = edge->from->index;
            const size_t bit = bit_for(liveness, slot, from);
            liveness->live_out[bit / 8] |= 1U << bit % 8;
            if (settled[from] != slot + 1)
                pending[count++] = from;
            settled[from] = slot + 1;
        }
    }
}

static bool solve(struct ptx_liveness *liveness, struct mention *const *mentions)
{
    const struct ptx_flow *flow = liveness->flow;
    for (unsigned i = 0; i < flow->function->register_count; i++) {
        const struct mention *mention = mentions[i];
        while (mention && !mention->reads)
            mention = mention->next;
        if (mention)
            liveness->crossing[liveness->crossing_count++] = i;
    }
    const size_t bytes = liveness->crossing_count * flow->block_count / 8 + 1;
    liveness->live_out = bytes <= max_set_bytes ? calloc(bytes, 1) : NULL;
    size_t *settled = calloc(flow->block_count + 1, sizeof *settled);
    unsigned *pending = calloc(flow->block_count + 1, sizeof *pending);
    const bool has_memory = liveness->live_out && settled && pending;
    for (size_t slot = 0; has_memory && slot < liveness->crossing_count; slot++)
        spread(liveness, slot, mentions[liveness->crossing[slot]], settled, pending);
    free(settled);
    free(pending);
    return has_memory;
}

struct ptx_liveness *ptx_liveness_build(const struct ptx_flow *flow, struct error *error)
{
    const size_t registers = flow->function->register_count + 1;
    struct survey survey = {0};
    walk(flow, count_mention, &survey);
    survey.pool = calloc(survey.count + 1, sizeof *survey.pool);
    survey.mentions = (struct mention **)calloc(registers, sizeof(struct mention *));
    struct ptx_liveness *liveness = calloc(1, sizeof *liveness + registers * sizeof(unsigned));
    bool solved = false;
    if (survey.pool && survey.mentions && liveness) {
        *liveness = (struct ptx_liveness){.flow = flow, .crossing = (unsigned *)(liveness + 1)};
        walk(flow, add_mention, &survey);
        solved = solve(liveness, survey.mentions);
    }
    free(survey.pool);
    free((void *)survey.mentions);
    if (solved)
        return liveness;
    ptx_liveness_free(liveness);
    error_set(error, "not enough memory for the live registers of %.200s", flow->function->name);
    return NULL;
}

void ptx_liveness_free(struct ptx_liveness *liveness)
{
    if (liveness)
        free(liveness->live_out);
    free(liveness);
}

static void end_life(void *live, struct ptx_register *reg, unsigned use)
{
    if (use & PTX_USE_WRITE)
        ((bool *)live)[reg->index] = false;
}

static void begin_life(void *live, struct ptx_register *reg, unsigned use)
{
    if (use & PTX_USE_READ)
        ((bool *)live)[reg->index] = true;
}

void ptx_live_after(const struct ptx_liveness *liveness, const struct ptx_statement *statement,
                    bool *live)
{
    const struct ptx_flow *flow = liveness->flow;
    const struct ptx_block *block = &flow->blocks[flow->block_of[statement->index]];
    memset(live, 0, flow->function->register_count);
    for (size_t slot = 0; slot < liveness->crossing_count; slot++) {
        const size_t bit = bit_for(liveness, slot, block->index);
        live[liveness->crossing[slot]] = liveness->live_out[bit / 8] >> bit % 8 & 1;
    }
    visit_results(flow->function, block, begin_life, live);
    for (const struct ptx_statement *at = block->last; at != statement; at = at->previous) {
        ptx_visit_registers(at, end_life, live);
        ptx_visit_registers(at, begin_life, live);
    }
}
