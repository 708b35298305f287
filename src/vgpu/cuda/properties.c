/* What a virtual card says about itself. Its limits are those of compute capability 9.0. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vgpu/cuda/device.h"

#define IS(name, value) [CU_DEVICE_ATTRIBUTE_##name] = (value)

/* Whatever is left out, such as textures, is 0: the card does not have it. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    IS(COMPUTE_CAPABILITY_MAJOR, VGPU_CAPABILITY_MAJOR),
    IS(COMPUTE_CAPABILITY_MINOR, VGPU_CAPABILITY_MINOR),
    IS(WARP_SIZE, VGPU_WARP_SIZE),
    IS(MAX_THREADS_PER_BLOCK, VGPU_THREADS_PER_BLOCK),
    IS(MAX_BLOCK_DIM_X, VGPU_THREADS_PER_BLOCK),
    IS(MAX_BLOCK_DIM_Y, VGPU_THREADS_PER_BLOCK),
    IS(MAX_BLOCK_DIM_Z, VGPU_BLOCK_DEPTH),
    IS(MAX_GRID_DIM_X, INT_MAX),
    IS(MAX_GRID_DIM_Y, VGPU_GRID_HEIGHT),
    IS(MAX_GRID_DIM_Z, VGPU_GRID_HEIGHT),
    IS(MAX_SHARED_MEMORY_PER_BLOCK, VGPU_SHARED_PER_BLOCK),
    IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, VGPU_SHARED_PER_BLOCK_OPT_IN),
    IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, VGPU_SHARED_PER_SM),
    IS(RESERVED_SHARED_MEMORY_PER_BLOCK, VGPU_SHARED_RESERVED),
    IS(MAX_REGISTERS_PER_BLOCK, VGPU_REGISTERS_PER_SM),
    IS(MAX_REGISTERS_PER_MULTIPROCESSOR, VGPU_REGISTERS_PER_SM),
    IS(MAX_THREADS_PER_MULTIPROCESSOR, VGPU_THREADS_PER_SM),
    IS(MAX_BLOCKS_PER_MULTIPROCESSOR, VGPU_BLOCKS_PER_SM),
    IS(TOTAL_CONSTANT_MEMORY, VGPU_CONSTANT_BYTES),
    IS(MAX_PITCH, INT_MAX),
    IS(TEXTURE_ALIGNMENT, 512),
    IS(TEXTURE_PITCH_ALIGNMENT, 32),
    IS(SURFACE_ALIGNMENT, 512),
    IS(CLOCK_RATE, VGPU_CLOCK_KHZ),
    IS(MEMORY_CLOCK_RATE, VGPU_CLOCK_KHZ),
    IS(GLOBAL_MEMORY_BUS_WIDTH, 128),
    IS(L2_CACHE_SIZE, 4 << 20),
    IS(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2),
    IS(ASYNC_ENGINE_COUNT, 2),
    IS(GPU_OVERLAP, 1),
    IS(CONCURRENT_KERNELS, 1),
    IS(STREAM_PRIORITIES_SUPPORTED, 1),
    IS(GLOBAL_L1_CACHE_SUPPORTED, 1),
    IS(LOCAL_L1_CACHE_SUPPORTED, 1),
    IS(COMPUTE_PREEMPTION_SUPPORTED, 1),
    IS(COOPERATIVE_LAUNCH, 1),
    IS(CLUSTER_LAUNCH, 1),
    IS(UNIFIED_ADDRESSING, 1),
    IS(CAN_MAP_HOST_MEMORY, 1),
    IS(HOST_REGISTER_SUPPORTED, 1),
    IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1),
    IS(MANAGED_MEMORY, 1),
    IS(CONCURRENT_MANAGED_ACCESS, 1),
    IS(MEMORY_POOLS_SUPPORTED, 1),
    IS(CAN_USE_64_BIT_STREAM_MEM_OPS, 1),
    IS(CAN_USE_STREAM_WAIT_VALUE_NOR, 1),
    IS(MEM_SYNC_DOMAIN_COUNT, 1),
    IS(NUMA_ID, -1),
    IS(HOST_NUMA_ID, -1),
};

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    struct device *device;
    TRY(device_get(dev, &device));
    REQUIRE(pi && attrib > 0 && attrib < CU_DEVICE_ATTRIBUTE_MAX);
    if (attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *pi = (int)device->config.sm_count;
    else if (attrib == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)
        *pi = (int)device->card + 1;
    else if (attrib == CU_DEVICE_ATTRIBUTE_MPS_ENABLED)
        *pi = has_quirk(QUIRK_MPS);
    else
        *pi = attributes[attrib];
    return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice dev)
{
    TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, dev));
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, dev);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    struct device *device;
    TRY(device_get(dev, &device));
    REQUIRE(name && len > 0);
    snprintf(name, (size_t)len, CARD_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    struct device *device;
    TRY(device_get(dev, &device));
    REQUIRE(uuid);
    memcpy(uuid->bytes, device->file.uuid.bytes, sizeof uuid->bytes);
    return CUDA_SUCCESS;
}

/* Under MIG, this one names the instance and not the card. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    TRY(cuDeviceGetUuid(uuid, dev));
    uuid->bytes[sizeof uuid->bytes - 1] = (char)has_quirk(QUIRK_MIG);
    return CUDA_SUCCESS;
}

/* A card's memory is the host's. */
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    struct device *device;
    TRY(device_get(dev, &device));
    REQUIRE(bytes);
    *bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    int bus;
    TRY(cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, dev));
    REQUIRE(pciBusId && len > 0);
    snprintf(pciBusId, (size_t)len, "0000:%02X:00.0", (unsigned)bus);
    return CUDA_SUCCESS;
}

/* The forms are [domain:]bus:device[.function]. */
CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    REQUIRE(dev && pciBusId && strchr(pciBusId, ':'));
    const char *colon = strchr(pciBusId, ':');
    long wanted = strtol(strchr(colon + 1, ':') ? colon + 1 : pciBusId, NULL, 16);
    for (CUdevice ordinal = 0;; ordinal++) {
        int bus;
        TRY(cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, ordinal));
        if (bus == wanted) {
            *dev = ordinal;
            return CUDA_SUCCESS;
        }
    }
}

/* All cards share the host's memory, so each reaches every other. */
CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    struct device *device;
    TRY(device_get(dev, &device));
    TRY(device_get(peerDev, &device));
    REQUIRE(canAccessPeer);
    *canAccessPeer = dev != peerDev;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attrib, CUdevice srcDevice,
                                 CUdevice dstDevice)
{
    TRY(cuDeviceCanAccessPeer(value, srcDevice, dstDevice));
    if (!*value)
        return CUDA_ERROR_INVALID_DEVICE;
    *value = attrib == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
             attrib == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetExecAffinitySupport(int *pi, CUexecAffinityType type, CUdevice dev)
{
    struct device *device;
    TRY(device_get(dev, &device));
    REQUIRE(pi && type == CU_EXEC_AFFINITY_TYPE_SM_COUNT);
    *pi = 0; /* it needs MPS */
    return CUDA_SUCCESS;
}
