/* The attributes of functions and kernels, and how many of their blocks and clusters fit. */
#include "vgpu/cuda/module.h"
#include "vgpu/cuda/stream.h"

enum {
    PORTABLE_CLUSTER = 8,
    HOST_BLOCK_THREADS = 256, /* the room that the engine gives a host kernel's block */
};

const struct vgpu_kernel_info *function_info(CUfunction function)
{
    return function->code ? vgpu_kernel_info(function->code)
                          : &function->module->library->host_info;
}

const char *function_name(CUfunction function)
{
    return function->code ? vgpu_kernel_name(function->code) : function_info(function)->name;
}

static int compiled_attribute(const struct vgpu_kernel_info *info, CUfunction_attribute attribute)
{
    const size_t values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = info->max_threads,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = info->shared_bytes,
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = info->constant_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = info->local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = info->registers,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = info->ptx_target,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = ARCHITECTURE,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] =
            VGPU_SHARED_PER_BLOCK - MIN(info->shared_bytes, VGPU_SHARED_PER_BLOCK),
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] =
            (size_t)CU_SHAREDMEM_CARVEOUT_DEFAULT,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = info->required_cluster.x != 0,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = info->required_cluster.x,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = info->required_cluster.y,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = info->required_cluster.z,
    };
    return (int)values[attribute];
}

static int device_attribute(CUfunction function, CUdevice ordinal, CUfunction_attribute attribute)
{
    CUkernel kernel = function_kernel(function);
    const struct settings *settings = kernel ? kernel->settings[ordinal] : NULL;
    return settings && settings->given[attribute]
               ? settings->values[attribute]
               : compiled_attribute(function_info(function), attribute);
}

/* What is set on a function overrides what is set on its kernel. */
int function_attribute(CUfunction function, CUfunction_attribute attribute)
{
    if (function->settings.given[attribute])
        return function->settings.values[attribute];
    return device_attribute(function, function->module->context->device->ordinal, attribute);
}

static CUresult set_attribute(struct settings *settings, CUfunction function,
                              CUfunction_attribute attribute, int value)
{
    const struct vgpu_kernel_info *info = function_info(function);
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        REQUIRE(value >= 0 && info->shared_bytes + (size_t)value <= VGPU_SHARED_PER_BLOCK_OPT_IN);
        break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        REQUIRE(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT &&
                value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
        break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        if (info->required_cluster.x)
            return CUDA_ERROR_NOT_PERMITTED;
        REQUIRE(value >= 0);
        break;
    default:
        REQUIRE(attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED ||
                attribute == CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    }
    settings->values[attribute] = value;
    settings->given[attribute] = true;
    return CUDA_SUCCESS;
}

/* Replaces a CUkernel by its function in the current context. */
static CUresult resolve(CUfunction *function)
{
    CUcontext context;
    if (object_is(*function, &function_type))
        return CUDA_SUCCESS;
    TRY(context_get(NULL, &context));
    return function_get(*function, context, function);
}

#define ENTER_FUNCTION(function)                                                                   \
    ENTER();                                                                                       \
    TRY(resolve(&(function)))

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER_FUNCTION(function);
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX);
    return ANSWER(value, function_attribute(function, attribute));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    ENTER_FUNCTION(function);
    return set_attribute(&function->settings, function, attribute, value);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    ENTER_FUNCTION(function);
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetSharedMemConfig(CUfunction function, CUsharedconfig config)
{
    ENTER_FUNCTION(function);
    return cuCtxSetSharedMemConfig(config);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    ENTER_FUNCTION(function);
    const struct vgpu_kernel_info *info = function_info(function);
    REQUIRE(index < info->parameter_count);
    if (size)
        *size = info->parameters[index].size;
    return ANSWER(offset, info->parameters[index].offset);
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    ENTER();
    REQUIRE_HANDLE(function, function_type);
    return ANSWER(name, function_name(function));
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function)
{
    ENTER();
    REQUIRE_HANDLE(function, function_type);
    return ANSWER(module, function->module);
}

CUresult cuFuncLoad(CUfunction function)
{
    ENTER_FUNCTION(function);
    return CUDA_SUCCESS;
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction function)
{
    ENTER_FUNCTION(function);
    return ANSWER(state, CU_FUNCTION_LOADING_STATE_LOADED);
}

#define ENTER_KERNEL(kernel, ordinal)                                                              \
    ENTER();                                                                                       \
    struct device *device;                                                                         \
    TRY(device_get(ordinal, &device));                                                             \
    CUfunction function;                                                                           \
    TRY(kernel_any_function(kernel, &function))

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice ordinal)
{
    ENTER_KERNEL(kernel, ordinal);
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX);
    return ANSWER(value, device_attribute(function, ordinal, attribute));
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice ordinal)
{
    ENTER_KERNEL(kernel, ordinal);
    if (!kernel->settings[ordinal])
        REQUIRE_MEMORY(kernel->settings[ordinal] = calloc(1, sizeof(struct settings)));
    return set_attribute(kernel->settings[ordinal], function, attribute, value);
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice ordinal)
{
    ENTER_KERNEL(kernel, ordinal);
    return cuFuncSetCacheConfig(function, config);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    ENTER_KERNEL(kernel, 0);
    return cuFuncGetParamInfo(function, index, offset, size);
}

