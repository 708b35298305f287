/* Calls about a kernel, which the runtime names by its host function. */
#include "vgpu/cudart/runtime.h"

enum {
    CONFIGURATION_LIMIT = 64
};

/* The arguments of one <<<>>> may themselves launch kernels, so configurations nest. */
static _Thread_local cudaLaunchConfig_t configurations[CONFIGURATION_LIMIT];
static _Thread_local unsigned configuration_count;

EXPORTED unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                              cudaStream_t stream);
EXPORTED cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                                cudaStream_t *stream);
EXPORTED cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *symbol);

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    REQUIRE(configuration_count < CONFIGURATION_LIMIT);
    configurations[configuration_count++] =
        (cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream)
{
    CHECK(configuration_count ? cudaSuccess : cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *configuration = &configurations[--configuration_count];
    *grid = configuration->gridDim;
    *block = configuration->blockDim;
    *shared = configuration->dynamicSmemBytes;
    *stream = configuration->stream;
    return cudaSuccess;
}

/* nvcc's code asks once and ignores a failure, so the look-up is left to each launch. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *symbol)
{
    *kernel = (cudaKernel_t)symbol;
    return cudaSuccess;
}

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *symbol)
{
    REQUIRE(kernel);
    return kernel_of(symbol, (CUfunction *)kernel);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *symbol)
{
    return function_of(symbol, function);
}

int convert_launch(const void *symbol, const cudaLaunchConfig_t *from, CUlaunchConfig *to,
                   CUfunction *kernel)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "");
    REQUIRE(from && from->dynamicSmemBytes <= UINT32_MAX);
    *to = (CUlaunchConfig){from->gridDim.x,
                           from->gridDim.y,
                           from->gridDim.z,
                           from->blockDim.x,
                           from->blockDim.y,
                           from->blockDim.z,
                           (unsigned)from->dynamicSmemBytes,
                           from->stream,
                           (CUlaunchAttribute *)from->attrs,
                           from->numAttrs};
    return kernel_of(symbol, kernel);
}

cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *symbol,
                                           const cudaLaunchConfig_t *launch)
{
    CUlaunchConfig config;
    CUfunction kernel;
    CHECK(convert_launch(symbol, launch, &config, &kernel));
    return remember(cuOccupancyMaxActiveClusters(clusters, kernel, &config));
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int *size, const void *symbol,
                                                 const cudaLaunchConfig_t *launch)
{
    CUlaunchConfig config;
    CUfunction kernel;
    CHECK(convert_launch(symbol, launch, &config, &kernel));
    return remember(cuOccupancyMaxPotentialClusterSize(size, kernel, &config));
}

/* Defines a call that is the driver's once `symbol` has become `function`. */
#define ON_FUNCTION(name, parameters, call)                                                        \
    cudaError_t name parameters                                                                    \
    {                                                                                              \
        CUfunction function;                                                                       \
        CHECK(function_of(symbol, &function));                                                     \
        return remember(call);                                                                     \
    }

// clang-format off
ON_FUNCTION(cudaFuncSetAttribute, (const void *symbol, enum cudaFuncAttribute attribute, int value),
            cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value))
ON_FUNCTION(cudaFuncSetCacheConfig, (const void *symbol, enum cudaFuncCache config),
            cuFuncSetCacheConfig(function, (CUfunc_cache)config))
ON_FUNCTION(cudaFuncSetSharedMemConfig, (const void *symbol, enum cudaSharedMemConfig config),
            cuFuncSetSharedMemConfig(function, (CUsharedconfig)config))
ON_FUNCTION(cudaFuncGetName, (const char **name, const void *symbol), cuFuncGetName(name, function))
ON_FUNCTION(cudaFuncGetParamInfo, (const void *symbol, size_t index, size_t *offset, size_t *size),
            cuFuncGetParamInfo(function, index, offset, size))
ON_FUNCTION(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
            (int *blocks, const void *symbol, int threads, size_t shared),
            cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared))
ON_FUNCTION(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
            (int *blocks, const void *symbol, int threads, size_t shared, unsigned flags),
            cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared,
                                                                 flags))
ON_FUNCTION(cudaOccupancyAvailableDynamicSMemPerBlock,
            (size_t *shared, const void *symbol, int blocks, int threads),
            cuOccupancyAvailableDynamicSMemPerBlock(shared, function, blocks, threads))

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, enum cudaFuncAttribute attribute,
                                            int value, int device)
// clang-format on
{
    return remember(cuKernelSetAttribute((CUfunction_attribute)attribute, value, kernel, device));
}
