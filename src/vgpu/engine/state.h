/* What is running: grids, their blocks and warps, and the access that instructions have to them. */
#pragma once

#include <setjmp.h>

#include "vgpu/engine/module.h"

enum {
    WARPS_PER_BLOCK = VGPU_THREADS_PER_BLOCK / LANES,
    BARRIERS_PER_BLOCK = 16,
    CLUSTER_RANK_SHIFT = 24, /* shared addresses hold 0 here for the block's own, or a rank + 1 */
    RANGE_HINTS = 256,
    RECENT_RANGES = 8,
};

/* What a block takes of an SM, or what an SM has left. */
struct room {
    unsigned blocks, threads, registers, shared;
};

struct buffer {
    char *data;
    size_t size;
};

struct text {
    struct buffer buffer; /* zero after the text */
    size_t size;
};

struct grid {
    struct grid *next;
    struct vgpu_device *device;
    struct vgpu_launch launch;
    struct room room;
    uint64_t id, block_count;
    unsigned threads, cluster_size;
    uint32_t shared_end;
    char *parameters;
    uint32_t (*thread_index)[3][LANES]; /* %tid of each warp */
    void *workspace;                    /* for cooperative groups */

    uint64_t first_block, block_step; /* the order in which they start */
    uint64_t started, finished;       /* blocks; under the device's lock */
    bool warned;                      /* of a possible deadlock; the same */
    uint64_t thread_instructions;
    struct vgpu_write chosen_write;
    uint64_t chosen_lot; /* of the block that made it */

    _Atomic CUresult status;
    pthread_mutex_t lock; /* for the rest */
    struct error failure;
    struct text printed, assertions;
};

struct cluster {
    pthread_mutex_t lock;
    unsigned live, arrived; /* threads */
    atomic_uint phase;      /* of its barrier */
    unsigned holders;       /* blocks; under the device's lock */
    char *shared;           /* of every block, so that it outlives each of them */
};

/* Where a function's values start in the warp's stacks. */
struct frame {
    struct function *function;
    uint32_t base[WIDTH_COUNT];
    uint32_t local;
};

enum split_state {
    SPLIT_READY,
    SPLIT_YIELDED, /* ready, but it was spinning: the others go first */
    SPLIT_AWAITS_LANES,
    SPLIT_AT_BARRIER,
};

/* Lanes of a warp that are at the same place. */
struct split {
    const struct op *pc;
    uint32_t mask;
    enum split_state state;
    struct frame frame;
};

struct warp {
    char *banks[BANK_COUNT];
    struct split current; /* runs, unless its mask is empty */
    struct block *block;
    uint32_t live;
    uint32_t carry;
    int32_t budget;  /* instructions until the next warp's turn */
    bool polled;     /* it may be waiting for someone */
    bool gave_way;   /* it surely is */
    bool at_barrier; /* all of it, and counted there */
    unsigned index;
    unsigned slices_diverged;
    uint64_t wake_time;
    uint32_t cluster_arrived; /* lanes that arrived in cluster_phase */
    unsigned cluster_phase;
    struct buffer stacks[WIDTH_COUNT];
    char *local; /* one lane's after another */
    uint32_t local_stride;
    unsigned parked_count;
    struct split parked[LANES];
};

struct barrier {
    unsigned arrived, expected; /* warps; none expected means all that live */
    uint32_t waiting;           /* a bit for each warp */
    unsigned voters, votes;
};

/* Addresses that are in one piece of the host's memory. */
struct window {
    uint64_t start, size;
    char *host;
    uint32_t lane_stride;
};

/* Finished blocks, without their buffers. Workers share them, since a block may end on another
 * than it began on. */
struct spare_blocks {
    pthread_mutex_t lock;
    struct block *first;
};

/* What each host thread keeps between blocks. */
struct worker {
    struct spare_blocks *spares;
    struct block *last_retired; /* the next to be used; it still has its buffers */
    jmp_buf on_fault;
    uint64_t range_generation;
    struct window hints[RANGE_HINTS]; /* the range that each op touched last */
    struct window recent[RECENT_RANGES];
    unsigned next_recent;
};

/* Looks for a block's state to repeat. */
struct spin_watch {
    uint64_t saved_hash;
    unsigned turns, since_saved, period_limit;
    bool stuck;
};

struct block {
    struct block *next_spare;
    struct grid *grid;
    struct worker *worker; /* during a turn */
    struct cluster *cluster;
    char *shared;
    struct vgpu_dim index;
    unsigned rank; /* in the cluster */
    unsigned sm;
    unsigned warp_count, live_warps;
    uint64_t thread_instructions;
    struct vgpu_write last_write; /* that others see, by its generic address */
    bool progressed;              /* in this turn: changed memory that others see, */
    bool read_time;
    bool polled; /* or may have waited for someone */
    struct spin_watch watch;
    struct barrier barriers[BARRIERS_PER_BLOCK];
    struct cluster alone; /* its cluster, if the grid has none */
    struct buffer own_shared;
    struct warp warps[WARPS_PER_BLOCK];
};

/* Operands */

static inline void *operand_data(const struct warp *warp, struct operand operand)
{
    return warp->banks[operand.bank] + operand.offset;
}

static inline uint32_t read_predicate(const struct warp *warp, struct operand operand)
{
    return *(const uint32_t *)operand_data(warp, operand) ^ -(uint32_t)operand.negated;
}

static inline void write_predicate(struct warp *warp, struct operand operand, uint32_t mask,
                                   uint32_t value)
{
    uint32_t *predicate = operand_data(warp, operand);
    *predicate = (*predicate & ~mask) | (value & mask);
}

