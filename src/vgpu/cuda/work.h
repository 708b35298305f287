/* Work: one kernel launch, copy, memset or host function, described once and never changed.
 * Streams, graph nodes and running tasks share the same description. */
#pragma once

#include "vgpu/cuda/context.h"
#include "vgpu/extensions.h"

/* The launch attributes that change how a kernel runs. */
struct launch_options {
    struct vgpu_dim cluster;
    bool cooperative;
    int priority;
};

struct work {
    unsigned references;
    CUgraphNodeParams params; /* the type, and what the graph calls read back */
    CUcontext context;        /* whose SMs it runs on */
    const struct work_kind *kind;
    void *storage; /* what `params` points into */

    CUfunction function;
    uint64_t function_id;
    struct launch_options options;

    struct allocation *allocation; /* of a memory node */
    uint64_t allocation_id;
};

/* The shape of the host code that a work runs. */
struct host_job {
    uint64_t blocks; /* how many times `run` is called */
    bool on_sms;     /* each block takes an SM; otherwise a host thread runs them all */
    bool even_after_fault;
    bool refused; /* what it names was freed or unloaded while it waited */
    size_t bytes; /* of a copy or a memset */
    struct host_faults faults;
    void (*run)(const struct work *work, const struct host_job *job, uint64_t block, unsigned sm);
};

/* One row for each type of graph node. Any member may be NULL. */
struct work_kind {
    /* Copies whatever `params` points to. */
    CUresult (*adopt)(struct work *work);
    /* Whether it can run now: a graph may outlive the memory and the code that it names. */
    CUresult (*check)(const struct work *work);
    /* Either fills in the grid, or says what to run on the host. */
    void (*plan)(const struct work *work, struct vgpu_launch *launch, struct host_job *job);
    void (*clean_up)(struct work *work);
};

extern const struct work_kind kernel_work, copy_work, memset_work, host_work, memory_ops_work,
    allocate_work, free_work;

/* The size of a copy, and the types of memory at its ends: 0 for pageable. */
size_t copy_describe(const struct work *work, CUmemorytype *to, CUmemorytype *from);

/* `options` may be NULL. */
CUresult work_create(const CUgraphNodeParams *params, CUcontext context,
                     const struct launch_options *options, struct work **work);
CUresult work_check(const struct work *work);

/* Makes *slot refer to `work`, which may be NULL, and lets go of what it held. */
void work_assign(struct work **slot, struct work *work);

static inline void work_release(struct work **slot)
{
    work_assign(slot, NULL);
}

/* A local reference that ends with its block. */
#define SCOPED_WORK __attribute__((cleanup(work_release))) struct work *
