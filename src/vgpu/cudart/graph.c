/* The graph nodes whose parameters differ from the driver's: kernels, copies and memsets. Each goes
 * through the driver call that NVIDIA's runtime would use. */
#include <string.h>

#include "vgpu/cudart/runtime.h"

static int convert_kernel(const struct cudaKernelNodeParams *from, CUDA_KERNEL_NODE_PARAMS *to)
{
    REQUIRE(from);
    *to = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                    from->gridDim.x,
                                    from->gridDim.y,
                                    from->gridDim.z,
                                    from->blockDim.x,
                                    from->blockDim.y,
                                    from->blockDim.z,
                                    from->sharedMemBytes,
                                    from->kernelParams,
                                    from->extra,
                                    NULL,
                                    NULL};
    return function_of(from->func, &to->func);
}

static int convert_memset(const struct cudaMemsetParams *from, CUDA_MEMSET_NODE_PARAMS *to)
{
    REQUIRE(from);
    *to = (CUDA_MEMSET_NODE_PARAMS){(CUdeviceptr)from->dst, from->pitch, from->value,
                                    from->elementSize,      from->width, from->height};
    return bind_context();
}

static CUcontext current(void)
{
    CUcontext context = NULL;
    cuCtxGetCurrent(&context);
    return context;
}

static int convert_node(const struct cudaGraphNodeParams *from, CUgraphNodeParams *to)
{
    _Static_assert(sizeof *from == sizeof *to, "the other types of node are laid out alike");
    REQUIRE(from);
    CHECK(bind_context());
    memcpy(to, from, sizeof *to);
    if (from->type == cudaGraphNodeTypeKernel)
        return function_of(from->kernel.func, &to->kernel.func);
    if (from->type == cudaGraphNodeTypeMemset)
        to->memset.ctx = current();
    if (from->type != cudaGraphNodeTypeMemcpy)
        return cudaSuccess;
    to->memcpy.copyCtx = current();
    return convert_copy(&from->memcpy.copyParams, &to->memcpy.copyParams);
}

#define UNPACK(...) __VA_ARGS__

/* Defines a call that fills `converted` by the expression `convert`, and then makes `call`. */
#define CONVERTING(name, parameters, Converted, convert, call)                                     \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        Converted converted;                                                                       \
        CHECK(convert);                                                                            \
        return remember(call);                                                                     \
    }

#define ADDING cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define IN_EXEC cudaGraphExec_t exec, cudaGraphNode_t node

static int convert_1d(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                      CUDA_MEMCPY3D *converted)
{
    struct cudaMemcpy3DParms params = copy_of_rows(to, size, from, size, size, 1, kind);
    return convert_copy(&params, converted);
}

static int convert_to_symbol(const void *symbol, const void *from, size_t size, size_t offset,
                             enum cudaMemcpyKind kind, CUDA_MEMCPY3D *converted)
{
    void *to;
    CHECK(variable_part(symbol, offset, size, &to));
    return convert_1d(to, from, size, kind, converted);
}

static int convert_from_symbol(void *to, const void *symbol, size_t size, size_t offset,
                               enum cudaMemcpyKind kind, CUDA_MEMCPY3D *converted)
{
    void *from;
    CHECK(variable_part(symbol, offset, size, &from));
    return convert_1d(to, from, size, kind, converted);
}

/* The three calls for one way of describing a copy. */
#define COPY_NODE(form, parameters, convert)                                                       \
    CONVERTING(cudaGraphAddMemcpyNode##form, (ADDING, UNPACK parameters), CUDA_MEMCPY3D, convert,  \
               cuGraphAddMemcpyNode(node, graph, after, count, &converted, current()))             \
    CONVERTING(cudaGraphMemcpyNodeSetParams##form, (cudaGraphNode_t node, UNPACK parameters),      \
               CUDA_MEMCPY3D, convert, cuGraphMemcpyNodeSetParams(node, &converted))               \
    CONVERTING(cudaGraphExecMemcpyNodeSetParams##form, (IN_EXEC, UNPACK parameters),               \
               CUDA_MEMCPY3D, convert,                                                             \
               cuGraphExecMemcpyNodeSetParams(exec, node, &converted, current()))

// clang-format off
COPY_NODE(, (const struct cudaMemcpy3DParms *params), convert_copy(params, &converted))
COPY_NODE(1D, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
          convert_1d(to, from, size, kind, &converted))
