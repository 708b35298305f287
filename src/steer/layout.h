/* The smallest parts into which the driver can split a GPU (pairs of SMs), and the SMs in each. The
 * driver does not say which SMs those are, so they are found by probing, once, and then cached. */
#pragma once

#include "driver/gpu.h"
#include "steer/green.h"
#include "steer/probe.h"

enum {
    PART_LIMIT = SM_LIMIT / 2 + 1
};

struct layout {
    unsigned count;
    bool probed; /* by this process, rather than read from the cache */
    CUdevResource parts[PART_LIMIT];
    struct smset sms[PART_LIMIT];
};

/* A GPU, ready to be probed. Its primary context must be current in the calls that take one. */
struct survey {
    CUdevice device;
    const struct gpu *gpu;
    struct probe probe;
};

bool layout_from_cache(struct layout *layout, const struct survey *survey);

/* Runs the probe on every SM, bad ones included, and caches what it finds. */
bool layout_from_probe(struct layout *layout, struct survey *survey, struct error *error);

/* Joins the chosen parts into a green context and probes it. With none, both stay empty. The caller
 * destroys `green`, after a failure too. */
bool layout_assemble(const struct layout *layout, struct survey *survey, const bool *chosen,
                     struct green *green, struct smset *reached, struct error *error);
