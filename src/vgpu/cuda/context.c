/* The life of primary and created contexts, and each thread's stack of them. */
#include "vgpu/cuda/context.h"

#include "base/log.h"
#include "vgpu/cuda/capture.h"
#include "vgpu/cuda/modelled.h"

enum {
    STACK_LIMIT = 256
};

const struct object_type context_type = {sizeof(struct CUctx_st), NULL};

static _Thread_local CUcontext stack[STACK_LIMIT];
static _Thread_local unsigned stack_size;

static CUcontext current(void)
{
    return stack_size ? stack[stack_size - 1] : NULL;
}

CUresult context_find(CUcontext handle, CUcontext *context)
{
    *context = handle ? handle : current();
    if (!*context || (handle && !object_is(handle, &context_type)))
        return CUDA_ERROR_INVALID_CONTEXT;
    return (*context)->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_get(CUcontext handle, CUcontext *context)
{
    TRY(context_find(handle, context));
    return (*context)->full->fault;
}

void context_set_fault(CUcontext context, CUresult status, const char *message)
{
    if (context->full->fault)
        return;
    if (status == CUDA_ERROR_NOT_SUPPORTED)
        refuse_work("%s", message);
    else
        log_message("%s", message);
    context->full->fault = status;
    vgpu_cancel(context->full->engine, status);
}

static CUresult make_inactive(struct device *device, CUcontext *result)
{
    CUcontext context = *result = object_create(&context_type, NULL);
    REQUIRE_MEMORY(context);
    context->device = device;
    context->full = context;
    context->sms = smset_first(device->config.sm_count);
    context->largest_cluster = VGPU_BLOCKS_PER_CLUSTER;
    return CUDA_SUCCESS;
}

static CUresult start(CUcontext context)
{
    static const size_t default_limits[CU_LIMIT_MAX] = {
        [CU_LIMIT_STACK_SIZE] = 1024,
        [CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20,
        [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
        [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
        [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
    };
    struct error error;
    TRY(modelled_add_context(context->device));
    context->engine = vgpu_device_create(&context->device->config, &error);
    if (!context->engine) {
        modelled_remove_context(context->device);
        log_message("%s", error.message);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memcpy(context->limits, default_limits, sizeof default_limits);
    context->fault = CUDA_SUCCESS;
    context->peers = 0;
    context->active = true;
    return CUDA_SUCCESS;
}

CUresult context_create(struct device *device, unsigned flags, CUcontext *context)
{
    TRY(make_inactive(device, context));
    (*context)->flags = flags;
    return start(*context);
}

void context_stop(CUcontext context)
{
    if (!context->active)
        return;
    context->active = false;
    tasks_drain(context);
    task_release(&context->gate);
    task_release(&context->orphans);
    object_destroy_all(&context->streams);
    object_destroy_all(&context->owned);
    if (context->engine) {
        vgpu_device_destroy(context->engine);
        modelled_remove_context(context->device);
    }
    context->engine = NULL;
}

static CUresult get_primary(CUdevice ordinal, struct device **device)
{
    TRY(device_get(ordinal, device));
    return (*device)->primary ? CUDA_SUCCESS : make_inactive(*device, &(*device)->primary);
}

#define ENTER_PRIMARY(ordinal)                                                                     \
    ENTER();                                                                                       \
    struct device *device;                                                                         \
    TRY(get_primary(ordinal, &device))

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal)
{
    ENTER_PRIMARY(ordinal);
    REQUIRE(context);
    if (!device->primary->active && device->primary->engine)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED; /* another thread is stopping it */
    if (!device->primary->active)
        TRY(start(device->primary));
    device->primary_retains++;
    *context = device->primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal)
{
    ENTER_PRIMARY(ordinal);
    unsigned long greens;
    struct object *green;
    DL_COUNT(device->primary->greens, green, greens);
    if (device->primary_retains <= greens)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--device->primary_retains == 0)
        context_stop(device->primary);
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease);

CUresult cuDevicePrimaryCtxReset_v2(CUdevice ordinal)
{
    ENTER_PRIMARY(ordinal);
    if (device->primary->greens)
        return CUDA_ERROR_NOT_PERMITTED;
    context_stop(device->primary);
    device->primary->flags = 0;
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset);

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice ordinal, unsigned flags)
{
    ENTER_PRIMARY(ordinal);
    REQUIRE(flags <= CU_CTX_FLAGS_MASK);
    device->primary->flags = flags;
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxSetFlags_v2, cuDevicePrimaryCtxSetFlags);

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned *flags, int *active)
{
    ENTER_PRIMARY(ordinal);
    REQUIRE(flags && active);
    *flags = device->primary->flags;
    *active = device->primary->active;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *extras, unsigned flags,
                        CUdevice ordinal)
{
    ENTER();
    struct device *device;
    TRY(device_get(ordinal, &device));
    REQUIRE(context && flags <= CU_CTX_FLAGS_MASK);
    if (extras && extras->numExecAffinityParams)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    if (extras && extras->cigParams)
        return unsupported("contexts shared with graphics");
    TRY(context_create(device, flags, context));
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count,
                        unsigned flags, CUdevice ordinal)
{
    return cuCtxCreate_v4(context, &(CUctxCreateParams){affinity, count, NULL}, flags, ordinal);
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice ordinal)
{
    return cuCtxCreate_v4(context, NULL, flags, ordinal);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER();
    REQUIRE(context);
    TRY(context_find(context, &context));
    if (context->full == context->device->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    context_stop(context);
    stack_size -= current() == context;
    return CUDA_SUCCESS;
}
SAME_AS(cuCtxDestroy_v2, cuCtxDestroy);
SAME_AS(cuCtxDestroy_v2, cuCtxDetach); /* with no cuCtxAttach, there is one user */

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER();
    if (!object_is(context, &context_type))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stack_size == STACK_LIMIT)
        return unsupported("more than 256 contexts on a thread's stack");
    stack[stack_size++] = context;
    return CUDA_SUCCESS;
}
SAME_AS(cuCtxPushCurrent_v2, cuCtxPushCurrent);

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    TRY(driver_ready());
    if (!stack_size)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current();
    stack_size--;
    return CUDA_SUCCESS;
}
SAME_AS(cuCtxPopCurrent_v2, cuCtxPopCurrent);

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    if (context && !object_is(context, &context_type))
        return CUDA_ERROR_INVALID_CONTEXT;
    stack_size -= stack_size > 0;
    return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    TRY(driver_ready());
    REQUIRE(context);
    *context = current();
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    ENTER();
    TRY(context_find(context, &context));
    TRY(capture_forbid_in(context));
    TRY(tasks_wait(context));
    return context->full->fault;
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}
