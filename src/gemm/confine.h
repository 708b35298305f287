/* Runs a library call on chosen SMs. The call keeps its stream and its settings, so it chooses the
 * same kernels as ever; each of them then hops into a partition. */
#pragma once

#include "steer/partition.h"

struct confinement {
    struct partition *partition; /* NULL only to watch the launches */
    pthread_mutex_t *lock;       /* of its steering */
    uint64_t kernels;            /* a fingerprint of what was launched */
    bool has_escaped;            /* a kernel did not fit, and ran where it would have anyway */
};

/* While this is set, it applies to the thread's launches. */
extern _Thread_local struct confinement *confinement __attribute__((tls_model("initial-exec")));

/* False if the launch is yet to be made, in the usual way. */
bool confine_launch(const struct kernel_call *call, bool is_movable, CUstream stream);

/* The pairs of SMs that have no bad one, by the number of the first. */
struct pairs {
    unsigned count;
    unsigned first_sms[SM_LIMIT / 2];
};

struct pairs pairs_without(const struct smset *bad, unsigned sm_count);
struct smset pairs_sms(const struct pairs *pairs, unsigned from, unsigned to);

/* The SMs that the fence avoids on this GPU. */
struct smset fenced_sms_of(CUdevice device);

/* False where SM numbers do not name silicon, or the context's code cannot run in a partition. */
bool can_be_steered(CUcontext context, CUdevice device, const struct gpu *gpu, struct error *error);
