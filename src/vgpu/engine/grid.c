/* Checks a launch against the limits of the GPU, and makes it a grid. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "vgpu/engine/device.h"

enum {
    HOST_BLOCK_THREADS = 256,
    REGISTER_GRAIN = 8,
    SHARED_GRAIN = 128,
    WORKSPACE_BYTES = 64,
};

static unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

unsigned blocks_that_fit(struct room space, struct room block)
{
    if (space.threads < block.threads || !block.threads)
        return 0;
    return smaller(smaller(space.blocks, space.threads / block.threads),
                   smaller(space.registers / block.registers, space.shared / block.shared));
}

static struct room room_of(struct vgpu_kernel *kernel, unsigned threads, size_t dynamic_shared)
{
    unsigned registers = kernel ? vgpu_kernel_info(kernel)->registers : REGISTER_GRAIN;
    size_t shared = kernel ? kernel->dynamic_shared_start + dynamic_shared : VGPU_SHARED_RESERVED;
    threads = (unsigned)align_up(threads, LANES);
    return (struct room){1, threads, threads * (unsigned)align_up(registers, REGISTER_GRAIN),
                         (unsigned)align_up(shared, SHARED_GRAIN)};
}

unsigned vgpu_occupancy(struct vgpu_kernel *kernel, unsigned threads, size_t dynamic_shared)
{
    const struct vgpu_kernel_info *info = vgpu_kernel_info(kernel);
    if (!threads || threads > info->max_threads || dynamic_shared > VGPU_SHARED_PER_SM ||
        info->shared_bytes > VGPU_SHARED_PER_SM)
        return 0;
    return blocks_that_fit(empty_sm, room_of(kernel, threads, dynamic_shared));
}

static uint64_t volume(struct vgpu_dim dim)
{
    uint64_t product;
    return __builtin_mul_overflow((uint64_t)dim.x * dim.y, dim.z, &product) ? UINT64_MAX : product;
}

static bool same_dim(struct vgpu_dim a, struct vgpu_dim b)
{
    return a.x == b.x && a.y == b.y && a.z == b.z;
}

static struct vgpu_dim cluster_of(const struct vgpu_launch *launch)
{
    struct vgpu_dim cluster = launch->cluster;
    if (launch->kernel && !volume(cluster))
        cluster = vgpu_kernel_info(launch->kernel)->required_cluster;
    return launch->kernel && volume(cluster) ? cluster : (struct vgpu_dim){1, 1, 1};
}

static struct smset sms_of(const struct vgpu_device *device, const struct vgpu_launch *launch)
{
    struct smset all = smset_first(device->config.sm_count);
    return smset_is_empty(&launch->sms) ? all : smset_intersection(&all, &launch->sms);
}

static bool check_block(const struct vgpu_launch *launch, struct error *error)
{
    const struct vgpu_kernel_info *info = vgpu_kernel_info(launch->kernel);
    struct vgpu_dim block = launch->block, required = info->required_block;
    if (!volume(block) || volume(block) > info->max_threads || block.z > VGPU_BLOCK_DEPTH)
        return error_set(error, "a block of %u x %u x %u threads is not within 1 to %u threads",
                         block.x, block.y, block.z, info->max_threads);
    if (volume(required) && !same_dim(required, block))
        return error_set(error, "the kernel needs blocks of %u x %u x %u threads", required.x,
                         required.y, required.z);
    if (!vgpu_occupancy(launch->kernel, (unsigned)volume(block), launch->dynamic_shared))
        return error_set(error,
                         "%zu static and %zu dynamic bytes of shared memory are more than %d",
                         info->shared_bytes, launch->dynamic_shared, VGPU_SHARED_PER_BLOCK_OPT_IN);
    if (info->local_bytes > VGPU_LOCAL_PER_THREAD || info->parameter_bytes > VGPU_PARAMETER_BYTES)
        return error_set(error, "%zu bytes of local memory or %zu of parameters are too many",
                         info->local_bytes, info->parameter_bytes);
    return true;
}

static bool check_cluster(const struct vgpu_launch *launch, uint64_t resident, struct error *error)
{
    struct vgpu_dim grid = launch->grid, cluster = cluster_of(launch);
    struct vgpu_dim required = vgpu_kernel_info(launch->kernel)->required_cluster;
    if (volume(required) && !same_dim(required, cluster))
        return error_set(error, "the kernel needs clusters of %u x %u x %u blocks", required.x,
                         required.y, required.z);
    if (grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z)
        return error_set(error, "clusters of %u x %u x %u blocks do not divide the grid", cluster.x,
                         cluster.y, cluster.z);
    if (volume(cluster) > VGPU_BLOCKS_PER_CLUSTER || volume(cluster) > resident)
        return error_set(error, "a cluster of %" PRIu64 " blocks does not fit", volume(cluster));
    return true;
}

CUresult vgpu_check_launch(struct vgpu_device *device, const struct vgpu_launch *launch,
                           struct error *error)
{
    struct vgpu_dim grid = launch->grid;
    struct smset sms = sms_of(device, launch);
    if (smset_is_empty(&sms) || !volume(grid) || grid.x > INT32_MAX || grid.y > VGPU_GRID_HEIGHT ||
        grid.z > VGPU_GRID_HEIGHT) {
        error_set(error, "a grid of %u x %u x %u blocks cannot run on %u SMs", grid.x, grid.y,
                  grid.z, smset_count(&sms));
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (!launch->kernel)
        return CUDA_SUCCESS;
    if (!function_prepare(launch->kernel->function)) {
        error_set(error, "no memory to translate the kernel");
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (!check_block(launch, error))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t resident =
        (uint64_t)smset_count(&sms) *
        vgpu_occupancy(launch->kernel, (unsigned)volume(launch->block), launch->dynamic_shared);
    if (!check_cluster(launch, resident, error))
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    if (launch->cooperative && volume(grid) > resident) {
        error_set(error, "a cooperative grid has %" PRIu64 " blocks, and %" PRIu64 " fit at once",
                  volume(grid), resident);
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    }
    return CUDA_SUCCESS;
}

static void grid_free(struct grid *grid)
{
    if (grid->workspace)
        vgpu_release(grid->workspace);
    pthread_mutex_destroy(&grid->lock);
    free(grid->parameters);
    free(grid->thread_index);
    free(grid->printed.buffer.data);
    free(grid->assertions.buffer.data);
    free(grid);
}

static void number_threads(struct grid *grid)
{
    struct vgpu_dim size = grid->launch.block, at = {0};
    for (unsigned thread = 0; thread < grid->threads; thread++) {
        uint32_t(*index)[LANES] = grid->thread_index[thread / LANES];
        index[0][thread % LANES] = at.x;
        index[1][thread % LANES] = at.y;
        index[2][thread % LANES] = at.z;
        if (++at.x < size.x)
            continue;
        at.x = 0;
        if (++at.y < size.y)
            continue;
        at.y = 0;
        at.z++;
    }
}

static bool prepare_kernel(struct grid *grid)
{
    const struct vgpu_launch *launch = &grid->launch;
    size_t parameter_bytes = launch->kernel->info.parameter_bytes;
    grid->shared_end = (uint32_t)(launch->kernel->dynamic_shared_start + launch->dynamic_shared);
    grid->parameters = malloc(parameter_bytes + 1);
    grid->thread_index = calloc(grid->threads / LANES + 1, sizeof *grid->thread_index);
    if (launch->cooperative)
        grid->workspace = vgpu_allocate(WORKSPACE_BYTES, NULL);
    if (!grid->parameters || !grid->thread_index || (launch->cooperative && !grid->workspace))
        return false;
    if (parameter_bytes)
        memcpy(grid->parameters, launch->parameters, parameter_bytes);
    number_threads(grid);
    return true;
}

struct grid *grid_create(struct vgpu_device *device, const struct vgpu_launch *launch)
{
    struct grid *grid = calloc(1, sizeof *grid);
    if (!grid)
        return NULL;
    pthread_mutex_init(&grid->lock, NULL);
    grid->device = device;
    grid->launch = *launch;
    grid->launch.sms = sms_of(device, launch);
    grid->launch.cluster = cluster_of(launch);
    grid->launch.cooperative &= launch->kernel != NULL;
    grid->block_count = volume(launch->grid);
    grid->cluster_size = (unsigned)volume(grid->launch.cluster);
    grid->threads = launch->kernel ? (unsigned)volume(launch->block) : HOST_BLOCK_THREADS;
    grid->room = room_of(launch->kernel, grid->threads, launch->dynamic_shared);
    if (!launch->kernel || prepare_kernel(grid))
        return grid;
    grid_free(grid);
    return NULL;
}

void grid_note_block(const struct seat *seat)
{
    struct grid *grid = seat->grid;
    grid->finished++;
    grid->thread_instructions += seat->thread_instructions;
    if (!grid->launch.write_choice || !seat->last_write.bytes ||
        (uintptr_t)seat->last_write.address >= SHARED_WINDOW)
        return;
    uint64_t lot = random_mix(grid->launch.write_choice + seat->number);
    if (lot >= grid->chosen_lot) {
        grid->chosen_lot = lot;
        grid->chosen_write = seat->last_write;
    }
}

void grid_complete(struct grid *grid)
{
    struct vgpu_result result = {
        .status = grid->status,
        .message = grid->failure.message,
        .printed = grid->printed.buffer.data ? grid->printed.buffer.data : "",
        .assertions = grid->assertions.buffer.data ? grid->assertions.buffer.data : "",
        .thread_instructions = grid->thread_instructions,
        .chosen_write = grid->chosen_write,
    };
    if (grid->launch.done)
        grid->launch.done(grid->launch.context, &result);
    grid_free(grid);
}
