/* Special registers. */
#include <time.h>

#include "vgpu/engine/device.h"
#include "vgpu/engine/ops/ops.h"

uint64_t host_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* A kernel that watches the time is waiting, but not for ever. */
static uint64_t read_time(struct warp *warp)
{
    note_poll(warp);
    warp->block->read_time = true;
    return host_nanoseconds();
}

static unsigned axis_of(struct vgpu_dim dim, unsigned axis)
{
    return axis == 0 ? dim.x : axis == 1 ? dim.y : dim.z;
}

/* The registers that have an x, a y and a z. */
static uint64_t geometry(const struct block *block, int special)
{
    const struct vgpu_launch *launch = &block->grid->launch;
    unsigned axis = (unsigned)(special - PTX_SR_TID_X) % 3;
    unsigned cluster = axis_of(launch->cluster, axis);
    switch (special - (int)axis) {
    case PTX_SR_NTID_X:
        return axis_of(launch->block, axis);
    case PTX_SR_CTAID_X:
        return axis_of(block->index, axis);
    case PTX_SR_NCTAID_X:
        return axis_of(launch->grid, axis);
    case PTX_SR_CLUSTERID_X:
        return axis_of(block->index, axis) / cluster;
    case PTX_SR_NCLUSTERID_X:
        return axis_of(launch->grid, axis) / cluster;
    case PTX_SR_CLUSTER_CTAID_X:
        return axis_of(block->index, axis) % cluster;
    default:
        return cluster;
    }
}

static uint64_t warp_value(struct warp *warp, int special)
{
    const struct block *block = warp->block;
    const struct grid *grid = block->grid;
    switch (special) {
    case PTX_SR_WARPID:
        return warp->index;
    case PTX_SR_NWARPID:
        return VGPU_THREADS_PER_SM / LANES;
    case PTX_SR_SMID:
        return block->sm;
    case PTX_SR_NSMID:
        return grid->device->config.sm_count;
    case PTX_SR_GRIDID:
        return grid->id;
    case PTX_SR_IS_EXPLICIT_CLUSTER:
        return grid->cluster_size > 1;
    case PTX_SR_CLUSTER_CTARANK:
        return block->rank;
    case PTX_SR_CLUSTER_NCTARANK:
        return grid->cluster_size;
    case PTX_SR_CLOCK:
    case PTX_SR_CLOCK64:
    case PTX_SR_GLOBALTIMER:
    case PTX_SR_GLOBALTIMER_LO:
        return read_time(warp);
    case PTX_SR_CLOCK_HI:
    case PTX_SR_GLOBALTIMER_HI:
        return read_time(warp) >> 32;
    case PTX_SR_TOTAL_SMEM_SIZE:
        return grid->room.shared - VGPU_SHARED_RESERVED;
    case PTX_SR_AGGR_SMEM_SIZE:
        return grid->room.shared;
    case PTX_SR_DYNAMIC_SMEM_SIZE:
        return grid->launch.dynamic_shared;
    case SPECIAL_LOCAL_FRAME:
        return warp->current.frame.local;
    case SPECIAL_DYNAMIC_SHARED:
        return grid->launch.kernel->dynamic_shared_start;
    case SPECIAL_COOPERATIVE_HIGH:
        return (uintptr_t)grid->workspace >> 32;
    case SPECIAL_COOPERATIVE_LOW:
        return (uint32_t)(uintptr_t)grid->workspace;
    default:
        return geometry(block, special);
    }
}

static uint32_t lane_value(int special, unsigned lane)
{
    uint32_t own = 1U << lane, below = own - 1;
    switch (special) {
    case PTX_SR_LANEMASK_EQ:
        return own;
    case PTX_SR_LANEMASK_LE:
        return below | own;
    case PTX_SR_LANEMASK_LT:
        return below;
    case PTX_SR_LANEMASK_GE:
        return ~below;
    case PTX_SR_LANEMASK_GT:
        return ~(below | own);
    default:
        return lane;
    }
}

void run_special(struct warp *warp, const struct op *op, uint32_t mask)
{
    int special = op->variant;
    struct operand out = op->out[0];
    bool whole = mask == ALL_LANES && out.width == WIDTH_32;
    uint32_t *all = operand_data(warp, out);
    if (special <= PTX_SR_TID_Z) {
        const uint32_t *index =
            warp->block->grid->thread_index[warp->index][special - PTX_SR_TID_X];
        if (whole)
            memcpy(all, index, register_bytes(WIDTH_32));
        FOR_EACH_LANE(lane, whole ? 0 : mask)
        write_lane(warp, out, lane, index[lane]);
    } else if (special == PTX_SR_LANEID ||
               (special >= PTX_SR_LANEMASK_EQ && special <= PTX_SR_LANEMASK_GT)) {
        FOR_EACH_LANE(lane, mask)
        write_lane(warp, out, lane, lane_value(special, lane));
    } else {
        uint64_t value = warp_value(warp, special) + (uint64_t)op->displacement[0];
        for (unsigned lane = 0; whole && lane < LANES; lane++)
            all[lane] = (uint32_t)value;
        FOR_EACH_LANE(lane, whole ? 0 : mask)
        write_lane(warp, out, lane, value);
    }
}