CUresult function_cluster(CUfunction function, struct vgpu_dim asked, struct vgpu_dim *cluster)
{
    struct vgpu_dim own = {
        (unsigned)function_attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
        (unsigned)function_attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
        (unsigned)function_attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
    if (volume(own) && volume(asked) && memcmp(&own, &asked, sizeof own) != 0)
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    *cluster = volume(own) ? own : asked;
    return CUDA_SUCCESS;
}

unsigned function_largest_cluster(CUfunction function, CUcontext context)
{
    bool any_size =
        function_attribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
    return MIN(context->largest_cluster, any_size ? VGPU_BLOCKS_PER_CLUSTER : PORTABLE_CLUSTER);
}

static unsigned blocks_per_sm(CUfunction function, uint64_t threads, size_t shared)
{
    int shared_limit =
        function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (threads == 0 || threads > function_info(function)->max_threads ||
        shared > (size_t)shared_limit)
        return 0;
    return function->code ? vgpu_occupancy(function->code, (unsigned)threads, shared)
                          : VGPU_THREADS_PER_SM / HOST_BLOCK_THREADS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function,
                                                              int threads, size_t shared,
                                                              unsigned flags)
{
    ENTER_FUNCTION(function);
    REQUIRE(threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    return ANSWER(blocks, (int)blocks_per_sm(function, (unsigned)threads, shared));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared)
{
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared,
                                                                0);
}

/* The largest block among those that keep the most threads resident. */
CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, CUfunction function,
                                                   CUoccupancyB2DSize shared_for, size_t shared,
                                                   int limit, unsigned flags)
{
    int most, sm_count;
    CUdevice ordinal;
    REQUIRE(grid && block && limit >= 0);
    TRY(cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    TRY(cuCtxGetDevice(&ordinal));
    TRY(cuDeviceGetAttribute(&sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal));
    *grid = *block = 0;
    for (int threads = limit ? MIN(limit, most) : most, best = 0; threads > 0;
         threads = (threads - 1) / VGPU_WARP_SIZE * VGPU_WARP_SIZE) {
        int blocks;
        TRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            &blocks, function, threads, shared_for ? shared_for(threads) : shared, flags));
        if (blocks * threads > best) {
            best = blocks * threads;
            *block = threads;
            *grid = blocks * sm_count;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                          CUoccupancyB2DSize shared_for, size_t shared, int limit)
{
    return cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, shared_for, shared,
                                                     limit, 0);
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *shared, CUfunction function, int blocks,
                                                 int threads)
{
    ENTER_FUNCTION(function);
    REQUIRE(blocks > 0 && threads > 0);
    size_t fits = 0;
    for (size_t step = (size_t)1 << 18; step; step /= 2)
        if (blocks_per_sm(function, (unsigned)threads, fits + step) >= (unsigned)blocks)
            fits += step;
    return ANSWER(shared, fits);
}

/* Cluster queries are answered for the context of the configuration's stream. */
struct cluster_room {
    struct vgpu_dim cluster;
    unsigned largest;
    unsigned sm_count;
    unsigned blocks_per_sm;
};

static CUresult measure_room(CUfunction function, const CUlaunchConfig *config,
                             struct cluster_room *room)
{
    REQUIRE(config);
    CUstream stream = config->hStream;
    ENTER_STREAM(stream);
    TRY(function_get(function, stream->context, &function));
    struct launch_options options = {0};
    TRY(launch_options_read(&options, config));
    TRY(function_cluster(function, options.cluster, &room->cluster));
    struct vgpu_dim block = {config->blockDimX, config->blockDimY, config->blockDimZ};
    room->sm_count = smset_count(&stream->context->sms);
    room->blocks_per_sm = blocks_per_sm(function, MAX(volume(block), 1), config->sharedMemBytes);
    room->largest = MIN(function_largest_cluster(function, stream->context),
                        room->sm_count * room->blocks_per_sm);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config)
{
    struct cluster_room room;
    TRY(measure_room(function, config, &room));
    uint64_t size = volume(room.cluster);
    if (size == 0)
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    uint64_t blocks = (uint64_t)room.sm_count * room.blocks_per_sm;
    return ANSWER(clusters, size > room.largest ? 0 : (int)(blocks / size));
}

CUresult cuOccupancyMaxPotentialClusterSize(int *size, CUfunction function,
                                            const CUlaunchConfig *config)
{
    struct cluster_room room;
    TRY(measure_room(function, config, &room));
    return ANSWER(size, (int)room.largest);
}
