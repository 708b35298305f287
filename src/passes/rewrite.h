/* The pipeline that modules go through as they load: unpack, parse, run the passes, print. */
#pragma once

#include "passes/checkpoint.h"
#include "passes/inject.h"
#include "passes/occupancy.h"
#include "ptx/fatbin.h"

struct rewrite_options {
    unsigned architecture;               /* of the GPU: 90 for sm_90 */
    const unsigned *other_architectures; /* of GPUs that may run it too; ends with 0, or is NULL */
    struct injection injection;          /* `faults` is NULL for none */
    struct checkpointing checkpointing;
    bool remaps;
    /* Each kernel listed is held to its occupancy. On a real card, list them all. */
    const struct kernel_registers *kernels;
    unsigned kernel_count;
};

/* `image` is a fatbin, its wrapper, a cubin or PTX text, and `size` may be IMAGE_SIZE_UNKNOWN.
 * PASS_CHANGED fills `rewritten`, whose text the caller frees; load it in place of the image, and
 * see injection_state.h and remap_launch.h. After PASS_NOTHING_TO_DO, load the image as it is.
 * Results are cached on disk; a cache that cannot be used costs only time. Safe with threads. */
enum pass_result rewrite_module(const void *image, size_t size,
                                const struct rewrite_options *options, struct image_ptx *rewritten,
                                struct error *error);
