/* Asynchronous copies and mbarriers. A copy is complete as soon as it is issued, which is one of
 * the timings that PTX allows. */
#include "vgpu/engine/ops/ops.h"

/* An mbarrier's 64 bits. PTX keeps them opaque. */
union mbarrier {
    uint64_t bits;
    struct {
        int64_t bytes : 23; /* still to be copied in this phase */
        uint64_t pending : 20, expected : 20, phase : 1;
    };
};

struct change {
    uint32_t arrivals, dropped;
    int32_t bytes;
};

/* Returns its state before the change. */
static uint64_t change_barrier(struct warp *warp, const struct op *op, unsigned lane,
                               unsigned source, struct change change)
{
    enum ptx_space space = op->space == PTX_SPACE_GENERIC ? PTX_SPACE_GENERIC : PTX_SPACE_SHARED;
    uint64_t address = lane_address(warp, op, source, lane);
    _Atomic uint64_t *place = locate(warp, op, lane, space, address, sizeof *place);
    union mbarrier old = {.bits = *place}, new;
    do {
        new = old;
        new.bytes += change.bytes;
        new.expected -= change.dropped;
        new.pending -= change.arrivals;
        if (!new.pending && !new.bytes) {
            new.pending = new.expected;
            new.phase = !new.phase;
        }
    } while (!atomic_compare_exchange_weak(place, &old.bits, new.bits));
    note_write(warp, space, address, sizeof *place);
    return old.bits;
}

static void run_init(struct warp *warp, const struct op *op, uint32_t mask)
{
    FOR_EACH_LANE(lane, mask)
    {
        uint32_t count = (uint32_t)read_lane(warp, op->in[1], lane);
        union mbarrier barrier = {.pending = count, .expected = count};
        *(_Atomic uint64_t *)locate_first(warp, op, lane, sizeof barrier) = barrier.bits;
    }
}

enum {
    ARRIVES = 1,
    DROPS = 2,
    EXPECTS_BYTES = 4,
    COMPLETES_BYTES = 8,
};

static void run_change(struct warp *warp, const struct op *op, uint32_t mask)
{
    FOR_EACH_LANE(lane, mask)
    {
        uint32_t count = op->in_count > 1 ? (uint32_t)read_lane(warp, op->in[1], lane) : 1;
        struct change change = {0};
        if (op->variant & (EXPECTS_BYTES | COMPLETES_BYTES)) {
            change.bytes = (int32_t)(op->variant & EXPECTS_BYTES ? count : -count);
            count = 1;
        }
        change.arrivals = op->variant & ARRIVES ? count : 0;
        change.dropped = op->variant & DROPS ? count : 0;
        uint64_t state = change_barrier(warp, op, lane, 0, change);
        if (op->out_count)
            write_lane(warp, op->out[0], lane, state);
    }
}

enum {
    BY_STATE,
    BY_PARITY
};

static void run_test(struct warp *warp, const struct op *op, uint32_t mask)
{
    bool all_complete = true;
    FOR_EACH_LANE(lane, mask)
    {
        union mbarrier now = {.bits =
                                  *(_Atomic uint64_t *)locate_first(warp, op, lane, sizeof now)};
        union mbarrier then = {.bits = read_lane(warp, op->in[1], lane)};
        bool complete = now.phase != (op->variant == BY_PARITY ? then.bits & 1 : then.phase);
        write_lane(warp, op->out[0], lane, complete);
        all_complete &= complete;
    }
    if (!all_complete)
        note_poll(warp);
}

static uint64_t pending_count(const struct op *op, const uint64_t *in)
{
    (void)op;
    return ((union mbarrier){.bits = in[0]}).pending;
}

