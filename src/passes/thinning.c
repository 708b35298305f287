/* Seeded places for count=N.
 *
 * Threads race for the N faults, so the first site that is armed gets them. A site is armed with
 * probability N / m, where m is the least number of sites that a thread passes from there to its
 * end. That makes the first one uniform along a path, and the last N of every path certain. */
#include <stdlib.h>

#include "passes/sites.h"
#include "ptx/flow.h"

enum {
    HORIZON = 256
}; /* distances stop here, which keeps places early and this search linear */

struct block_distance {
    unsigned own;    /* sites in the block */
    unsigned beyond; /* the fewest after it */
    bool is_pending;
};

static bool is_certain(const struct site *site)
{
    return !site->instruction->guard && site->space == ANY_SPACE;
}

static void measure(const struct ptx_flow *flow, struct block_distance *distances,
                    unsigned *pending)
{
    size_t count = 0;
    for (unsigned i = 0; i < flow->block_count; i++) {
        distances[i].is_pending = flow->blocks[i].may_leave;
        distances[i].beyond = distances[i].is_pending ? 0 : HORIZON;
        if (distances[i].is_pending)
            pending[count++] = i;
    }
    while (count > 0) {
        const unsigned block = pending[--count];
        const unsigned distance = distances[block].own + distances[block].beyond;
        distances[block].is_pending = false;
        for (const struct ptx_edge *edge = flow->blocks[block].in; edge; edge = edge->next_in) {
            struct block_distance *earlier = &distances[edge->from->index];
            if (distance >= earlier->beyond)
                continue;
            earlier->beyond = distance;
            if (!earlier->is_pending)
                pending[count++] = edge->from->index;
            earlier->is_pending = true;
        }
    }
}

static bool thin_one(struct site_list *list, const struct ptx_flow *flow, const struct fault *fault,
                     unsigned number)
{
    struct block_distance *distances = calloc(flow->block_count + 1, sizeof *distances);
    unsigned *pending = calloc(flow->block_count + 1, sizeof *pending);
    const bool has_memory = distances && pending;
    for (size_t i = 0; has_memory && i < list->count; i++)
        if (list->sites[i].fault == number && is_certain(&list->sites[i]))
            distances[flow->block_of[list->sites[i].instruction->index]].own++;
    if (has_memory)
        measure(flow, distances, pending);

    size_t kept = 0;
    for (size_t i = 0, ordinal = 0; has_memory && i < list->count; i++) {
        const struct site *site = &list->sites[i];
        if (site->fault == number) {
            struct block_distance *block = &distances[flow->block_of[site->instruction->index]];
            block->own -= is_certain(site);
            const unsigned after = block->own + block->beyond;
            const unsigned chances = after < HORIZON ? after + 1 : HORIZON;
            if (fault_random(fault, (uint64_t)number << 32 | ordinal++) % chances >= fault->count)
                continue;
        }
        list->sites[kept++] = *site;
    }
    list->count = has_memory ? kept : list->count;
    free(distances);
    free(pending);
    return has_memory;
}

/* With any other condition, no site is sure to fire, so all stay armed. */
static bool has_only_a_count(const struct fault *fault)
{
    return fault->count && fault->rate == 0 && !fault->pattern_mask && fault->damage == DAMAGE_FLIP;
}

bool sites_thin(struct site_list *list, const struct ptx_function *function,
                const struct fault_list *faults, struct error *error)
{
    struct ptx_flow flow = {0};
    bool done = true;
    for (unsigned i = 0; done && list->count && i < faults->count; i++)
        if (has_only_a_count(&faults->faults[i]))
            done = (flow.blocks || ptx_flow_build(&flow, function, error)) &&
                   (thin_one(list, &flow, &faults->faults[i], i) ||
                    error_set(error, "out of memory for the PTX"));
    ptx_flow_free(&flow);
    return done;
}
