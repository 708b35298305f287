/* A green context: NVIDIA's way to confine streams to some of a GPU's SMs. */
#pragma once

#include "driver/driver.h"

struct green {
    CUgreenCtx handle;
    CUcontext context; /* the same, for calls that take an ordinary context */
    CUstream stream;   /* for Cushion's own work; it overtakes the program's */
    unsigned sm_count;
};

/* Names the first call that this driver lacks, if any. */
bool green_is_supported(struct error *error);

/* The parts must come from one split. */
bool green_create(struct green *green, CUdevice device, CUdevResource *parts, unsigned count,
                  struct error *error);
void green_destroy(struct green *green);
