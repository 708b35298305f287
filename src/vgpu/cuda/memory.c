/* Allocating, pinning and freeing memory, and answering what an address is. */
#include "vgpu/cuda/memory.h"

#include "vgpu/cuda/capture.h"
#include "vgpu/extensions.h"

enum {
    PITCH_ALIGNMENT = 512
};

static bool is_on_device(enum memory_kind kind)
{
    return kind == MEMORY_DEVICE || kind == MEMORY_MANAGED;
}

static void clean_up_allocation(void *object)
{
    struct allocation *allocation = object;
    if (!allocation->base)
        return;
    vgpu_release(allocation->base);
    pool_forget(allocation);
    if (is_on_device(allocation->kind))
        allocation->context->device->allocated -= allocation->size;
}

const struct object_type allocation_type = {sizeof(struct allocation), clean_up_allocation};

CUresult memory_locate(const void *address, size_t size, struct place *place)
{
    *place = (struct place){.kind = MEMORY_PAGEABLE};
    REQUIRE(address);
    if (!vgpu_find_range(address, &place->range))
        return CUDA_SUCCESS;
    place->allocation = place->range.owner;
    place->kind = place->allocation ? place->allocation->kind : MEMORY_DEVICE;
    REQUIRE(size <= place->range.size - (size_t)((const char *)address - place->range.base));
    return CUDA_SUCCESS;
}

bool place_blocks_host(const struct place *place, CUcontext context)
{
    return place->kind != MEMORY_DEVICE || (context->full->flags & CU_CTX_SYNC_MEMOPS) ||
           (place->allocation && place->allocation->synchronous);
}

CUresult memory_span(size_t row, size_t count, size_t pitch, size_t *span)
{
    size_t before_last;
    REQUIRE(!__builtin_mul_overflow(count - 1, pitch, &before_last));
    REQUIRE(!__builtin_add_overflow(before_last, row, span));
    return CUDA_SUCCESS;
}

bool cushionVirtualIsMapped(const void *address, size_t size)
{
    struct vgpu_range range;
    return vgpu_find_range(address, &range) &&
           size <= range.size - (size_t)((const char *)address - range.base);
}

static size_t free_bytes(const struct device *device, size_t *total)
{
    cuDeviceTotalMem_v2(total, device->ordinal);
    return *total > device->allocated ? *total - device->allocated : 0;
}

