/* Launches, copies and memsets. Built twice: submit_per_thread.c has NVIDIA's headers rename every
 * call here, the runtime's and the driver's, to its per-thread variant. */
#include "vgpu/cudart/runtime.h"

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *symbol,
                                void **arguments)
{
    CUlaunchConfig config;
    CUfunction kernel;
    CHECK(convert_launch(symbol, launch, &config, &kernel));
    return remember(cuLaunchKernelEx(&config, kernel, arguments, NULL));
}

cudaError_t cudaLaunchKernel(const void *symbol, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    CUfunction kernel;
    CHECK(kernel_of(symbol, &kernel));
    REQUIRE(shared <= UINT32_MAX);
    return remember(cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                   (unsigned)shared, stream, arguments, NULL));
}

/* What <<<>>> calls. */
EXPORTED __typeof__(cudaLaunchKernel) __CUDART_API_PTSZ(__cudaLaunchKernel);
cudaError_t __CUDART_API_PTSZ(__cudaLaunchKernel)(const void *symbol, dim3 grid, dim3 block,
                                                  void **arguments, size_t shared,
                                                  cudaStream_t stream)
{
    return cudaLaunchKernel(symbol, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *symbol, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream)
{
    CUfunction kernel;
    CHECK(kernel_of(symbol, &kernel));
    REQUIRE(shared <= UINT32_MAX);
    return remember(cuLaunchCooperativeKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y,
                                              block.z, (unsigned)shared, stream, arguments));
}

/* Every copy and memset has two forms. A NULL `stream` stands for the synchronous one. */
#define SUBMIT(call, stream, ...)                                                                  \
    remember((stream) ? call##Async(__VA_ARGS__, *(stream)) : call(__VA_ARGS__))

#define UNPACK(...) __VA_ARGS__
#define BOTH_FORMS(name, parameters, helper, ...)                                                  \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        return helper(__VA_ARGS__, NULL);                                                          \
    }                                                                                              \
    cudaError_t name##Async(UNPACK parameters, cudaStream_t stream)                                \
    {                                                                                              \
        return helper(__VA_ARGS__, &stream);                                                       \
    }

static int copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                const cudaStream_t *stream)
{
    CHECK(bind_context());
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return SUBMIT(cuMemcpyHtoD, stream, (CUdeviceptr)to, from, size);
    case cudaMemcpyDeviceToHost:
        return SUBMIT(cuMemcpyDtoH, stream, to, (CUdeviceptr)from, size);
    case cudaMemcpyDeviceToDevice:
        return SUBMIT(cuMemcpyDtoD, stream, (CUdeviceptr)to, (CUdeviceptr)from, size);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return SUBMIT(cuMemcpy, stream, (CUdeviceptr)to, (CUdeviceptr)from, size);
    }
    return remember(cudaErrorInvalidMemcpyDirection);
}

static int copy_to_symbol(const void *symbol, const void *from, size_t size, size_t offset,
                          enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    void *to;
    CHECK(variable_part(symbol, offset, size, &to));
    return copy(to, from, size, kind, stream);
}

static int copy_from_symbol(void *to, const void *symbol, size_t size, size_t offset,
                            enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    void *from;
    CHECK(variable_part(symbol, offset, size, &from));
    return copy(to, from, size, kind, stream);
}

static int copy_3d(const struct cudaMemcpy3DParms *params, const cudaStream_t *stream)
{
    CUDA_MEMCPY3D converted;
    CHECK(convert_copy(params, &converted));
    return SUBMIT(cuMemcpy3D, stream, &converted);
}

static int copy_2d(struct cudaMemcpy3DParms params, const cudaStream_t *stream)
{
    return copy_3d(&params, stream);
}

static int copy_peer_3d(const struct cudaMemcpy3DPeerParms *peer, const cudaStream_t *stream)
{
    REQUIRE(peer);
    struct cudaMemcpy3DParms params = {
        peer->srcArray, peer->srcPos, peer->srcPtr, peer->dstArray,
        peer->dstPos,   peer->dstPtr, peer->extent, cudaMemcpyDeviceToDevice};
    union {
        CUDA_MEMCPY3D plain;
        CUDA_MEMCPY3D_PEER peer; /* the same, with contexts in the reserved members */
    } converted;
    CHECK(convert_copy(&params, &converted.plain));
    CHECK(primary_context(peer->dstDevice, &converted.peer.dstContext));
    CHECK(primary_context(peer->srcDevice, &converted.peer.srcContext));
    return SUBMIT(cuMemcpy3DPeer, stream, &converted.peer);
}

static int set(void *to, int value, size_t size, const cudaStream_t *stream)
{
    CHECK(bind_context());
    return SUBMIT(cuMemsetD8, stream, (CUdeviceptr)to, (unsigned char)value, size);
}

static int set_3d(struct cudaPitchedPtr to, int value, struct cudaExtent extent,
                  const cudaStream_t *stream)
{
    CHECK(bind_context());
    for (size_t layer = 0; layer < extent.depth; layer++)
        CHECK(SUBMIT(cuMemsetD2D8, stream, (CUdeviceptr)to.ptr + layer * to.pitch * to.ysize,
                     to.pitch, (unsigned char)value, extent.width, extent.height));
    return cudaSuccess;
}

// clang-format off
BOTH_FORMS(cudaMemcpy, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
           copy, to, from, size, kind)
BOTH_FORMS(cudaMemcpyToSymbol,
           (const void *to, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
           copy_to_symbol, to, from, size, offset, kind)
BOTH_FORMS(cudaMemcpyFromSymbol,
           (void *to, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
           copy_from_symbol, to, from, size, offset, kind)
BOTH_FORMS(cudaMemcpy2D,
           (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
            size_t height, enum cudaMemcpyKind kind),
           copy_2d, copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind))
BOTH_FORMS(cudaMemcpy3D, (const struct cudaMemcpy3DParms *params), copy_3d, params)
BOTH_FORMS(cudaMemcpy3DPeer, (const struct cudaMemcpy3DPeerParms *params), copy_peer_3d, params)
BOTH_FORMS(cudaMemset, (void *to, int value, size_t size), set, to, value, size)
BOTH_FORMS(cudaMemset2D, (void *to, size_t pitch, int value, size_t width, size_t height),
           set_3d, ((struct cudaPitchedPtr){to, pitch, width, height}), value,
           ((struct cudaExtent){width, height, 1}))
BOTH_FORMS(cudaMemset3D, (struct cudaPitchedPtr to, int value, struct cudaExtent extent),
           set_3d, to, value, extent)

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **address, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status)
// clang-format on
{
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (flags == cudaEnableDefault)
        flags = cudaEnablePerThreadDefaultStream;
#endif
    return remember(cuGetProcAddress_v2(name, address, (int)version, flags,
                                        (CUdriverProcAddressQueryResult *)status));
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **address, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status)
{
    return cudaGetDriverEntryPointByVersion(name, address, CUDART_VERSION, flags, status);
}
