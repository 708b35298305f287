/* Only copies between the host and the GPU go with the kernels. A memset would run on SMs too. */
#include "check/worker/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "faultmap/gpu_choice.h"

extern const unsigned char check_image[];
extern const unsigned char check_wgmma_image[];

enum {
    QUAD_BYTES = QUAD * sizeof(uint32_t),
    TABLE_BYTES = MOST_CASES * QUAD_BYTES,
};

static unsigned attribute(const struct rig *rig, CUdevice_attribute which)
{
    int value = 0;
    cuda.cuDeviceGetAttribute(&value, which, rig->device);
    return (unsigned)value;
}

static size_t stamp_bytes(const struct rig *rig)
{
    return rig->launch.row_bytes + sizeof(struct stamp);
}

/* The driver starts sooner with the other cards hidden. */
static bool find_device(struct rig *rig, const char *uuid, struct error *error)
{
    struct gpu_list list;
    if (strncmp(uuid, "GPU-", strlen("GPU-")) == 0)
        setenv("CUDA_VISIBLE_DEVICES", uuid, 1);
    if (!gpu_list_query(&list, error))
        return false;
    const struct gpu *gpu = gpu_choice_find(uuid, &list, error);
    return gpu && DRIVER_CALL(error, cuDeviceGet, &rig->device, (int)(gpu - list.gpus));
}

static bool open_context(struct rig *rig, struct error *error)
{
    const CUresult result = cuda.cuDevicePrimaryCtxRetain(&rig->context, rig->device);
    if (result == CUDA_ERROR_DEVICE_UNAVAILABLE)
        return error_set(error, GPU_BUSY "its compute mode admits no other process");
    return driver_check(result, "cuDevicePrimaryCtxRetain", error) &&
           DRIVER_CALL(error, cuCtxPushCurrent_v2, rig->context) &&
           DRIVER_CALL(error, cuStreamCreate, &rig->everywhere, CU_STREAM_NON_BLOCKING);
}

