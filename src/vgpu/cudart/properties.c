/* The structures that gather many of the driver's attributes: of a device, a function or a pointer.
 */
#include <string.h>

#include "vgpu/cudart/runtime.h"

/* An int or a size_t that holds an attribute. */
struct field {
    size_t offset, size;
    int attribute;
};

#define FIELD(type, member, attribute)                                                             \
    {                                                                                              \
        offsetof(struct type, member), sizeof((struct type *)NULL)->member, attribute              \
    }
#define DEVICE(member, attribute) FIELD(cudaDeviceProp, member, CU_DEVICE_ATTRIBUTE_##attribute)
#define FUNCTION(member, attribute) FIELD(cudaFuncAttributes, member, CU_FUNC_ATTRIBUTE_##attribute)

/* The rest describe what the virtual GPU does not have, and stay 0. */
static const struct field device_fields[] = {
    DEVICE(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    DEVICE(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    DEVICE(warpSize, WARP_SIZE),
    DEVICE(memPitch, MAX_PITCH),
    DEVICE(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    DEVICE(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    DEVICE(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    DEVICE(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    DEVICE(maxGridSize[0], MAX_GRID_DIM_X),
    DEVICE(maxGridSize[1], MAX_GRID_DIM_Y),
    DEVICE(maxGridSize[2], MAX_GRID_DIM_Z),
    DEVICE(totalConstMem, TOTAL_CONSTANT_MEMORY),
    DEVICE(major, COMPUTE_CAPABILITY_MAJOR),
    DEVICE(minor, COMPUTE_CAPABILITY_MINOR),
    DEVICE(textureAlignment, TEXTURE_ALIGNMENT),
    DEVICE(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    DEVICE(surfaceAlignment, SURFACE_ALIGNMENT),
    DEVICE(multiProcessorCount, MULTIPROCESSOR_COUNT),
    DEVICE(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    DEVICE(concurrentKernels, CONCURRENT_KERNELS),
    DEVICE(pciBusID, PCI_BUS_ID),
    DEVICE(asyncEngineCount, ASYNC_ENGINE_COUNT),
    DEVICE(unifiedAddressing, UNIFIED_ADDRESSING),
    DEVICE(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    DEVICE(l2CacheSize, L2_CACHE_SIZE),
    DEVICE(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    DEVICE(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    DEVICE(globalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED),
    DEVICE(localL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED),
    DEVICE(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    DEVICE(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    DEVICE(managedMemory, MANAGED_MEMORY),
    DEVICE(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    DEVICE(computePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED),
    DEVICE(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    DEVICE(cooperativeLaunch, COOPERATIVE_LAUNCH),
    DEVICE(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    DEVICE(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    DEVICE(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    DEVICE(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    DEVICE(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
    DEVICE(clusterLaunch, CLUSTER_LAUNCH),
    DEVICE(deviceNumaId, NUMA_ID),
    DEVICE(hostNumaId, HOST_NUMA_ID),
    DEVICE(mpsEnabled, MPS_ENABLED),
};

static const struct field function_fields[] = {
    FUNCTION(sharedSizeBytes, SHARED_SIZE_BYTES),
    FUNCTION(constSizeBytes, CONST_SIZE_BYTES),
    FUNCTION(localSizeBytes, LOCAL_SIZE_BYTES),
    FUNCTION(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    FUNCTION(numRegs, NUM_REGS),
    FUNCTION(ptxVersion, PTX_VERSION),
    FUNCTION(binaryVersion, BINARY_VERSION),
    FUNCTION(cacheModeCA, CACHE_MODE_CA),
    FUNCTION(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES),
    FUNCTION(preferredShmemCarveout, PREFERRED_SHARED_MEMORY_CARVEOUT),
    FUNCTION(clusterDimMustBeSet, CLUSTER_SIZE_MUST_BE_SET),
    FUNCTION(requiredClusterWidth, REQUIRED_CLUSTER_WIDTH),
    FUNCTION(requiredClusterHeight, REQUIRED_CLUSTER_HEIGHT),
    FUNCTION(requiredClusterDepth, REQUIRED_CLUSTER_DEPTH),
    FUNCTION(clusterSchedulingPolicyPreference, CLUSTER_SCHEDULING_POLICY_PREFERENCE),
    FUNCTION(nonPortableClusterSizeAllowed, NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
};

static void store(void *structure, const struct field *field, int value)
{
    size_t wide = (size_t)value;
    memcpy((char *)structure + field->offset, field->size == sizeof wide ? (void *)&wide : &value,
           field->size);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    REQUIRE(properties);
    CHECK(start_driver());
    memset(properties, 0, sizeof *properties);
    CHECK(cuDeviceGetName(properties->name, sizeof properties->name, device));
    CHECK(cuDeviceGetUuid(&properties->uuid, device));
    CHECK(cuDeviceTotalMem(&properties->totalGlobalMem, device));
    for (size_t i = 0; i < COUNT_OF(device_fields); i++) {
        int value;
        CHECK(cuDeviceGetAttribute(&value, device_fields[i].attribute, device));
        store(properties, &device_fields[i], value);
    }
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *symbol)
{
    REQUIRE(attributes);
    CUfunction function;
    CHECK(function_of(symbol, &function));
    memset(attributes, 0, sizeof *attributes);
    for (size_t i = 0; i < COUNT_OF(function_fields); i++) {
        int value;
        CHECK(cuFuncGetAttribute(&value, function_fields[i].attribute, function));
        store(attributes, &function_fields[i], value);
    }
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    REQUIRE(attributes);
    CHECK(bind_context());
    unsigned managed;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&attributes->type, &managed, &attributes->device, &attributes->devicePointer,
                       &attributes->hostPointer};
    CHECK(cuPointerGetAttributes(COUNT_OF(asked), asked, answers, (CUdeviceptr)pointer));
    if (managed)
        attributes->type = cudaMemoryTypeManaged;
    return cudaSuccess;
}
