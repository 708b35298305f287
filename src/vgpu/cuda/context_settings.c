/* A context's identity, flags, limits and peers. */
#include "vgpu/cuda/stream.h"
#include "vgpu/extensions.h"

CUresult cuCtxGetDevice_v2(CUdevice *ordinal, CUcontext context)
{
    ENTER();
    TRY(context_find(context, &context));
    return cuDeviceGet(ordinal, context->device->ordinal);
}

CUresult cuCtxGetDevice(CUdevice *ordinal)
{
    return cuCtxGetDevice_v2(ordinal, NULL);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER();
    TRY(context_find(context, &context));
    return ANSWER(id, context->object.id);
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
    ENTER();
    TRY(context_find(context, &context));
    return ANSWER(version, 3020);
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    ENTER_CONTEXT();
    return ANSWER(flags, context->full->flags);
}

CUresult cuCtxSetFlags(unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE(flags <= CU_CTX_FLAGS_MASK);
    context->full->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    ENTER_CONTEXT();
    if (limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    return ANSWER(value, context->full->limits[limit]);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER_CONTEXT();
    if (limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    REQUIRE(limit != CU_LIMIT_STACK_SIZE || value <= VGPU_LOCAL_PER_THREAD);
    if (limit == CU_LIMIT_MALLOC_HEAP_SIZE)
        vgpu_set_heap_limit(context->full->engine, value);
    context->full->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *config)
{
    ENTER_CONTEXT();
    return ANSWER(config, context->full->cache_config);
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config)
{
    ENTER_CONTEXT();
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    context->full->cache_config = config;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetSharedMemConfig(CUsharedconfig *config)
{
    ENTER_CONTEXT();
    return ANSWER(config, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
}

/* Like every card since Maxwell, this one has a fixed bank size. */
CUresult cuCtxSetSharedMemConfig(CUsharedconfig config)
{
    ENTER_CONTEXT();
    REQUIRE(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER_CONTEXT();
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

/* These only tune a cache or a profiler, and the card has neither. */
CUresult cuCtxResetPersistingL2Cache(void)
{
    ENTER_CONTEXT();
    return CUDA_SUCCESS;
}
SAME_AS(cuCtxResetPersistingL2Cache, cuProfilerStart);
SAME_AS(cuCtxResetPersistingL2Cache, cuProfilerStop);

CUresult cushionVirtualBlocksRun(uint64_t *blocks, unsigned sm)
{
    ENTER_CONTEXT();
    REQUIRE(sm < context->device->config.sm_count);
    struct vgpu_counts counts = vgpu_sm_counts(context->full->engine, sm);
    return ANSWER(blocks, counts.kernel_blocks + counts.host_blocks);
}

static CUresult set_peer_access(CUcontext peer, bool enabled)
{
    ENTER_CONTEXT();
    TRY(context_get(peer, &peer));
    if (peer->device == context->device)
        return CUDA_ERROR_INVALID_DEVICE;
    uint64_t bit = UINT64_C(1) << peer->device->ordinal;
    if (enabled == ((context->full->peers & bit) != 0))
        return enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                       : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    context->full->peers ^= bit;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    REQUIRE(flags == 0);
    return set_peer_access(peer, true);
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    return set_peer_access(peer, false);
}
