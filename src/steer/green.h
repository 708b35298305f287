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
bool green_suits_device(CUdevice device);

/* Splits off the smallest groups that there can be, and puts what remains after them. `*count` is
 * the room in `parts` at first, and then their number. */
bool green_split(const CUdevResource *whole, CUdevResource *parts, unsigned *count,
                 struct error *error);

/* The parts must come from one split. */
bool green_create(struct green *green, CUdevice device, CUdevResource *parts, unsigned count,
                  struct error *error);

/* Makes a green context with the same SMs that can also run large thread block clusters. The driver
 * allows no cluster larger than the largest part, so this has one small part and one for all the
 * rest. */
bool green_rejoin(struct green *green, CUdevice device, const struct green *pairs,
                  struct error *error);
void green_destroy(struct green *green);