static inline uint64_t read_lane(const struct warp *warp, struct operand operand, unsigned lane)
{
    if (operand.width == WIDTH_32)
        return ((const uint32_t *)operand_data(warp, operand))[lane];
    if (operand.width == WIDTH_64)
        return ((const uint64_t *)operand_data(warp, operand))[lane];
    return read_predicate(warp, operand) >> lane & 1;
}

static inline void write_lane(struct warp *warp, struct operand operand, unsigned lane,
                              uint64_t value)
{
    if (operand.width == WIDTH_32)
        ((uint32_t *)operand_data(warp, operand))[lane] = (uint32_t)value;
    else if (operand.width == WIDTH_64)
        ((uint64_t *)operand_data(warp, operand))[lane] = value;
    else
        write_predicate(warp, operand, 1U << lane, value ? ALL_LANES : 0);
}

static inline unsigned first_lane(uint32_t mask)
{
    return (unsigned)__builtin_ctz(mask);
}

/* Unlike the builtin, it needs no call on old hosts, and vectorises. */
static inline uint32_t count_ones(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    bits = (bits + (bits >> 4)) & 0x0f0f0f0f;
    bits += bits >> 8;
    return (bits + (bits >> 16)) & 0x3f;
}

static inline unsigned lane_count(uint32_t mask)
{
    return mask == ALL_LANES ? LANES : count_ones(mask);
}

/* A warp that may be waiting for someone soon gives way. */
static inline void note_poll(struct warp *warp)
{
    enum {
        POLL_COST = 256
    };
    warp->polled = true;
    warp->budget -= POLL_COST;
}

/* warp.c */

/* Readies the warp to run its grid's kernel. False if memory ran out. */
bool warp_start(struct warp *warp, struct block *block, unsigned index);

/* Runs it for one slice, and returns how much of its budget it used: 0 if it cannot run. */
unsigned warp_run(struct warp *warp);

/* Sets lanes aside. A FLOW_CONTROL function does so with the lanes that do not go on as
 * warp->current, whose pc is the next op. */
void warp_park(struct warp *warp, const struct op *pc, uint32_t mask, enum split_state state,
               const struct frame *frame);

/* Parks lanes that have nothing to do yet, and ends the warp's slice. */
void warp_give_way(struct warp *warp, const struct op *pc, uint32_t mask);

/* Makes room for the frame's values. False if memory ran out. */
bool warp_reserve(struct warp *warp, const struct frame *frame);
void warp_select_frame(struct warp *warp, const struct frame *frame);
void warp_free(struct warp *warp);

/* Gives the buffer at least that size, keeping its contents. */
bool buffer_reserve(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

/* collective.c: runs the ops whose lanes have all come. */
void collectives_resolve(struct warp *warp);
bool collective_is_complete(const struct warp *warp, const struct op *op, uint32_t mask);

/* ops/barrier.c */
void barrier_arrive_warp(struct warp *warp);
void barrier_note_exit(struct warp *warp, uint32_t mask);

/* block.c */

enum turn {
    TURN_FINISHED,
    TURN_WORKED,
    TURN_IDLE, /* asleep, or spinning to no effect */
};

/* `number` counts the grid's blocks cluster by cluster. NULL if memory ran out. */
struct block *block_start(struct worker *worker, struct grid *grid, uint64_t number,
                          struct cluster *cluster, unsigned sm);
enum turn block_run(struct block *block, struct worker *worker);
void block_retire(struct block *block, struct worker *worker);

/* Puts the worker's last block with the spares. */
void worker_rest(struct worker *worker);
void spare_blocks_destroy(struct spare_blocks *spares);

/* Ends the block's grid with a message that says where it waits. */
void block_report_deadlock(const struct block *block, const char *cause);

/* Says where it waits, and lets it go on. */
void block_warn_of_deadlock(const struct block *block, const char *cause);

/* fault.c */

/* The first failure of a grid is the one that it reports. */
void grid_fail(struct grid *grid, CUresult status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void thread_describe(const struct warp *warp, const struct op *op, unsigned lane, const char *cause,
                     struct error *text);
void thread_fail(const struct warp *warp, const struct op *op, unsigned lane, CUresult status,
                 const char *cause);

/* Fails the grid and leaves the block's turn. */
_Noreturn void fault(struct warp *warp, const struct op *op, unsigned lane, CUresult status,
                     const char *format, ...) __attribute__((format(printf, 5, 6)));

/* access.c */

static inline struct window *range_hint(struct worker *worker, const struct op *op)
{
    return &worker->hints[(uintptr_t)op / sizeof *op % RANGE_HINTS];
}

/* The window that holds an address of that space; its size is 0 if none does. */
struct window window_at(struct warp *warp, const struct op *op, enum ptx_space space,
                        uint64_t address);

/* The host's pointer for one lane's access, which must be aligned to its size; or a fault. */
void *locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
             uint64_t address, unsigned size);

/* The same for the op's first source, an address in the op's space. */
void *locate_first(struct warp *warp, const struct op *op, unsigned lane, unsigned size);

/* The address that source `index` and its displacement make. */
uint64_t lane_address(const struct warp *warp, const struct op *op, unsigned index, unsigned lane);

/* Forgets ranges that may have been freed. */
void worker_refresh_ranges(struct worker *worker);

/* memory.c: changes whenever a range goes away. */
extern _Atomic uint64_t range_generation;

/* ops/special.c */
uint64_t host_nanoseconds(void);
