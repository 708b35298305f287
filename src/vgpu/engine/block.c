/* Runs one block for a turn, and notices when it can never finish by itself. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "vgpu/engine/state.h"

enum {
    TURN = 1 << 18,       /* warp instructions */
    UNWATCHED_TURNS = 16, /* most blocks end before this, and pay nothing for the watch */
    LONGEST_PERIOD = 1 << 12,
};

static struct vgpu_dim position(uint64_t number, struct vgpu_dim size)
{
    if (size.y == 1 && size.z == 1)
        return (struct vgpu_dim){(unsigned)number, 0, 0};
    return (struct vgpu_dim){(unsigned)(number % size.x), (unsigned)(number / size.x % size.y),
                             (unsigned)(number / size.x / size.y)};
}

static void place_in_grid(struct block *block, uint64_t number)
{
    const struct grid *grid = block->grid;
    struct vgpu_dim all = grid->launch.grid, size = grid->launch.cluster;
    struct vgpu_dim clusters = {all.x / size.x, all.y / size.y, all.z / size.z};
    block->rank = (unsigned)(number % grid->cluster_size);
    struct vgpu_dim outer = position(number / grid->cluster_size, clusters);
    struct vgpu_dim inner = position(block->rank, size);
    block->index = (struct vgpu_dim){outer.x * size.x + inner.x, outer.y * size.y + inner.y,
                                     outer.z * size.z + inner.z};
}

static struct block *take_spare(struct worker *worker)
{
    struct block *block = worker->last_retired;
    worker->last_retired = NULL;
    if (block)
        return block;
    pthread_mutex_lock(&worker->spares->lock);
    if ((block = worker->spares->first))
        worker->spares->first = block->next_spare;
    pthread_mutex_unlock(&worker->spares->lock);
    return block;
}

struct block *block_start(struct worker *worker, struct grid *grid, uint64_t number,
                          struct cluster *cluster, unsigned sm)
{
    struct block *block = take_spare(worker);
    if (!block && !(block = calloc(1, sizeof *block)))
        return NULL;
    memset(block, 0, offsetof(struct block, own_shared));
    block->grid = grid;
    block->alone = (struct cluster){.lock = PTHREAD_MUTEX_INITIALIZER, .live = grid->threads};
    block->cluster = cluster ? cluster : &block->alone;
    block->sm = sm;
    block->warp_count = block->live_warps = (grid->threads + LANES - 1) / LANES;
    place_in_grid(block, number);

    bool started = cluster || buffer_reserve(&block->own_shared, grid->shared_end);
    block->shared = cluster ? cluster->shared + (size_t)block->rank * grid->room.shared
                            : block->own_shared.data;
    for (unsigned i = 0; started && i < block->warp_count; i++)
        started = warp_start(&block->warps[i], block, i);
    if (started)
        return block;
    block_retire(block, worker);
    return NULL;
}

void block_retire(struct block *block, struct worker *worker)
{
    worker_rest(worker);
    worker->last_retired = block;
}

void worker_rest(struct worker *worker)
{
    struct block *block = worker->last_retired;
    worker->last_retired = NULL;
    if (!block)
        return;
    for (unsigned i = 0; i < WARPS_PER_BLOCK; i++)
        warp_free(&block->warps[i]);
    buffer_free(&block->own_shared);
    pthread_mutex_lock(&worker->spares->lock);
    block->next_spare = worker->spares->first;
    worker->spares->first = block;
    pthread_mutex_unlock(&worker->spares->lock);
}

void spare_blocks_destroy(struct spare_blocks *spares)
{
    while (spares->first) {
        struct block *block = spares->first;
        spares->first = block->next_spare;
        free(block);
    }
    pthread_mutex_destroy(&spares->lock);
}

/* False if all its threads have exited. */
static bool describe_wait(const struct block *block, const char *cause, struct error *text)
{
    /* A warp that spins says more than one that waits for it at a barrier. */
    const struct warp *shown = NULL;
    for (const struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        if (warp->live && (!shown || (shown->at_barrier && !warp->at_barrier)))
            shown = warp;
    }
    if (!shown)
        return false;
    const struct split *split = shown->current.mask ? &shown->current : &shown->parked[0];
    thread_describe(shown, split->pc, first_lane(split->mask), cause, text);
    return true;
}

