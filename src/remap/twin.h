/* The remappable twins that the pass has put beside the program's kernels. */
#pragma once

#include <stdatomic.h>

#include "base/pointer_map.h"
#include "driver/driver.h"
#include "passes/remap_launch.h"

struct twin {
    atomic_uint holders; /* the map, and launches under way */
    CUcontext context;
    CUfunction original;
    CUfunction function; /* NULL if the kernel has no twin */
    int rank;
    int shared_limit; /* dynamic shared memory that `function` may be given */

    struct {
        unsigned threads;
        unsigned shared;
        unsigned blocks_per_sm;
    } last_fit;

    /* What earlier launches have taught. Only hints, so any thread may update them. */
    _Atomic uint64_t wave_ns;
    _Atomic uint64_t *suspects; /* first-wave blocks that have landed on bad SMs, a bit for each */

    unsigned parameter_count;
    struct {
        size_t offset;
        size_t size;
    } parameters[];
};

enum {
    MOST_BLOCKS_PER_SM = 32
};

/* `handle` is a CUfunction or a CUkernel, and its context is current. NULL when out of memory. */
struct twin *twin_add(struct pointer_map *twins, CUfunction handle, unsigned sm_count);
void twin_release(void *twin);

/* Readies the twin for blocks of this shape, adds the mailbox to `config`, and returns how many of
 * them an SM holds. A shape that the kernel cannot take is left for the launch to reject. */
unsigned twin_fit(struct twin *twin, CUlaunchConfig *config);

/* Fills parameter_count + 1 places. False if the call lacks arguments. */
bool twin_arguments(const struct twin *twin, const struct kernel_call *call,
                    struct remap_launch *launch, void **arguments);
