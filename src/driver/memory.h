/* What the driver knows of an address. */
#pragma once

#include "driver/driver.h"

struct memory {
    CUmemorytype type; /* 0 for memory that the driver does not know */
    int device;
    unsigned managed;
    unsigned always_blocks;
    CUdeviceptr start; /* of its allocation */
    size_t size;
};

struct memory memory_describe(CUdeviceptr address);