COPY_NODE(ToSymbol,
          (const void *to, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
          convert_to_symbol(to, from, size, offset, kind, &converted))
COPY_NODE(FromSymbol,
          (void *to, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
          convert_from_symbol(to, from, size, offset, kind, &converted))

#define KERNEL_NODE(name, first_parameters, call)                                                  \
    CONVERTING(name, (UNPACK first_parameters, const struct cudaKernelNodeParams *params),         \
               CUDA_KERNEL_NODE_PARAMS, convert_kernel(params, &converted), call)
KERNEL_NODE(cudaGraphAddKernelNode, (ADDING),
            cuGraphAddKernelNode(node, graph, after, count, &converted))
KERNEL_NODE(cudaGraphKernelNodeSetParams, (cudaGraphNode_t node),
            cuGraphKernelNodeSetParams(node, &converted))
KERNEL_NODE(cudaGraphExecKernelNodeSetParams, (IN_EXEC),
            cuGraphExecKernelNodeSetParams(exec, node, &converted))

CONVERTING(cudaGraphAddMemsetNode, (ADDING, const struct cudaMemsetParams *params),
           CUDA_MEMSET_NODE_PARAMS, convert_memset(params, &converted),
           cuGraphAddMemsetNode(node, graph, after, count, &converted, current()))
CONVERTING(cudaGraphExecMemsetNodeSetParams, (IN_EXEC, const struct cudaMemsetParams *params),
           CUDA_MEMSET_NODE_PARAMS, convert_memset(params, &converted),
           cuGraphExecMemsetNodeSetParams(exec, node, &converted, current()))

CONVERTING(cudaGraphNodeSetParams, (cudaGraphNode_t node, struct cudaGraphNodeParams *params),
           CUgraphNodeParams, convert_node(params, &converted),
           cuGraphNodeSetParams(node, &converted))
CONVERTING(cudaGraphExecNodeSetParams, (IN_EXEC, struct cudaGraphNodeParams *params),
           CUgraphNodeParams, convert_node(params, &converted),
           cuGraphExecNodeSetParams(exec, node, &converted))

cudaError_t cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                             const cudaGraphEdgeData *data, size_t count,
                             struct cudaGraphNodeParams *params)
// clang-format on
{
    CUgraphNodeParams converted;
    CHECK(convert_node(params, &converted));
    CHECK(cuGraphAddNode(node, graph, after, (const CUgraphEdgeData *)data, count, &converted));
    if (params->type == cudaGraphNodeTypeMemAlloc)
        params->alloc.dptr = (void *)converted.alloc.dptr;
    return cudaSuccess;
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS got;
    REQUIRE(params);
    CHECK(cuGraphKernelNodeGetParams(node, &got));
    *params = (struct cudaKernelNodeParams){got.kern ? symbol_of(got.kern) : got.func,
                                            {got.gridDimX, got.gridDimY, got.gridDimZ},
                                            {got.blockDimX, got.blockDimY, got.blockDimZ},
                                            got.sharedMemBytes,
                                            got.kernelParams,
                                            got.extra};
    return cudaSuccess;
}

#define END(got, end)                                                                              \
    .end##Pos = {(got).end##XInBytes, (got).end##Y, (got).end##Z},                                 \
    .end##Ptr = {(got).end##MemoryType == CU_MEMORYTYPE_HOST ? (void *)(got).end##Host             \
                                                             : (void *)(got).end##Device,          \
                 (got).end##Pitch, (got).WidthInBytes, (got).end##Height}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, struct cudaMemcpy3DParms *params)
{
    static const enum cudaMemcpyKind kinds[2][2] = {
        {cudaMemcpyHostToHost, cudaMemcpyHostToDevice},
        {cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice}};
    CUDA_MEMCPY3D got;
    REQUIRE(params);
    CHECK(cuGraphMemcpyNodeGetParams(node, &got));
    *params = (struct cudaMemcpy3DParms){END(got, src), END(got, dst),
                                         .extent = {got.WidthInBytes, got.Height, got.Depth},
                                         .kind = kinds[got.srcMemoryType == CU_MEMORYTYPE_DEVICE]
                                                      [got.dstMemoryType == CU_MEMORYTYPE_DEVICE]};
    if (got.srcMemoryType == CU_MEMORYTYPE_UNIFIED || got.dstMemoryType == CU_MEMORYTYPE_UNIFIED)
        params->kind = cudaMemcpyDefault;
    return cudaSuccess;
}
