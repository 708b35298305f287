/* Runs one warp. Lanes that diverge become splits; the one that is furthest behind runs, so they
 * meet again where their paths join. A split that spins lets the others go first. */
#include <stdlib.h>
#include <string.h>

#include "vgpu/engine/state.h"

enum {
    SLICE = 4096,
    /* A slice ends at a backward branch, so as not to part lanes needlessly; or, in a recursion
     * with no loop, this much later. */
    OVERDRAFT = 1 << 20,
    /* Even lanes that show no sign of waiting give way after this many slices. */
    PATIENCE = 256,
    CACHE_LINE = 64,
};

bool buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size <= buffer->size && buffer->data)
        return true;
    size = align_up(size > 2 * buffer->size ? size : 2 * buffer->size, CACHE_LINE) + CACHE_LINE;
    char *data = aligned_alloc(CACHE_LINE, size);
    if (!data)
        return false;
    memset(data, 0, size);
    if (buffer->data)
        memcpy(data, buffer->data, buffer->size);
    free(buffer->data);
    *buffer = (struct buffer){data, size};
    return true;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

static bool reserve_local(struct warp *warp, uint32_t bytes)
{
    if (bytes <= warp->local_stride)
        return true;
    uint32_t doubled = 2 * warp->local_stride;
    /* An odd number of lines, so that the lanes do not all compete for one set of the cache. */
    uint32_t stride =
        (uint32_t)align_up(bytes > doubled ? bytes : doubled, CACHE_LINE) | CACHE_LINE;
    char *local = calloc(LANES, stride);
    if (!local)
        return false;
    for (size_t lane = 0; warp->local && lane < LANES; lane++)
        memcpy(local + lane * stride, warp->local + lane * warp->local_stride, warp->local_stride);
    free(warp->local);
    warp->local = local;
    warp->local_stride = stride;
    return true;
}

void warp_select_frame(struct warp *warp, const struct frame *frame)
{
    for (unsigned width = 0; width < WIDTH_COUNT; width++)
        warp->banks[width] = warp->stacks[width].data + frame->base[width];
    warp->banks[BANK_CONSTANT] = frame->function->constants;
}

bool warp_reserve(struct warp *warp, const struct frame *frame)
{
    const struct function *function = frame->function;
    bool reserved = reserve_local(warp, frame->local + function->local_bytes);
    for (unsigned width = 0; reserved && width < WIDTH_COUNT; width++)
        reserved = buffer_reserve(&warp->stacks[width],
                                  (size_t)frame->base[width] + function->bank_bytes[width]);
    if (reserved)
        warp_select_frame(warp, &warp->current.frame);
    return reserved;
}

bool warp_start(struct warp *warp, struct block *block, unsigned index)
{
    struct function *kernel = block->grid->launch.kernel->function;
    unsigned threads = block->grid->threads - index * LANES;
    warp->block = block;
    warp->index = index;
    warp->live = threads < LANES ? (1U << threads) - 1 : ALL_LANES;
    warp->current = (struct split){.pc = kernel->ops, .mask = warp->live, .frame.function = kernel};
    warp->parked_count = warp->slices_diverged = warp->cluster_arrived = 0;
    warp->at_barrier = false;
    warp->wake_time = 0;
    return warp_reserve(warp, &warp->current.frame);
}

void warp_free(struct warp *warp)
{
    for (unsigned width = 0; width < WIDTH_COUNT; width++)
        buffer_free(&warp->stacks[width]);
    free(warp->local);
    warp->local = NULL;
    warp->local_stride = 0;
}

static bool is_runnable(enum split_state state)
{
    return state == SPLIT_READY || state == SPLIT_YIELDED;
}

static bool same_frame(const struct frame *a, const struct frame *b)
{
    return !memcmp(a, b, sizeof *a);
}

void warp_park(struct warp *warp, const struct op *pc, uint32_t mask, enum split_state state,
               const struct frame *frame)
{
    for (unsigned i = 0; i < warp->parked_count; i++) {
        struct split *split = &warp->parked[i];
        bool alike = split->state == state || (is_runnable(state) && is_runnable(split->state));
        if (split->pc == pc && alike && same_frame(&split->frame, frame)) {
            split->mask |= mask;
            if (state == SPLIT_YIELDED)
                split->state = state;
            return;
        }
    }
    warp->parked[warp->parked_count++] = (struct split){pc, mask, state, *frame};
}

void warp_give_way(struct warp *warp, const struct op *pc, uint32_t mask)
{
    warp->current.mask &= ~mask;
    warp_park(warp, pc, mask, SPLIT_YIELDED, &warp->current.frame);
    warp->polled = warp->gave_way = true;
    warp->budget = warp->budget < 0 ? warp->budget : 0;
}

/* Every function has a 64-bit register, so a higher base means a deeper call. */
static bool is_behind(const struct split *a, const struct split *b)
{
    uint32_t a_depth = a->frame.base[WIDTH_64], b_depth = b->frame.base[WIDTH_64];
    return a_depth != b_depth ? a_depth > b_depth : (uintptr_t)a->pc < (uintptr_t)b->pc;
}