void block_report_deadlock(const struct block *block, const char *cause)
{
    struct error text;
    if (describe_wait(block, cause, &text))
        grid_fail(block->grid, CUDA_ERROR_LAUNCH_TIMEOUT, "%s", text.message);
}

void block_warn_of_deadlock(const struct block *block, const char *cause)
{
    struct error text;
    if (describe_wait(block, cause, &text))
        log_message("%s", text.message);
}

static uint64_t hash_words(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + i, size - i < sizeof word ? size - i : sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

static uint64_t hash_split(uint64_t hash, const struct warp *warp, const struct split *split)
{
    const struct frame *frame = &split->frame;
    if (!split->mask)
        return hash;
    hash = hash_words(hash, split, sizeof *split);
    for (unsigned width = 0; width < WIDTH_COUNT; width++)
        hash = hash_words(hash, warp->stacks[width].data,
                          (size_t)frame->base[width] + frame->function->bank_bytes[width]);
    FOR_EACH_LANE(lane, warp->local ? split->mask : 0)
    hash = hash_words(hash, warp->local + (size_t)lane * warp->local_stride,
                      (size_t)frame->local + frame->function->local_bytes);
    return hash;
}

static uint64_t hash_block(const struct block *block)
{
    uint64_t hash = hash_words(0, block->shared, block->grid->shared_end);
    for (const struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        hash = hash_split(hash, warp, &warp->current);
        for (unsigned i = 0; i < warp->parked_count; i++)
            hash = hash_split(hash, warp, &warp->parked[i]);
    }
    return hash;
}

/* A block that returns to an earlier state, with no effect outside it, will go round for ever
 * unless someone else changes memory. This is Brent's way of finding a cycle. */
static void watch_for_spin(struct block *block)
{
    struct spin_watch *watch = &block->watch;
    if (block->progressed || block->read_time)
        *watch = (struct spin_watch){0};
    if (watch->turns < UNWATCHED_TURNS) {
        watch->turns++;
        return;
    }
    uint64_t hash = hash_block(block);
    if (hash == watch->saved_hash) {
        watch->stuck = true;
        watch->since_saved = 0;
    } else if (++watch->since_saved > watch->period_limit) {
        watch->stuck = false;
        watch->saved_hash = hash;
        watch->since_saved = 0;
        if (watch->period_limit < LONGEST_PERIOD)
            watch->period_limit = 2 * watch->period_limit + 1;
    }
}

struct round {
    unsigned used;
    bool worked, slept;
};

static struct round run_round(struct block *block)
{
    struct round round = {0};
    for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        if (!warp->live || warp->at_barrier)
            continue;
        if (warp->wake_time && host_nanoseconds() < warp->wake_time) {
            round.slept = true;
            continue;
        }
        warp->wake_time = 0;
        unsigned used = warp_run(warp);
        block->polled |= warp->polled;
        round.used += used + warp->at_barrier;
        round.worked |= (used || warp->at_barrier) && (!warp->polled || warp->budget > 0);
    }
    return round;
}

static enum turn run_turn(struct block *block)
{
    struct round round;
    unsigned used = 0;
    do {
        round = run_round(block);
        used += round.used;
    } while (block->live_warps && round.worked && used < TURN);
    if (!block->live_warps)
        return TURN_FINISHED;
    if (!round.used && !round.slept) {
        block_report_deadlock(block, "deadlock: threads wait for others that will never come");
        return TURN_FINISHED;
    }
    if (!used)
        return TURN_IDLE;
    watch_for_spin(block);
    return block->watch.stuck ? TURN_IDLE : TURN_WORKED;
}

enum turn block_run(struct block *block, struct worker *worker)
{
    block->worker = worker;
    block->progressed = block->read_time = block->polled = false;
    worker_refresh_ranges(worker);
    if (setjmp(worker->on_fault))
        return TURN_FINISHED;
    return run_turn(block);
}
