/* Kernel launches, and the questions that programs ask before them. */
#pragma once

#include "fence/code.h"

/* The call that the program made, so that the same one reaches the driver. */
enum launch_call {
    LAUNCH_PLAIN,
    LAUNCH_COOPERATIVE,
    LAUNCH_CONFIGURED,
    LAUNCH_LEGACY_GRID
};

CUresult fence_launch(enum launch_call api, const struct kernel_call *call, CUstream stream);

/* It ignores green contexts, so it is refused if any of its GPUs has a bad SM. */
CUresult fence_check_multi_device(const CUDA_LAUNCH_PARAMS *launches, unsigned count);

/* Changes the stream in `config`, so that an occupancy query is answered for the fence. */
CUresult fence_for_query(CUfunction function, CUlaunchConfig *config);

/* The partition for a kernel. Needs the card's lock. */
struct partition *launch_partition(struct card *card, CUcontext context,
                                   const struct kernel_call *call, struct error *error);

/* False if the blocks of a cooperative grid fit the GPU, but not the partition. */
bool launch_fits_at_once(const struct card *card, const struct partition *partition,
                         const struct kernel_call *call, struct error *error);