static bool learn_facts(struct rig *rig, struct error *error)
{
    const unsigned architecture =
        10 * attribute(rig, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
        attribute(rig, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    rig->sm_count = attribute(rig, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    rig->is_virtual = driver_is_virtual();
    rig->facts.under_mps = attribute(rig, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
    for (enum test_id id = 0; id < TEST_COUNT; id++)
        if (suite[id].flags & HOPPER ? architecture == suite[id].architecture && !rig->is_virtual
                                     : architecture >= suite[id].architecture)
            rig->facts.tests |= TEST_BIT(id);

    struct error ignored;
    CUdevResource whole;
    unsigned count = PART_LIMIT;
    if (green_is_supported(&ignored) &&
        cuda.cuDeviceGetDevResource(rig->device, &whole, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
        green_split(&whole, rig->parts, &count, &ignored))
        rig->facts.part_count = count;
    return rig->facts.tests || error_set(error, "there are no tests for compute capability %u.%u",
                                         architecture / 10, architecture % 10);
}

/* More than half of an SM's shared memory leaves no room for a second block. */
static bool load_kernels(struct rig *rig, struct error *error)
{
    const unsigned most = attribute(rig, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    const unsigned over_half =
        attribute(rig, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / 2 + 1024;
    rig->launch.quads_per_warp = most / QUAD_BYTES / (CHECK_THREADS / CHECK_LANES);
    CUmodule module = NULL;
    CUmodule hopper = NULL;
    if (!DRIVER_CALL(error, cuModuleLoadData, &module, check_image) ||
        ((rig->facts.tests & tests_with(HOPPER)) &&
         !DRIVER_CALL(error, cuModuleLoadData, &hopper, check_wgmma_image)))
        return false;
    FOR_EACH_TEST (id, rig->facts.tests) {
        char name[64];
        snprintf(name, sizeof name, "check_%s", suite[id].name);
        rig->shared_bytes[id] = suite[id].flags & ALL_SHARED ? most : over_half;
        if (!DRIVER_CALL(error, cuModuleGetFunction, &rig->kernels[id],
                         suite[id].flags & HOPPER ? hopper : module, name) ||
            !DRIVER_CALL(error, cuFuncSetAttribute, rig->kernels[id],
                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                         (int)rig->shared_bytes[id]))
            return error_wrap(error, "test %s", suite[id].name);
    }
    return true;
}

static bool on_gpu(uint64_t *address, size_t size, struct error *error)
{
    CUdeviceptr memory = 0;
    const CUresult result = cuda.cuMemAlloc_v2(&memory, size);
    *address = memory;
    return driver_check(result, "cuMemAlloc", error);
}

static bool on_host(void *pointer, size_t size, struct error *error)
{
    return DRIVER_CALL(error, cuMemHostAlloc, (void **)pointer, size, 0);
}

static bool allocate(struct rig *rig, struct error *error)
{
    struct check_launch *launch = &rig->launch;
    launch->slot_count = rig->sm_count;
    launch->row_bytes = rig->sm_count * CHECK_THREADS * (unsigned)sizeof(uint32_t);
    const size_t result_bytes = (size_t)CHECK_MOST_WORDS * launch->row_bytes;
    if (!on_gpu(&launch->low_words, TABLE_BYTES, error) ||
        !on_gpu(&launch->high_words, TABLE_BYTES, error) ||
        !on_gpu(&launch->results, result_bytes, error) ||
        !on_gpu(&launch->stamps, stamp_bytes(rig), error) ||
        !on_gpu(&launch->scratch, (size_t)QUAD * launch->row_bytes, error) ||
        !on_host(&rig->blank_stamps, stamp_bytes(rig), error))
        return false;
    launch->mark = launch->stamps + launch->row_bytes;
    memset(rig->blank_stamps, 0xff, stamp_bytes(rig));

    static uint32_t expected[2][CHECK_MOST_WORDS * CHECK_THREADS];
    for (unsigned i = 0; i < 2; i++) {
        struct trial *trial = &rig->trials[i];
        trial->expected = expected[i];
        if (!on_host(&trial->low_words, TABLE_BYTES, error) ||
            !on_host(&trial->high_words, TABLE_BYTES, error) ||
            !on_host(&trial->results, result_bytes, error) ||
            !on_host(&trial->stamps, stamp_bytes(rig), error))
            return false;
    }
    return true;
}

bool rig_open(struct rig *rig, const char *uuid, struct error *error)
{
    if (find_device(rig, uuid, error) && open_context(rig, error) && learn_facts(rig, error) &&
        load_kernels(rig, error) && allocate(rig, error))
        return true;
    /* The context, the stream, the code and the buffers all take some. */
    if (strstr(error->message, "CUDA_ERROR_OUT_OF_MEMORY") && !strstr(error->message, "HostAlloc"))
        error_set(error, GPU_BUSY "too little GPU memory is free");
    return false;
}

bool rig_confine(struct rig *rig, const struct smset *parts, struct error *error)
{
    static CUdevResource chosen[PART_LIMIT];
    unsigned count = 0;
    for (unsigned part = 0; part < rig->facts.part_count; part++)
        if (smset_has(parts, part))
            chosen[count++] = rig->parts[part];
    green_destroy(&rig->confined);
    return count == 0 || green_create(&rig->confined, rig->device, chosen, count, error);
}

static CUstream stream_of(const struct rig *rig)
{
    return rig->confined.stream ? rig->confined.stream : rig->everywhere;
}

bool rig_submit(struct rig *rig, const struct trial *trial, struct error *error)
{
    const struct test *test = &suite[trial->id];
    const struct check_launch *launch = &trial->launch;
    const size_t table_bytes = (size_t)(launch->case_mask + 1) * QUAD_BYTES;
    CUstream stream = stream_of(rig);
    return (test->operands == OPERANDS_NONE ||
            DRIVER_CALL(error, cuMemcpyHtoDAsync_v2, launch->low_words, trial->low_words,
                        table_bytes, stream)) &&
           (!(test->flags & WIDE) || DRIVER_CALL(error, cuMemcpyHtoDAsync_v2, launch->high_words,
                                                 trial->high_words, table_bytes, stream)) &&
           DRIVER_CALL(error, cuMemcpyHtoDAsync_v2, launch->stamps, rig->blank_stamps,
                       stamp_bytes(rig), stream) &&
           DRIVER_CALL(error, cuLaunchKernel, rig->kernels[trial->id], rig->sm_count, 1, 1,
                       CHECK_THREADS, 1, 1, rig->shared_bytes[trial->id], stream,
                       (void *[]){(void *)launch}, NULL) &&
           DRIVER_CALL(error, cuMemcpyDtoHAsync_v2, trial->results, launch->results,
                       (size_t)test->words * launch->row_bytes, stream) &&
           DRIVER_CALL(error, cuMemcpyDtoHAsync_v2, trial->stamps, launch->stamps, stamp_bytes(rig),
                       stream);
}

bool rig_wait(struct rig *rig, struct error *error)
{
    return driver_check(cuda.cuStreamSynchronize(stream_of(rig)), "the kernel", error);
}

enum news rig_explain_failure(const struct rig *rig)
{
    switch (driver_context_fault(rig->context)) {
    case CUDA_ERROR_LAUNCH_TIMEOUT:
        return NEWS_HUNG;
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
        return NEWS_CRASHED;
    default:
        return NEWS_FAILED;
    }
}
