/* Loads and stores of every form, lane by lane, and questions about addresses. vector/memory.c
 * takes the common forms, and comes back here when a lane's address is in doubt. */
#include "vgpu/engine/ops/ops.h"

enum {
    MAX_ACCESS = 32
};

static unsigned access_size(struct warp *warp, const struct op *op, unsigned elements)
{
    unsigned size = op->bits / 8 * op->form->vector;
    if (size > MAX_ACCESS || elements != op->form->vector * (op->bits > 64 ? 2 : 1))
        run_unsupported(warp, op, warp->live);
    return size;
}

/* In one piece, as on the card: single-pass scans pair a flag with a value this way. */
static void copy_whole(void *to, const void *from, unsigned size)
{
    if (size == 16)
        _mm_storeu_ps(to, _mm_loadu_ps(from));
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, size);
}

void run_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    unsigned size = access_size(warp, op, op->out_count), part = size / op->out_count;
    if (op->polls)
        note_poll(warp);
    FOR_EACH_LANE(lane, mask)
    {
        _Alignas(16) char bytes[MAX_ACCESS + sizeof(uint64_t)] = {0};
        copy_whole(bytes, locate_first(warp, op, lane, size), size);
        atomic_signal_fence(memory_order_seq_cst);
        for (unsigned i = 0; i < op->out_count; i++) {
            uint64_t value;
            memcpy(&value, bytes + i * part, sizeof value);
            write_lane(warp, op->out[i], lane, extend(value, 8 * part, op->is_signed));
        }
    }
}

void run_store(struct warp *warp, const struct op *op, uint32_t mask)
{
    unsigned count = op->in_count - 1U, size = access_size(warp, op, count), part = size / count;
    FOR_EACH_LANE(lane, mask)
    {
        _Alignas(16) char bytes[MAX_ACCESS + sizeof(uint64_t)];
        for (unsigned i = 0; i < count; i++) {
            uint64_t value = read_lane(warp, op->in[1 + i], lane);
            memcpy(bytes + i * part, &value, sizeof value);
        }
        atomic_signal_fence(memory_order_seq_cst);
        copy_whole(locate_first(warp, op, lane, size), bytes, size);
        note_write(warp, op->space, lane_address(warp, op, 0, lane), size);
    }
}

static uint64_t convert_address(const struct op *op, const uint64_t *in)
{
    uint64_t window = window_of(op->form->space);
    return ptx_has(op->form, PTX_MOD_TO) ? in[0] - window : in[0] + window;
}

static unsigned rank_of(const struct block *block, uint64_t address)
{
    unsigned owner = (uint32_t)address >> CLUSTER_RANK_SHIFT;
    return owner ? owner - 1 : block->rank;
}

static void run_test_space(struct warp *warp, const struct op *op, uint32_t mask)
{
    enum ptx_space space = op->form->space;
    FOR_EACH_LANE(lane, mask)
    {
        uint64_t address = read_lane(warp, op->in[0], lane);
        bool inside = window_of(space) ? address - window_of(space) < WINDOW_SIZE
                                       : address < SHARED_WINDOW || address >= PARAM_WINDOW;
        if (space == PTX_SPACE_SHARED)
            inside &= rank_of(warp->block, address) == warp->block->rank;
        if (space == PTX_SPACE_CONST)
            inside = module_holds_constant(warp->current.frame.function->module, address);
        write_lane(warp, op->out[0], lane, inside);
    }
}

static void run_map_to_rank(struct warp *warp, const struct op *op, uint32_t mask)
{
    const uint64_t rank_field = UINT64_C(0xff) << CLUSTER_RANK_SHIFT;
    FOR_EACH_LANE(lane, mask)
    {
        uint32_t rank = (uint32_t)read_lane(warp, op->in[1], lane);
        uint64_t owner = rank == warp->block->rank ? 0 : rank < 0xff ? rank + 1 : 0xff;
        write_lane(warp, op->out[0], lane,
                   (read_lane(warp, op->in[0], lane) & ~rank_field) | owner << CLUSTER_RANK_SHIFT);
    }
}

static void run_get_rank(struct warp *warp, const struct op *op, uint32_t mask)
{
    FOR_EACH_LANE(lane, mask)
    write_lane(warp, op->out[0], lane, rank_of(warp->block, read_lane(warp, op->in[0], lane)));
}

static uint64_t no_policy(const struct op *op, const uint64_t *in)
{
    (void)op, (void)in;
    return 0;
}

#define STORED "b8|u8|s8|b128|" ANY16 "|" ANY32 "|" ANY64
#define ACCESS "?" SPACES " " ORDER " " SCOPE " ?mmio ?v2|v4|v8 "

const struct instruction memory_instructions[] = {
    WARP(LD, ACCESS "?nc ?ca|cg|cs|lu|cv " STORED, "x*=m", run_load),
    WARP(LDU, "?global ?v2|v4 " STORED, "x*=m", run_load),
    WARP(ST, ACCESS "?wb|cg|cs|wt " STORED, "=mx*", run_store),
    LANE(CVTA, "?to " SPACES " u32|u64", "x=x", convert_address),
    WARP(ISSPACEP, SPACES, "p=x", run_test_space),
    WARP(MAPA, "?shared::cluster u32|u64", "x=xx", run_map_to_rank),
    WARP(GETCTARANK, "?shared::cluster u32|u64", "x=x", run_get_rank),
    /* Hints to caches that are not there. */
    WARP(PREFETCH, "?global|local ?L1|L2", "=m", run_nothing),
    WARP(PREFETCHU, "L1", "=m", run_nothing),
    WARP(APPLYPRIORITY, "?global", "=mx", run_nothing),
    WARP(DISCARD, "?global L2", "=mx", run_nothing),
    LANE(CREATEPOLICY, "fractional|cvt ?L2 b64", "x=x?", no_policy),
    {0},
};
