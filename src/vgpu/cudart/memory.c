/* Allocation, which unlike the driver's accepts a size of 0, and the description of a copy. */
#include "vgpu/cudart/runtime.h"

static int begin_allocation(void **pointer)
{
    REQUIRE(pointer);
    *pointer = NULL;
    return bind_context();
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
    CHECK(begin_allocation(pointer));
    return size ? remember(cuMemAlloc((CUdeviceptr *)pointer, size)) : cudaSuccess;
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
    CHECK(begin_allocation(pointer));
    return size ? remember(cuMemAllocManaged((CUdeviceptr *)pointer, size, flags)) : cudaSuccess;
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    CHECK(begin_allocation(pointer));
    REQUIRE(pitch);
    *pitch = 0;
    if (width && height)
        CHECK(cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width, height, sizeof(int)));
    return cudaSuccess;
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *volume, struct cudaExtent extent)
{
    size_t rows;
    REQUIRE(volume && !__builtin_mul_overflow(extent.height, extent.depth, &rows));
    *volume = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&volume->ptr, &volume->pitch, extent.width, rows);
}

/* Only arrays use it, but the fallback for unsupported calls cannot return a structure. */
struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

static CUmemorytype memory_type(enum cudaMemcpyKind kind, enum cudaMemcpyKind also_on_device)
{
    if (kind == cudaMemcpyDefault)
        return CU_MEMORYTYPE_UNIFIED;
    return kind == cudaMemcpyDeviceToDevice || kind == also_on_device ? CU_MEMORYTYPE_DEVICE
                                                                      : CU_MEMORYTYPE_HOST;
}

#define END(from, end, on_device)                                                                  \
    .end##MemoryType =                                                                             \
        (from)->end##Array ? CU_MEMORYTYPE_ARRAY : memory_type((from)->kind, on_device),           \
    .end##Host = (from)->end##Ptr.ptr, .end##Device = (CUdeviceptr)(from)->end##Ptr.ptr,           \
    .end##Pitch = (from)->end##Ptr.pitch, .end##Height = (from)->end##Ptr.ysize,                   \
    .end##XInBytes = (from)->end##Pos.x, .end##Y = (from)->end##Pos.y,                             \
    .end##Z = (from)->end##Pos.z

int convert_copy(const struct cudaMemcpy3DParms *from, CUDA_MEMCPY3D *to)
{
    REQUIRE(from);
    CHECK(from->kind <= cudaMemcpyDefault ? bind_context() : cudaErrorInvalidMemcpyDirection);
    *to =
        (CUDA_MEMCPY3D){END(from, src, cudaMemcpyDeviceToHost),
                        END(from, dst, cudaMemcpyHostToDevice), .WidthInBytes = from->extent.width,
                        .Height = from->extent.height, .Depth = from->extent.depth};
    bool has_rows = to->Height > 1 || to->Depth > 1;
    if (has_rows && (to->WidthInBytes > to->srcPitch || to->WidthInBytes > to->dstPitch))
        return remember(cudaErrorInvalidPitchValue);
    return cudaSuccess;
}

struct cudaMemcpy3DParms copy_of_rows(void *to, size_t to_pitch, const void *from,
                                      size_t from_pitch, size_t width, size_t height,
                                      enum cudaMemcpyKind kind)
{
    return (struct cudaMemcpy3DParms){.dstPtr = {to, to_pitch, width, height},
                                      .srcPtr = {(void *)from, from_pitch, width, height},
                                      .extent = {width, height, 1},
                                      .kind = kind};
}

static struct cudaMemcpy3DPeerParms peer_copy(void *to, int to_device, const void *from,
                                              int from_device, size_t size)
{
    return (struct cudaMemcpy3DPeerParms){.dstPtr = {to, size, size, 1},
                                          .dstDevice = to_device,
                                          .srcPtr = {(void *)from, size, size, 1},
                                          .srcDevice = from_device,
                                          .extent = {size, 1, 1}};
}

/* Unlike the other copies, these two have no per-thread variant. */
cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
    struct cudaMemcpy3DPeerParms copy = peer_copy(to, to_device, from, from_device, size);
    return cudaMemcpy3DPeer(&copy);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t size, cudaStream_t stream)
{
    struct cudaMemcpy3DPeerParms copy = peer_copy(to, to_device, from, from_device, size);
    return cudaMemcpy3DPeerAsync(&copy, stream);
}