static bool take_ready_split(struct warp *warp)
{
    struct split *best = NULL;
    for (unsigned i = 0; i < warp->parked_count; i++) {
        struct split *split = &warp->parked[i];
        if (split->state == SPLIT_READY && (!best || is_behind(split, best)))
            best = split;
    }
    if (!best)
        return false;
    warp->current = *best;
    *best = warp->parked[--warp->parked_count];
    warp_select_frame(warp, &warp->current.frame);
    return true;
}

/* Finds lanes to run when the current split has none. */
static bool resume(struct warp *warp)
{
    if (take_ready_split(warp))
        return true;
    collectives_resolve(warp);
    uint32_t at_barrier = 0;
    for (unsigned i = 0; i < warp->parked_count; i++) {
        struct split *split = &warp->parked[i];
        if (split->state == SPLIT_YIELDED)
            split->state = SPLIT_READY;
        if (split->state == SPLIT_AT_BARRIER)
            at_barrier |= split->mask;
    }
    if (at_barrier && at_barrier == warp->live)
        barrier_arrive_warp(warp);
    return take_ready_split(warp);
}

static void park_current(struct warp *warp, enum split_state state)
{
    struct split *current = &warp->current;
    warp_park(warp, current->pc, current->mask, state, &current->frame);
    current->mask = 0;
}

/* Joins the splits that the current one has reached, and waits for those that it has passed.
 * Lanes that join a split that has yielded yield too, or a spin could starve the rest. */
static void reconverge(struct warp *warp)
{
    struct split *current = &warp->current;
    for (unsigned i = 0; i < warp->parked_count; i++) {
        struct split *split = &warp->parked[i];
        bool reached = split->pc == current->pc && same_frame(&split->frame, &current->frame);
        if (reached && split->state == SPLIT_READY) {
            current->mask |= split->mask;
            *split = warp->parked[--warp->parked_count];
            i--;
        } else if (reached ? split->state == SPLIT_YIELDED
                           : split->state == SPLIT_READY && is_behind(split, current)) {
            park_current(warp, SPLIT_READY);
            return;
        }
    }
}

static void branch(struct warp *warp, const struct op *op, uint32_t taken)
{
    struct split *current = &warp->current;
    uint32_t fallen = current->mask & ~taken;
    if (!fallen) {
        current->pc = op->target;
    } else if (op->target <= op) {
        warp_park(warp, op + 1, fallen, SPLIT_READY, &current->frame);
        current->pc = op->target;
        current->mask = taken;
    } else {
        warp_park(warp, op->target, taken, SPLIT_READY, &current->frame);
        current->mask = fallen;
    }
}

static void run_collective(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (mask == warp->live || collective_is_complete(warp, op, mask)) {
        op->run(warp, op, mask);
        return;
    }
    warp->current.mask &= ~mask;
    warp_park(warp, op, mask, SPLIT_AWAITS_LANES, &warp->current.frame);
    collectives_resolve(warp);
}

static uint32_t guarded(const char *predicates, const struct op *op, uint32_t active)
{
    uint32_t guard = *(const uint32_t *)(predicates + op->guard);
    return active & ((guard & op->guard_keep) ^ op->guard_flip);
}

/* Runs the current split up to the next op that can move lanes, then that op, which it returns. */
static const struct op *run_stretch(struct warp *warp)
{
    const struct op *op = warp->current.pc;
    const char *predicates = warp->banks[WIDTH_PREDICATE];
    uint32_t active = warp->current.mask, mask;
    for (; (mask = guarded(predicates, op, active)), op->flow == FLOW_STRAIGHT; op++) {
        if (mask)
            op->run(warp, op, mask);
    }
    warp->block->thread_instructions += (uint64_t)op->weight * lane_count(active);
    warp->budget -= (int32_t)op->weight + 1;
    warp->current.pc = op + 1;
    if (!mask)
        return op;
    if (op->flow == FLOW_BRANCH)
        branch(warp, op, mask);
    else if (op->flow == FLOW_CONTROL)
        op->run(warp, op, mask);
    else
        run_collective(warp, op, mask);
    return op;
}

static void end_slice(struct warp *warp)
{
    if (!warp->parked_count) {
        warp->slices_diverged = 0;
    } else if (warp->current.mask && (warp->polled || ++warp->slices_diverged >= PATIENCE)) {
        warp->slices_diverged = 0;
        park_current(warp, SPLIT_YIELDED);
    }
}

unsigned warp_run(struct warp *warp)
{
    warp->budget = SLICE;
    warp->polled = warp->gave_way = false;
    while (warp->current.mask || (warp->parked_count && resume(warp))) {
        const struct op *op = run_stretch(warp);
        if (warp->budget <= 0) {
            bool looped = (uintptr_t)warp->current.pc <= (uintptr_t)op && op->flow == FLOW_BRANCH;
            if (looped || warp->gave_way || (warp->budget < -OVERDRAFT && warp->current.mask)) {
                end_slice(warp);
                break;
            }
        }
        if (warp->parked_count && warp->current.mask)
            reconverge(warp);
    }
    return (unsigned)(SLICE - warp->budget);
}
