/* Contexts. A full one (primary or created) has an engine, memory and modules of its own; a green
 * one borrows all those from the primary context, and adds a set of SMs. */
#pragma once

#include "vgpu/cuda/object.h"

struct CUctx_st {
    struct object object; /* outlives the context, since other threads may still have it current */
    bool active;
    struct device *device;
    CUcontext full; /* itself, unless it is green */
    CUgreenCtx green;
    struct smset sms;
    unsigned largest_cluster;
    struct object *streams;
    CUstream legacy_stream;
    struct task *gate; /* all new work waits for this */
    struct task
        *orphans; /* the work of destroyed blocking streams, which the legacy stream follows */

    /* The rest is used only in a full context. */
    struct vgpu_device *engine;
    CUresult fault; /* sticky */
    unsigned flags;
    unsigned waiting_threads;
    unsigned pending_tasks;
    struct object *greens;
    struct object *owned; /* events, modules and memory */
    uint64_t peers;       /* a bit for each device */
    size_t limits[CU_LIMIT_MAX];
    CUfunc_cache cache_config;
};

extern const struct object_type context_type;

/* NULL stands for the current context. The second also fails after a kernel's fault. */
CUresult context_find(CUcontext handle, CUcontext *context);
CUresult context_get(CUcontext handle, CUcontext *context);

/* Opens an entry point that works in the current context, and names that `context`. */
#define ENTER_CONTEXT()                                                                            \
    ENTER();                                                                                       \
    CUcontext context;                                                                             \
    TRY(context_get(NULL, &context))

/* A full context on every SM of the device, current nowhere. */
CUresult context_create(struct device *device, unsigned flags, CUcontext *context);

/* Reports the first fault, and stops the rest of the context's work. */
void context_set_fault(CUcontext context, CUresult status, const char *message);

/* Waits for its work, then destroys all that it owns. */
void context_stop(CUcontext context);

/* Whether the work of `member` counts as work of `context`. */
static inline bool context_includes(CUcontext context, CUcontext member)
{
    return member == context || member->full == context;
}