/* The last source, if there is one more, is how much to read, or a predicate to read nothing. */
static void run_copy(struct warp *warp, const struct op *op, uint32_t mask)
{
    FOR_EACH_LANE(lane, mask)
    {
        uint32_t size = (uint32_t)read_lane(warp, op->in[2], lane);
        uint32_t read = (uint32_t)read_lane(warp, op->in[op->in_count - 1], lane);
        if (op->in[op->in_count - 1].width == WIDTH_PREDICATE)
            read = read ? 0 : size;
        if ((size != 4 && size != 8 && size != 16) || read > size)
            fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "copy of %u bytes into %u", read,
                  size);
        uint8_t *to = locate_first(warp, op, lane, size);
        uint64_t from = lane_address(warp, op, 1, lane);
        if (read == size)
            memcpy(to, locate(warp, op, lane, PTX_SPACE_GLOBAL, from, size), size);
        for (uint32_t i = 0; read < size && i < size; i++)
            to[i] =
                i < read ? *(uint8_t *)locate(warp, op, lane, PTX_SPACE_GLOBAL, from + i, 1) : 0;
    }
}

static void run_bulk_copy(struct warp *warp, const struct op *op, uint32_t mask)
{
    enum {
        PIECE = 16
    };
    FOR_EACH_LANE(lane, mask)
    {
        uint64_t to = lane_address(warp, op, 0, lane), from = lane_address(warp, op, 1, lane);
        uint32_t size = (uint32_t)read_lane(warp, op->in[2], lane);
        for (uint64_t i = 0; i < size; i += PIECE)
            memmove(locate(warp, op, lane, op->form->space, to + i, PIECE),
                    locate(warp, op, lane, op->form->source_space, from + i, PIECE), PIECE);
        note_write(warp, op->form->space, to, size);
        if (op->in_count > 3)
            change_barrier(warp, op, lane, 3, (struct change){.bytes = (int32_t)-size});
    }
}

#define MBARRIER(words, letters, ...)                                                              \
    WARP(MBARRIER, words " ?" SHARED " " ORDER " " SCOPE " b64", letters, __VA_ARGS__)

const struct instruction async_instructions[] = {
    MBARRIER("init", "=mi", run_init),
    MBARRIER("inval", "=m", run_nothing),
    MBARRIER("arrive ?noComplete", "l=mi?", run_change, .variant = ARRIVES),
    MBARRIER("arrive_drop ?noComplete", "l=mi?", run_change, .variant = ARRIVES | DROPS),
    MBARRIER("arrive expect_tx", "l=mi", run_change, .variant = ARRIVES | EXPECTS_BYTES),
    MBARRIER("arrive_drop expect_tx", "l=mi", run_change,
             .variant = ARRIVES | DROPS | EXPECTS_BYTES),
    MBARRIER("expect_tx", "=mi", run_change, .variant = EXPECTS_BYTES),
    MBARRIER("complete_tx", "=mi", run_change, .variant = COMPLETES_BYTES),
    MBARRIER("test_wait|try_wait", "p=mli?", run_test, .variant = BY_STATE),
    MBARRIER("test_wait|try_wait parity", "p=mii?", run_test, .variant = BY_PARITY),
    LANE(MBARRIER, "pending_count b64", "i=l", pending_count),
    WARP(CP, "async ca|cg " SHARED " global", "=mmix?", run_copy),
    WARP(CP, "async mbarrier arrive noinc ?" SHARED " b64", "=m", run_change, .variant = ARRIVES),
    WARP(CP, "async mbarrier arrive ?" SHARED " b64", "=m",
         run_nothing), /* adds one, and arrives */
    WARP(CP_COMMIT, "", "=", run_nothing),
    WARP(CP_WAIT_GROUP, "", "=i", run_nothing),
    WARP(CP_WAIT_ALL, "", "=", run_nothing),
    WARP(CP, "async bulk " SHARED " global|" SHARED " mbarrier::complete_tx::bytes", "=mmim",
         run_bulk_copy),
    WARP(CP, "async bulk global " SHARED " bulk_group", "=mmi", run_bulk_copy),
    WARP(CP, "async bulk commit_group|wait_group ?read", "=i?", run_nothing),
    WARP(CP, "async bulk prefetch L2 global", "=mi", run_nothing),
    {0},
};
