/* Places checkpoints in a kernel that has none: one in each outermost loop, where the fewest bytes
 * are live. It is taken every so many turns, so that it costs about a hundredth of the loop.
 * Any loop that logs gets one too, taken before the log leaves the GPU. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "passes/checkpoint_plan.h"
#include "ptx/flatten.h"

enum {
    GATE_INSTRUCTIONS = 400, /* what a checkpoint costs with no state, waiting included */
    INSTRUCTIONS_PER_WORD = 8,
    WORK_PER_CHECKPOINT = 100,
    TURNS_OF_INNER_LOOP = 32, /* a guess */
    ENTRIES_PER_REGION = 16,  /* for each thread */
    MOST_LOCAL_BYTES = 256,   /* with more, a large block's backup might not fit */
};

struct place {
    struct ptx_statement *after;
    unsigned words, period;
};

/* The last block that jumps back to `first` or to any block after it, or -1. */
static int end_of_loop(const struct ptx_flow *flow, unsigned first, unsigned *back_edges)
{
    int last = -1;
    for (unsigned i = first; i == first || (int)i <= last; i++) {
        for (const struct ptx_edge *edge = flow->blocks[i].in; edge; edge = edge->next_in) {
            const int from = (int)edge->from->index;
            *back_edges += from >= (int)i;
            last = from >= (int)i && from > last ? from : last;
        }
    }
    return last;
}

static unsigned live_words(const struct ptx_function *kernel, const bool *live)
{
    unsigned words = 0;
    for (unsigned i = 0; i < kernel->register_count; i++)
        words += live[i] ? (ptx_types[kernel->registers[i]->type].bits + 31) / 32 : 0;
    return words;
}

/* Among the starts of the blocks that every turn runs, and their barriers. */
static struct place best_place(const struct checkpoint_plan *plan, unsigned first, unsigned last,
                               const struct ptx_liveness *liveness, bool *live)
{
    struct place best = {.words = UINT_MAX};
    for (unsigned i = first; i <= last; i++) {
        const struct ptx_block *block = &plan->flow.blocks[i];
        if (plan->blocks[i].is_unsafe || !always_follows(plan, i, first))
            continue;
        for (struct ptx_statement *at = block->first; at != block->last->next; at = at->next) {
            if (at->kind != PTX_LABEL && !is_block_barrier(at))
                continue;
            ptx_live_after(liveness, at, live);
            const unsigned words = live_words(plan->kernel, live);
            if (words < best.words)
                best = (struct place){at, words, 0};
        }
    }
    return best;
}

static uint64_t local_bytes(const struct ptx_function *kernel)
{
    uint64_t bytes = 0;
    for (const struct ptx_statement *at = kernel->body.first; at; at = at->next)
        if (at->kind == PTX_DECLARATION && at->variable && at->variable->space == PTX_SPACE_LOCAL)
            bytes += at->variable->size;
    return bytes;
}

static unsigned entries_between(const struct checkpoint_plan *plan, const struct ptx_block *first,
                                const struct ptx_block *last)
{
    unsigned entries = 0;
    for (const struct ptx_statement *at = first->first; at != last->last->next; at = at->next) {
        const enum effect effect = plan->effects[at->index];
        if (effect == EFFECT_DEFERRED || is_logged(plan, effect))
            entries += (at->form->vector * ptx_types[at->form->types[0]].bits + 63) / 64;
    }
    return entries;
}

static unsigned choose_places(const struct checkpoint_plan *plan,
                              const struct ptx_liveness *liveness, bool *live, struct place *places)
{
    const struct ptx_flow *flow = &plan->flow;
    unsigned count = 0;
    int outer_end = -1;
    for (unsigned first = 0; first < flow->block_count; first++) {
        unsigned back_edges = 0;
        const int last = end_of_loop(flow, first, &back_edges);
        if (last < 0)
            continue;
        const unsigned entries = entries_between(plan, &flow->blocks[first], &flow->blocks[last]);
        if ((int)first <= outer_end && entries == 0)
            continue;
        outer_end = MAX(outer_end, last);
        struct place place = best_place(plan, first, (unsigned)last, liveness, live);
        const unsigned work =
            (flow->blocks[last].last->index - flow->blocks[first].first->index + 1) *
            (back_edges > 1 ? TURNS_OF_INNER_LOOP : 1);
        place.period =
            WORK_PER_CHECKPOINT * (GATE_INSTRUCTIONS + INSTRUCTIONS_PER_WORD * place.words) / work +
            1;
        if (entries > 0)
            place.period = MIN(place.period, MAX(ENTRIES_PER_REGION / entries, 1));
        if (place.after)
            places[count++] = place;
    }
    return count;
}

static void mark(const struct checkpoint_plan *plan, const struct place *place, unsigned number)
{
    struct ptx_cursor top = ptx_flat_start(plan->module, plan->kernel);
    ptx_emit(&top,
             ".reg .b32 %%ck_turns%u, " CHECKPOINT_MARK "$auto%u; .reg .pred %%ck_is_due%u;"
             "mov.u32 %%ck_turns%u, 0;",
             number, number, number, number);
    struct ptx_cursor here = ptx_after(plan->module, place->after);
    ptx_emit(&here,
             "add.u32 %%ck_turns%1$u, %%ck_turns%1$u, 1; setp.ge.u32 %%ck_is_due%1$u, "
             "%%ck_turns%1$u, %2$u;"
             "@!%%ck_is_due%1$u bra $ck_not_due%1$u; mov.u32 %%ck_turns%1$u, 0;"
             "$ck_due%1$u: mov.b32 " CHECKPOINT_MARK "$auto%1$u, 0; $ck_not_due%1$u:",
             number, place->period);
}

bool place_checkpoints(const struct checkpoint_plan *plan, struct error *error)
{
    if (local_bytes(plan->kernel) > MOST_LOCAL_BYTES)
        return true;
    struct ptx_liveness *liveness = ptx_liveness_build(&plan->flow, error);
    bool *live = calloc(plan->kernel->register_count + 1, sizeof *live);
    struct place *places = calloc(plan->flow.block_count, sizeof *places);
    const bool has_memory = liveness && live && places;
    for (unsigned i = has_memory ? choose_places(plan, liveness, live, places) : 0; i-- > 0;)
        mark(plan, &places[i], i);
    ptx_liveness_free(liveness);
    free(live);
    free(places);
    return has_memory || error_set(error, "out of memory for the PTX");
}