CUresult allocation_create(CUcontext context, enum memory_kind kind, void *base, size_t size,
                           struct allocation **result)
{
    size_t total;
    REQUIRE(size);
    REQUIRE_MEMORY(base || size <= free_bytes(context->device, &total));
    struct allocation *allocation = object_create(&allocation_type, &context->full->owned);
    REQUIRE_MEMORY(allocation);
    if (base)
        allocation->base = vgpu_register(base, size, allocation) ? base : NULL;
    else
        allocation->base = vgpu_allocate(size, allocation);
    if (!allocation->base) {
        object_destroy(allocation);
        return base ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocation->size = size;
    allocation->kind = kind;
    allocation->context = context->full;
    allocation->in_use = true;
    if (is_on_device(kind))
        context->device->allocated += size;
    return ANSWER(result, allocation);
}

CUresult allocation_find(const void *base, struct allocation **allocation)
{
    struct place place;
    TRY(memory_locate(base, 0, &place));
    REQUIRE(place.allocation && place.allocation->base == base);
    return ANSWER(allocation, place.allocation);
}

void allocation_settle(struct allocation *allocation)
{
    if (!allocation->in_use && !allocation->holds)
        object_destroy(allocation);
}

/* `result` is a CUdeviceptr or a pointer, which are the same thing here. */
static CUresult allocate(void *result, enum memory_kind kind, void *base, size_t size,
                         unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE(result);
    TRY(capture_forbid_unsafe_call());
    struct allocation *allocation;
    TRY(allocation_create(context, kind, base, size, &allocation));
    allocation->flags = flags;
    memcpy(result, (void *)&allocation->base, sizeof allocation->base);
    return CUDA_SUCCESS;
}

/* Any card may be using the memory, and to it a freed page would be a crash, so all are awaited. */
static CUresult release(const void *base, enum memory_kind kind, enum memory_kind other_kind)
{
    ENTER_CONTEXT();
    if (!base)
        return CUDA_SUCCESS;
    TRY(capture_forbid_unsafe_call());
    tasks_wait(NULL);
    TRY(context->full->fault);
    struct allocation *allocation;
    TRY(allocation_find(base, &allocation));
    REQUIRE(allocation->in_use && (allocation->kind == kind || allocation->kind == other_kind));
    allocation->in_use = false;
    allocation_settle(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    return allocate(address, MEMORY_DEVICE, NULL, size, 0);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_size)
{
    REQUIRE(pitch && (element_size == 4 || element_size == 8 || element_size == 16));
    size_t size;
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    REQUIRE_MEMORY(!__builtin_mul_overflow(*pitch, height, &size));
    return cuMemAlloc_v2(address, size);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate(address, MEMORY_MANAGED, NULL, size, flags);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    REQUIRE(flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
    if (size == 0)
        return ANSWER(pointer, NULL);
    return allocate((void *)pointer, MEMORY_PINNED, NULL, size, flags | CU_MEMHOSTALLOC_DEVICEMAP);
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size)
{
    return cuMemHostAlloc(pointer, size, 0);
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    CUdeviceptr same;
    REQUIRE(pointer && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
    return allocate(&same, MEMORY_REGISTERED, pointer, size, flags);
}
SAME_AS(cuMemHostRegister_v2, cuMemHostRegister);

CUresult cuMemFree_v2(CUdeviceptr address)
{
    return release(pointer_of(address), MEMORY_DEVICE, MEMORY_MANAGED);
}

CUresult cuMemFreeHost(void *pointer)
{
    return release(pointer, MEMORY_PINNED, MEMORY_PINNED);
}

CUresult cuMemHostUnregister(void *pointer)
{
    REQUIRE(pointer);
    CUresult status = release(pointer, MEMORY_REGISTERED, MEMORY_REGISTERED);
    return status == CUDA_ERROR_INVALID_VALUE ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : status;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    ENTER_CONTEXT();
    size_t unasked;
    size_t available = free_bytes(context->device, total ? total : &unasked);
    if (free)
        *free = available;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    ENTER_CONTEXT();
    struct vgpu_range range;
    if (!vgpu_find_range(pointer_of(address), &range))
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = (CUdeviceptr)range.base;
    if (size)
        *size = range.size;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned *flags, void *pointer)
{
    ENTER_CONTEXT();
    struct place place;
    TRY(memory_locate(pointer, 0, &place));
    REQUIRE(place.kind == MEMORY_PINNED || place.kind == MEMORY_REGISTERED);
    return ANSWER(flags, place.allocation->flags);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    REQUIRE(flags == 0);
    TRY(cuMemHostGetFlags(&flags, pointer));
    return ANSWER(address, (CUdeviceptr)pointer);
}

#define STORE(type, value) ANSWER((__typeof__(type) *)data, value)

/* Pageable memory has the value 0 for nearly every attribute. */
static CUresult get_attribute(void *data, CUpointer_attribute attribute, char *pointer,
                              const struct place *place)
{
    static const struct allocation none;
    const struct allocation *allocation = place->allocation ? place->allocation : &none;
    bool known = place->kind != MEMORY_PAGEABLE;
    CUcontext context = allocation->context;
    if (known && !context && context_find(NULL, &context) != CUDA_SUCCESS)
        context = NULL;

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return STORE(CUcontext, allocation->pool ? NULL : context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return STORE(unsigned,
                     is_on_device(place->kind) ? CU_MEMORYTYPE_DEVICE : known *CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return STORE(void *, known ? pointer : NULL);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return STORE(void *, place->kind == MEMORY_DEVICE ? NULL : pointer);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return STORE(unsigned long long, allocation->object.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return STORE(unsigned, place->kind == MEMORY_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return STORE(int, context ? context->device->ordinal : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return STORE(void *, place->range.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return STORE(size_t, place->range.size);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return STORE(unsigned, known);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return STORE(unsigned, allocation->synchronous);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return STORE(unsigned, known *CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return STORE(CUmemoryPool, allocation->pool);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return STORE(unsigned, 0);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr address)
{
    ENTER();
    REQUIRE(attributes && data);
    struct place place;
    memory_locate(pointer_of(address), 0, &place); /* NULL counts as pageable */
    for (unsigned i = 0; i < count; i++)
        TRY(get_attribute(data[i], attributes[i], pointer_of(address), &place));
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    struct place place;
    TRY(memory_locate(pointer_of(address), 0, &place));
    REQUIRE(place.kind != MEMORY_PAGEABLE);
    REQUIRE(place.kind != MEMORY_DEVICE || attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER);
    return get_attribute(data, attribute, pointer_of(address), &place);
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address)
{
    ENTER();
    struct place place;
    TRY(memory_locate(pointer_of(address), 0, &place));
    REQUIRE(value && place.allocation && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    place.allocation->synchronous = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

/* Managed memory is always where every processor reaches it, so advice on moving it only needs to
 * be valid. Variables are let through because those declared __managed__ look like any other. */
static CUresult check_managed(CUdeviceptr address, size_t size)
{
    ENTER_CONTEXT();
    struct place place;
    TRY(memory_locate(pointer_of(address), size, &place));
    REQUIRE(place.kind == MEMORY_MANAGED || (place.kind == MEMORY_DEVICE && !place.allocation));
    return CUDA_SUCCESS;
}

CUresult cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice ordinal)
{
    REQUIRE(advice && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY && ordinal >= CU_DEVICE_INVALID);
    return check_managed(address, size);
}

CUresult cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation where)
{
    return cuMemAdvise(address, size, advice,
                       where.type == CU_MEM_LOCATION_TYPE_DEVICE ? where.id : 0);
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice ordinal, CUstream stream)
{
    ENTER_STREAM(stream);
    struct device *device;
    if (ordinal != CU_DEVICE_CPU)
        TRY(device_get(ordinal, &device));
    return check_managed(address, size);
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation where,
                               unsigned flags, CUstream stream)
{
    REQUIRE(flags == 0);
    CUdevice ordinal = where.type == CU_MEM_LOCATION_TYPE_DEVICE ? where.id : CU_DEVICE_CPU;
    return cuMemPrefetchAsync(address, size, ordinal, stream);
}

CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size, unsigned flags)
{
    REQUIRE(flags && flags <= CU_MEM_ATTACH_SINGLE);
    return cuMemPrefetchAsync(address, size, CU_DEVICE_CPU, stream);
}
