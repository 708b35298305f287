#include "steer/green.h"

#include <limits.h>

bool green_is_supported(struct error *error)
{
    /* The youngest of the calls that green contexts need. */
    if (driver_has((const void *)cuda_direct.cuGreenCtxStreamCreate))
        return true;
    int version = 0;
    cuda.cuDriverGetVersion(&version);
    return error_set(error,
                     "this driver (CUDA %d.%d) has no streams in green contexts; "
                     "the partition fence needs the driver of CUDA 12.5 or later",
                     version / 1000, version % 1000 / 10);
}

bool green_suits_device(CUdevice device)
{
    struct error ignored;
    CUdevResource whole;
    return green_is_supported(&ignored) &&
           cuda.cuDeviceGetDevResource(device, &whole, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS;
}

bool green_split(const CUdevResource *whole, CUdevResource *parts, unsigned *count,
                 struct error *error)
{
    CUdevResource remainder = {0};
    *count -= 1;
    if (!DRIVER_CALL(error, cuDevSmResourceSplitByCount, parts, count, whole, &remainder,
                     CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 1))
        return false;
    if (remainder.type == CU_DEV_RESOURCE_TYPE_SM && remainder.sm.smCount > 0)
        parts[(*count)++] = remainder;
    return true;
}

bool green_create(struct green *green, CUdevice device, CUdevResource *parts, unsigned count,
                  struct error *error)
{
    *green = (struct green){0};
    for (unsigned i = 0; i < count; i++)
        green->sm_count += parts[i].sm.smCount;

    const int highest_priority = SHRT_MIN; /* the driver clamps it */
    CUdevResourceDesc description;
    if (DRIVER_CALL(error, cuDevResourceGenerateDesc, &description, parts, count) &&
        DRIVER_CALL(error, cuGreenCtxCreate, &green->handle, description, device,
                    CU_GREEN_CTX_DEFAULT_STREAM) &&
        DRIVER_CALL(error, cuCtxFromGreenCtx, &green->context, green->handle) &&
        DRIVER_CALL(error, cuGreenCtxStreamCreate, &green->stream, green->handle,
                    CU_STREAM_NON_BLOCKING, highest_priority))
        return true;
    green_destroy(green);
    return error_wrap(error, "cannot make a green context");
}

bool green_rejoin(struct green *green, CUdevice device, const struct green *pairs,
                  struct error *error)
{
    CUdevResource whole;
    CUdevResource parts[2];
    unsigned count = 2;
    return DRIVER_CALL(error, cuGreenCtxGetDevResource, pairs->handle, &whole,
                       CU_DEV_RESOURCE_TYPE_SM) &&
           green_split(&whole, parts, &count, error) &&
           green_create(green, device, parts, count, error);
}

void green_destroy(struct green *green)
{
    if (green->stream)
        cuda.cuStreamDestroy_v2(green->stream);
    if (green->handle)
        cuda.cuGreenCtxDestroy(green->handle);
    *green = (struct green){0};
}
