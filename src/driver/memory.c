#include "driver/memory.h"

#include "base/macros.h"

struct memory memory_describe(CUdeviceptr address)
{
    struct memory memory = {0};
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,       CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&memory.type,          &memory.device, &memory.managed,
                      &memory.always_blocks, &memory.start,  &memory.size};
    if (address)
        cuda.cuPointerGetAttributes(COUNT_OF(attributes), attributes, values, address);
    return memory;
}
