#include "driver/gpu.h"

#include <stdio.h>
#include <string.h>

#include "base/smset.h"
#include "driver/driver.h"

static void format_uuid(char text[GPU_UUID_SIZE], const char *kind, const CUuuid *uuid)
{
    snprintf(text, GPU_UUID_SIZE, "%.3s-%s", kind, driver_uuid_text(uuid).text);
}

static bool describe(struct gpu *gpu, int ordinal, struct error *error)
{
    CUdevice device;
    CUuuid card;
    CUuuid instance; /* only the second version of the call knows of MIG */
    int sm_count;
    if (!DRIVER_CALL(error, cuDeviceGet, &device, ordinal) ||
        !DRIVER_CALL(error, cuDeviceGetUuid, &card, device) ||
        !DRIVER_CALL(error, cuDeviceGetUuid_v2, &instance, device) ||
        !DRIVER_CALL(error, cuDeviceGetName, gpu->name, (int)sizeof gpu->name, device) ||
        !DRIVER_CALL(error, cuDeviceGetAttribute, &sm_count,
                     CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device))
        return false;
    if (sm_count > SM_LIMIT)
        return error_set(error, "it has %d SMs, and Cushion handles %d", sm_count, SM_LIMIT);
    gpu->sm_count = (unsigned)sm_count;
    format_uuid(gpu->card_uuid, "GPU", &card);
    format_uuid(gpu->uuid, memcmp(&card, &instance, sizeof card) == 0 ? "GPU" : "MIG", &instance);
    return true;
}

bool gpu_list_query(struct gpu_list *list, struct error *error)
{
    int count = 0;
    *list = (struct gpu_list){0};
    if (!driver_load(error))
        return false;
    if (!DRIVER_CALL(error, cuInit, 0) || !DRIVER_CALL(error, cuDeviceGetCount, &count))
        return error_wrap(error, "no GPU");
    if (count == 0)
        return error_set(error, "no GPU: the driver shows none");
    if (count > GPU_LIMIT)
        return error_set(error, "there are %d GPUs, and Cushion handles %d", count, GPU_LIMIT);
    for (int i = 0; i < count; i++)
        if (!describe(&list->gpus[i], i, error))
            return error_wrap(error, "GPU %d", i);
    list->count = (unsigned)count;
    return true;
}
