/* The virtual cards that this process can see. */
#pragma once

#include "vgpu/cuda/api.h"

enum {
    DEVICE_LIMIT = 64,
};

struct device {
    CUdevice ordinal; /* among the visible cards */
    unsigned card;    /* among all of them */
    unsigned sm_count;
    CUuuid uuid;
};

/* Fails unless cuInit has succeeded in this very process. */
CUresult driver_ready(void);

CUresult device_get(CUdevice ordinal, struct device **device);
