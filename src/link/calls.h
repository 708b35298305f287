/* What a CUDA call costs on a link. One call goes through these steps:
 *
 *   1. its thread spends `host_ns`;
 *   2. it queues for the channel, holds it for `wire_ns`, and flies for link_added_latency();
 *   3. it queues for the GPU's stack and holds it for `gpu_ns`. Only now can its work begin;
 *   4. if it waits, its thread goes on `reply_ns` + link_added_latency() after what it waits for.
 *
 * The data of a copy is not part of its call: see link_copy_ns(). */
#pragma once

#include "link/link.h"

enum link_call {
    LINK_CALL_LOCAL,      /* never leaves the host: the current context, the last error */
    LINK_CALL_QUERY,      /* asks what the host could remember: attributes, occupancy */
    LINK_CALL_REQUEST,    /* needs the GPU's answer: allocate, create, load, poll */
    LINK_CALL_COMMAND,    /* needs no answer: record or await an event, set, destroy */
    LINK_CALL_LAUNCH,     /* puts work on a stream: a kernel, a graph, a memset */
    LINK_CALL_COPY_ASYNC, /* the same, for a copy */
    LINK_CALL_COPY,       /* a copy that is done when it returns */
    LINK_CALL_SYNC,       /* waits for a stream, an event or the device */
    LINK_CALL_COUNT
};

/* By its name in the runtime or the driver, with any suffix. An unknown call is a request. It
 * searches a table, so remember the result. */
enum link_call link_classify(const char *name);

/* "Async" promises nothing for a copy to pageable memory, nor does its absence for one that does
 * not cross the link. Other kinds are returned as they are. */
static inline enum link_call link_refine_copy(enum link_call call, bool crosses, bool to_pageable)
{
    if (call != LINK_CALL_COPY && call != LINK_CALL_COPY_ASYNC)
        return call;
    return !crosses ? LINK_CALL_COPY_ASYNC : to_pageable ? LINK_CALL_COPY : call;
}

/* On a stream that is being captured, a call starts no work and waits for none. */
static inline enum link_call link_refine_captured(enum link_call call)
{
    return call == LINK_CALL_LAUNCH || call == LINK_CALL_COPY_ASYNC || call == LINK_CALL_COPY
               ? LINK_CALL_COMMAND
               : call;
}

enum link_wait {
    LINK_WAIT_NONE,
    LINK_WAIT_ANSWER, /* until the call has reached the GPU */
    LINK_WAIT_WORK,   /* and until the work that it starts or awaits is done */
};

struct link_cost {
    bool sent; /* otherwise all is 0 */
    enum link_wait wait;
    int64_t host_ns, wire_ns, gpu_ns, reply_ns;
};

enum {
    LINK_CALL_BYTES = 64,  /* a call's number, handles and sizes */
    LINK_REPLY_BYTES = 16, /* its status and result */
    LINK_BATCH_CALLS = 16, /* posted calls that share a message under the cached protocol */
};

/* `payload` is what the call carries besides: a kernel's arguments, or a module's code. */
struct link_cost link_cost_of(const struct link *link, enum link_call call, uint64_t payload);

/* When the channel and the GPU's stack are next free. All threads and GPUs share one. */
struct link_queue {
    int64_t channel_free, gpu_free;
};

/* Steps 2 and 3: when a call that the host's stack hands over at `now` has reached the GPU. */
static inline int64_t link_deliver(const struct link *link, struct link_queue *queue,
                                   const struct link_cost *cost, int64_t now)
{
    queue->channel_free = (now > queue->channel_free ? now : queue->channel_free) + cost->wire_ns;
    const int64_t landed = queue->channel_free + link_added_latency(link);
    queue->gpu_free = (landed > queue->gpu_free ? landed : queue->gpu_free) + cost->gpu_ns;
    return queue->gpu_free;
}
