/* One launch of a twin: its grid, and what its blocks are told. */
#pragma once

#include "base/fence_mode.h"
#include "base/smset.h"
#include "remap/twin.h"

enum {
    KEPT_ATTRIBUTE_LIMIT = 8
};

/* It points into itself, so it stays where it was prepared. */
struct remapped {
    struct twin *twin;
    const struct kernel_call *call;
    CUlaunchConfig config;
    CUlaunchAttribute attributes[KEPT_ATTRIBUTE_LIMIT];
    struct remap_launch launch;
    unsigned sm_count;
    unsigned bad_count;
    unsigned blocks_per_sm;
    const struct fence_options *options;
};

/* False, with the reason, for a launch that no strategy can take. One that needs no host is then
 * complete but for `launch.state`. */
bool remapped_prepare(struct remapped *remapped, struct twin *twin, const struct kernel_call *call,
                      const struct smset *bad, unsigned sm_count,
                      const struct fence_options *options, struct error *error);

/* Under Sleep, Wait and Smart Wait the host sees the launch through: see remap/rounds.h. */
static inline bool remapped_needs_host(const struct remapped *remapped)
{
    return remapped->launch.scheme == SCHEME_WAIT || remapped->launch.scheme == SCHEME_SLEEP;
}

/* How many blocks the bad SMs hold at once, and how many the others. */
static inline unsigned remapped_bad_places(const struct remapped *remapped)
{
    return remapped->bad_count * remapped->blocks_per_sm;
}

static inline unsigned remapped_healthy_places(const struct remapped *remapped)
{
    return (remapped->sm_count - remapped->bad_count) * remapped->blocks_per_sm;
}

/* The bytes that `launch.state` needs, if it needs no host. */
size_t remapped_state_size(const struct remapped *remapped);

/* Makes the grid the program's plus that many blocks. False if no axis has room. */
bool remapped_add_extras(struct remapped *remapped, uint64_t extras);

/* Makes it a faulty grid, which has only extra blocks. */
void remapped_only_extras(struct remapped *remapped, uint32_t extras);

CUresult remapped_submit(struct remapped *remapped, CUstream stream);
