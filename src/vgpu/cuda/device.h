/* The virtual cards that this process can see. */
#pragma once

#include "vgpu/cuda/api.h"
#include "vgpu/engine/engine.h"

enum {
    DEVICE_LIMIT = 64,
};

struct device {
    CUdevice ordinal; /* among the visible cards */
    unsigned card;    /* among all of them */
    CUuuid uuid;
    struct vgpu_config config;
    CUcontext primary;
    unsigned long primary_retains;
    CUmemoryPool default_pool, pool;
    size_t allocated;
};

/* Ways to be a lesser card, so that programs can test how they meet one. */
enum quirk {
    QUIRK_MPS,
    QUIRK_MIG,
    QUIRK_NO_GREEN_CONTEXTS,
    QUIRK_COUNT,
};

bool has_quirk(enum quirk quirk);

/* Fails unless cuInit has succeeded in this very process. */
CUresult driver_ready(void);

CUresult device_get(CUdevice ordinal, struct device **device);
