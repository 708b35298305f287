/* Stream-ordered allocation, its pools, and the memory nodes of graphs. Memory exists from the call
 * that asks for it; a free takes effect when its stream reaches it. Pools keep nothing in reserve.
 */
#include "vgpu/cuda/capture.h"
#include "vgpu/cuda/memory.h"

struct CUmemPoolHandle_st {
    struct object object;
    struct device *device;
    bool destroyed; /* it stays until its memory has been freed */
    cuuint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

static const struct object_type pool_type = {sizeof(struct CUmemPoolHandle_st), NULL};

#define REQUIRE_POOL(pool) REQUIRE(object_is(pool, &pool_type) && !(pool)->destroyed)

static void count_bytes(CUmemoryPool pool, int64_t change)
{
    cuuint64_t *values = pool->attributes;
    cuuint64_t used = values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += (cuuint64_t)change;
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = used;
    if (used > values[CU_MEMPOOL_ATTR_USED_MEM_HIGH])
        values[CU_MEMPOOL_ATTR_USED_MEM_HIGH] = used;
    if (used > values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH])
        values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = used;
    if (used == 0 && pool->destroyed)
        object_destroy(pool);
}

void pool_forget(struct allocation *allocation)
{
    if (allocation->pool)
        count_bytes(allocation->pool, -(int64_t)allocation->size);
}

static CUresult create_pool(struct device *device, CUmemoryPool *pool)
{
    REQUIRE_MEMORY(*pool = object_create(&pool_type, NULL));
    (*pool)->device = device;
    for (int reuse = 1; reuse < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; reuse++)
        (*pool)->attributes[reuse] = 1;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER();
    REQUIRE(pool && properties);
    if (properties->handleTypes || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return unsupported("pools of host memory, or pools shared between processes");
    struct device *device;
    TRY(device_get(properties->location.id, &device));
    return create_pool(device, pool);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER();
    REQUIRE_POOL(pool);
    REQUIRE(pool != pool->device->default_pool);
    if (pool->device->pool == pool)
        pool->device->pool = NULL;
    pool->destroyed = true;
    count_bytes(pool, 0);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice ordinal)
{
    ENTER();
    struct device *device;
    TRY(device_get(ordinal, &device));
    if (!device->default_pool)
        TRY(create_pool(device, &device->default_pool));
    return ANSWER(pool, device->default_pool);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice ordinal)
{
    ENTER();
    TRY(cuDeviceGetDefaultMemPool(pool, ordinal));
    if ((*pool)->device->pool)
        *pool = (*pool)->device->pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice ordinal, CUmemoryPool pool)
{
    ENTER();
    REQUIRE_POOL(pool);
    REQUIRE(pool->device->ordinal == ordinal);
    pool->device->pool = pool;
    return CUDA_SUCCESS;
}

/* The reuse policies are ints, and the rest have 64 bits. */
static size_t size_of_attribute(CUmemPool_attribute attribute)
{
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(cuuint64_t);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE_POOL(pool);
    REQUIRE(value && attribute && attribute < COUNT_OF(pool->attributes));
    memcpy(value, &pool->attributes[attribute], size_of_attribute(attribute));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE_POOL(pool);
    REQUIRE(value && attribute && attribute < COUNT_OF(pool->attributes));
    REQUIRE(attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT &&
            attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    memcpy(&pool->attributes[attribute], value, size_of_attribute(attribute));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    (void)keep;
    ENTER();
    REQUIRE_POOL(pool);
    return CUDA_SUCCESS;
}

/* Every card already reaches all memory. */
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    ENTER();
    REQUIRE_POOL(pool);
    REQUIRE(access || count == 0);
    return CUDA_SUCCESS;
}

static void hold(struct work *work, struct allocation *allocation)
{
    work->allocation = allocation;
    work->allocation_id = allocation->object.id;
    allocation->holds++;
}

/* The allocation ends with its context, even while a graph holds it. */
static CUresult check_held(const struct work *work)
{
    REQUIRE(object_is(work->allocation, &allocation_type) &&
            work->allocation->object.id == work->allocation_id);
    return CUDA_SUCCESS;
}

static void let_go(struct work *work)
{
    if (check_held(work) != CUDA_SUCCESS)
        return;
    work->allocation->holds--;
    allocation_settle(work->allocation);
}

static CUresult adopt_allocate(struct work *work)
{
    struct allocation *allocation;
    CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params = &work->params.alloc;
    TRY(allocation_create(work->context, MEMORY_DEVICE, NULL, params->bytesize, &allocation));
    allocation->in_use = false; /* until the node runs */
    hold(work, allocation);
    params->dptr = (CUdeviceptr)allocation->base;
    params->accessDescs = NULL;
    params->accessDescCount = 0;
    return CUDA_SUCCESS;
}

static CUresult adopt_free(struct work *work)
{
    struct allocation *allocation;
    TRY(allocation_find(pointer_of(work->params.free.dptr), &allocation));
    REQUIRE(allocation->kind == MEMORY_DEVICE);
    hold(work, allocation);
    return CUDA_SUCCESS;
}

/* There is nothing to run: the memory goes when the last hold on it does. */
static void mark_use(const struct work *work, struct vgpu_launch *launch, struct host_job *job)
{
    (void)launch, (void)job;
    if (check_held(work) == CUDA_SUCCESS)
        work->allocation->in_use = work->params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
}

const struct work_kind allocate_work = {adopt_allocate, check_held, mark_use, let_go};
const struct work_kind free_work = {adopt_free, check_held, mark_use, let_go};

static CUresult capture_allocation(CUdeviceptr *address, size_t size, CUstream stream)
{
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc.bytesize = size};
    params.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    params.alloc.poolProps.location =
        (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, stream->context->device->ordinal};
    SCOPED_WORK work = NULL;
    TRY(work_create(&params, stream->context, NULL, &work));
    *address = work->params.alloc.dptr;
    return stream_submit(stream, work, SUBMIT_AND_RETURN);
}

/* A NULL pool stands for the current one of the stream's device. */
static CUresult allocate_in_stream(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                   CUstream stream)
{
    ENTER_STREAM(stream);
    if (!pool)
        TRY(cuDeviceGetMemPool(&pool, stream->context->device->ordinal));
    REQUIRE_POOL(pool);
    TRY(ANSWER(address, 0));
    if (size == 0)
        return CUDA_SUCCESS;
    if (stream->capture)
        return capture_allocation(address, size, stream);
    struct allocation *allocation;
    TRY(allocation_create(stream->context, MEMORY_DEVICE, NULL, size, &allocation));
    allocation->pool = pool;
    count_bytes(pool, (int64_t)size);
    return ANSWER(address, (CUdeviceptr)allocation->base);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    return allocate_in_stream(address, size, NULL, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    REQUIRE(pool);
    return allocate_in_stream(address, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER_STREAM(stream);
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free.dptr = address};
    return address ? stream_submit_params(stream, &params, SUBMIT_AND_RETURN) : CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice ordinal)
{
    struct device *device;
    return device_get(ordinal, &device);
}
