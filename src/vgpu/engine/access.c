/* Turns a kernel's addresses into the host's, or into CUDA's errors. */
#include <inttypes.h>
#include <string.h>

#include "vgpu/engine/state.h"

void worker_refresh_ranges(struct worker *worker)
{
    uint64_t generation = range_generation;
    if (worker->range_generation == generation)
        return;
    worker->range_generation = generation;
    memset(worker->hints, 0, sizeof worker->hints);
    memset(worker->recent, 0, sizeof worker->recent);
}

static bool holds(const struct window *window, uint64_t address)
{
    return address - window->start < window->size;
}

static struct window find_global(struct worker *worker, uint64_t address)
{
    for (unsigned i = 0; i < RECENT_RANGES; i++) {
        if (holds(&worker->recent[i], address))
            return worker->recent[i];
    }
    struct vgpu_range range;
    if (!vgpu_find_range((const void *)address, &range))
        return (struct window){0};
    /* Atomics on bytes are made of whole words. */
    struct window window = {.start = (uintptr_t)range.base,
                            .size = range.registered ? range.size : align_up(range.size, 4),
                            .host = range.base};
    worker->recent[worker->next_recent++ % RECENT_RANGES] = window;
    return window;
}

static struct window shared_window(const struct block *block, uint64_t address)
{
    const struct grid *grid = block->grid;
    uint64_t owner = address >> CLUSTER_RANK_SHIFT;
    struct window window = {.start = owner << CLUSTER_RANK_SHIFT, .size = grid->shared_end};
    if (owner > grid->cluster_size)
        return (struct window){0};
    ptrdiff_t distance = owner ? (ptrdiff_t)owner - 1 - block->rank : 0;
    window.host = block->shared + distance * (ptrdiff_t)grid->room.shared;
    return window;
}

static struct window window_in_space(struct warp *warp, enum ptx_space space, uint64_t address)
{
    const struct grid *grid = warp->block->grid;
    const struct frame *frame = &warp->current.frame;
    if (space == PTX_SPACE_PARAM)
        return (struct window){.size = grid->launch.kernel->info.parameter_bytes,
                               .host = grid->parameters};
    if (space == PTX_SPACE_LOCAL)
        return (struct window){.size = frame->local + frame->function->local_bytes,
                               .host = warp->local,
                               .lane_stride = warp->local_stride};
    return shared_window(warp->block, address);
}

struct window window_at(struct warp *warp, const struct op *op, enum ptx_space space,
                        uint64_t address)
{
    static const enum ptx_space windowed[] = {PTX_SPACE_SHARED, PTX_SPACE_LOCAL, PTX_SPACE_PARAM};
    if (window_of(space))
        return window_in_space(warp, space, address);
    for (unsigned i = 0; address >= SHARED_WINDOW && space == PTX_SPACE_GENERIC && i < 3; i++) {
        uint64_t start = window_of(windowed[i]);
        if (address - start < WINDOW_SIZE) {
            struct window window = window_in_space(warp, windowed[i], address - start);
            window.start += start;
            return window;
        }
    }
    struct worker *worker = warp->block->worker;
    struct window *hint = range_hint(worker, op);
    if (!holds(hint, address))
        *hint = find_global(worker, address);
    return *hint;
}

static const char *space_name(enum ptx_space space)
{
    static const char *const names[PTX_SPACE_COUNT] = {
        [PTX_SPACE_GENERIC] = "generic",
#define SPACE(id, name) [PTX_SPACE_##id] = (name),
#include "ptx/words.def"
    };
    return names[space];
}

void *locate(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
             uint64_t address, unsigned size)
{
    if (address & (size - 1))
        fault(warp, op, lane, CUDA_ERROR_MISALIGNED_ADDRESS,
              "misaligned access to %u bytes at %s address 0x%" PRIx64, size, space_name(space),
              address);
    struct window window = window_at(warp, op, space, address);
    uint64_t offset = address - window.start;
    if (offset >= window.size || window.size - offset < size)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              "out-of-bounds access to %u bytes at %s address 0x%" PRIx64, size, space_name(space),
              address);
    return window.host + offset + (size_t)lane * window.lane_stride;
}

uint64_t lane_address(const struct warp *warp, const struct op *op, unsigned index, unsigned lane)
{
    uint64_t address = read_lane(warp, op->in[index], lane) + (uint64_t)op->displacement[index];
    /* These spaces have 32-bit addresses, however wide the register. */
    bool narrow = op->in[index].width == WIDTH_32 || (index == 0 && window_of(op->space));
    return narrow ? (uint32_t)address : address;
}

void *locate_first(struct warp *warp, const struct op *op, unsigned lane, unsigned size)
{
    return locate(warp, op, lane, op->space, lane_address(warp, op, 0, lane), size);
}
