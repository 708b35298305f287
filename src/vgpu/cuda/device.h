/* The virtual cards that this process can see. */
#pragma once

#include "vgpu/card/file.h"
#include "vgpu/cuda/api.h"
#include "vgpu/engine/engine.h"

enum {
    DEVICE_LIMIT = CARD_LIMIT,
};

struct device {
    CUdevice ordinal; /* among the visible cards */
    unsigned card;    /* among all of them */
    struct card_file file;
    struct vgpu_config config;
    CUcontext primary;
    unsigned long primary_retains;
    CUmemoryPool default_pool, pool;
    size_t allocated;
    unsigned contexts; /* counted only under --virtual-card */
    int hold;          /* on its file, while there are any */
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
