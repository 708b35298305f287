/* Streams and events. */
#pragma once

#include "vgpu/cuda/graph.h"

enum {
    GREATEST_PRIORITY = -5
};

struct CUstream_st {
    struct object object;
    CUcontext context;
    unsigned flags;
    int priority;
    const void *thread; /* whose per-thread stream it is, or NULL */
    struct task *last;
    struct capture *capture;
    struct node_list frontier; /* in a capture, the nodes that the next one depends on */

    /* Hints that the program can read back, and that change nothing here. */
    CUstreamAttrValue hints[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN + 1];
};

struct CUevent_st {
    struct object object;
    CUcontext context; /* a full one */
    unsigned flags;
    struct task *task;   /* of its last record outside a capture */
    uint64_t capture_id; /* if its last record was inside one */
    struct node_list frontier;
};

extern const struct object_type stream_type, event_type;

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *stream);

/* Replaces a default stream's name by the stream, or else checks the handle. */
CUresult stream_get(CUstream *stream);

#define ENTER_STREAM(stream)                                                                       \
    ENTER();                                                                                       \
    TRY(stream_get(&(stream)))

/* Fails for the legacy stream if its next operation would have to wait for a capturing stream. */
CUresult stream_check_implicit_order(CUstream stream);

/* Submits the task as the stream's next operation. */
void stream_append(CUstream stream, struct task *task);

/* Waits for the stream if its context has a great deal of work queued. */
CUresult stream_throttle(CUstream stream);

enum submission {
    SUBMIT_AND_RETURN,
    SUBMIT_AND_WAIT,
};

/* Checks the work and queues it, or adds it to the stream's capture. */
CUresult stream_submit(CUstream stream, struct work *work, enum submission how);

/* The same from a description, with the stream's context and priority. */
CUresult stream_submit_params(CUstream stream, const CUgraphNodeParams *params,
                              enum submission how);

/* Whether the next operation could start at once. */
bool stream_is_idle(CUstream stream);

int priority_clamped(int priority);

void event_set_task(CUevent event, struct task *task);
