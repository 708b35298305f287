/* Barriers of blocks and clusters, and fences. A warp arrives at a block's barrier when all its
 * lanes that have not exited are there. */
#include "vgpu/engine/ops/ops.h"

enum kind {
    SYNC,
    ARRIVE,
    REDUCE
};

static void run_barrier(struct warp *warp, const struct op *op, uint32_t mask)
{
    warp->current.mask &= ~mask;
    warp_park(warp, op, mask, SPLIT_AT_BARRIER, &warp->current.frame);
}

static uint64_t reduction(const struct op *op, const struct barrier *barrier)
{
    if (ptx_has(op->form, PTX_MOD_AND))
        return barrier->votes == barrier->voters;
    return barrier->votes;
}

static void release_warp(struct warp *warp, const struct barrier *barrier)
{
    for (struct split *split = warp->parked; split < warp->parked + warp->parked_count; split++) {
        const struct op *op = split->pc++;
        split->state = SPLIT_READY;
        if (op->variant != REDUCE)
            continue;
        warp_select_frame(warp, &split->frame);
        FOR_EACH_LANE(lane, split->mask)
        write_lane(warp, op->out[0], lane, reduction(op, barrier));
    }
    warp->at_barrier = false;
}

static void release_if_complete(struct block *block, struct barrier *barrier)
{
    unsigned waiting = lane_count(barrier->waiting);
    bool all_here = barrier->arrived >= (barrier->expected ? barrier->expected : block->live_warps);
    bool rest_exited = waiting == block->live_warps && block->live_warps < block->warp_count;
    if (!all_here && !rest_exited)
        return;
    FOR_EACH_LANE(index, barrier->waiting)
    release_warp(&block->warps[index], barrier);
    *barrier = (struct barrier){0};
}

/* The barrier that all the warp's splits name, or NULL: then it can never go on. */
static struct barrier *barrier_named(struct warp *warp)
{
    uint64_t named = 0;
    for (unsigned i = 0; i < warp->parked_count; i++) {
        const struct split *split = &warp->parked[i];
        warp_select_frame(warp, &split->frame);
        uint64_t number = read_lane(warp, split->pc->in[0], first_lane(split->mask));
        if (number >= BARRIERS_PER_BLOCK)
            fault(warp, split->pc, first_lane(split->mask), CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "there is no barrier %u", (unsigned)number);
        if (i && number != named)
            return NULL;
        named = number;
    }
    return &warp->block->barriers[named];
}

void barrier_arrive_warp(struct warp *warp)
{
    struct barrier *barrier = barrier_named(warp);
    warp->at_barrier = true;
    if (!barrier)
        return;
    bool waits = false;
    for (struct split *split = warp->parked; split < warp->parked + warp->parked_count; split++) {
        const struct op *op = split->pc;
        warp_select_frame(warp, &split->frame);
        waits |= op->variant != ARRIVE;
        if (op->in_count - (op->variant == REDUCE) == 2)
            barrier->expected =
                (unsigned)align_up(read_lane(warp, op->in[1], first_lane(split->mask)), LANES) /
                LANES;
        if (op->variant != REDUCE)
            continue;
        barrier->voters += lane_count(split->mask);
        barrier->votes += lane_count(split->mask & read_predicate(warp, op->in[op->in_count - 1]));
    }
    barrier->arrived++;
    if (waits)
        barrier->waiting |= 1U << warp->index;
    else
        release_warp(warp, barrier);
    release_if_complete(warp->block, barrier);
}

/* The lanes that have arrived at the cluster's barrier in its current phase. */
static uint32_t arrived_in_cluster(const struct warp *warp, unsigned phase)
{
    return warp->cluster_phase == phase ? warp->cluster_arrived : 0;
}

static void update_cluster(struct warp *warp, uint32_t arriving, uint32_t exiting)
{
    struct cluster *cluster = warp->block->cluster;
    pthread_mutex_lock(&cluster->lock);
    uint32_t before = arrived_in_cluster(warp, cluster->phase);
    warp->cluster_phase = cluster->phase;
    warp->cluster_arrived = (before | arriving) & ~exiting;
    cluster->arrived += lane_count(warp->cluster_arrived) - lane_count(before);
    cluster->live -= lane_count(exiting);
    if (cluster->arrived == cluster->live) {
        cluster->arrived = 0;
        cluster->phase++;
    }
    pthread_mutex_unlock(&cluster->lock);
}

void barrier_note_exit(struct warp *warp, uint32_t mask)
{
    struct block *block = warp->block;
    if (block->cluster == &block->alone && !block->alone.arrived)
        block->alone.live -= lane_count(mask);
    else
        update_cluster(warp, 0, mask);
    if (warp->live)
        return;
    block->live_warps--;
    for (unsigned i = 0; i < BARRIERS_PER_BLOCK; i++) {
        if (block->barriers[i].waiting)
            release_if_complete(block, &block->barriers[i]);
    }
}

static void run_cluster_arrive(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)op;
    update_cluster(warp, mask, 0);
    warp->block->progressed = true;
}

static void run_cluster_wait(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (mask & arrived_in_cluster(warp, warp->block->cluster->phase))
        warp_give_way(warp, op, mask);
}

static void run_fence(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)warp, (void)op, (void)mask;
    atomic_thread_fence(memory_order_seq_cst);
}

#define BARRIER(name, words, letters, kind)                                                        \
    WARP(name, "?cta ?aligned " words, letters, run_barrier, .variant = kind, .flow = FLOW_CONTROL)

const struct instruction barrier_instructions[] = {
    BARRIER(BAR, "sync", "=ii?", SYNC),
    BARRIER(BAR, "arrive", "=ii", ARRIVE),
    BARRIER(BAR, "red popc|and|or u32|pred", "x=ii?p", REDUCE),
    BARRIER(BARRIER, "sync", "=ii?", SYNC),
    BARRIER(BARRIER, "arrive", "=ii", ARRIVE),
    BARRIER(BARRIER, "red popc|and|or u32|pred", "x=ii?p", REDUCE),
    WARP(BAR, "warp sync", "=i", run_nothing, .flow = FLOW_MEMBERS),
    WARP(BARRIER, "cluster arrive ?aligned " ORDER, "=", run_cluster_arrive),
    WARP(BARRIER, "cluster wait ?aligned " ORDER, "=", run_cluster_wait, .flow = FLOW_CONTROL),
    WARP(MEMBAR, "cta", "=", run_nothing), /* one host thread at a time runs a block */
    WARP(MEMBAR, "gl|sys", "=", run_fence),
    WARP(MEMBAR, "proxy alias", "=", run_fence),
    WARP(FENCE,
         "?sc|mbarrier_init ?sync_restrict::shared::cta|sync_restrict::shared::cluster " ORDER
         " " SCOPE,
         "=", run_fence),
    WARP(FENCE, "proxy alias|async ?global|" SHARED, "=", run_fence),
    {0},
};
