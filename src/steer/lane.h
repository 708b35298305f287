/* The hop. A lane is a stream in a partition that stands in for one of the program's streams: work
 * in it starts after all earlier work of that stream, and ends before all later work.
 *
 * The program keeps its own context and streams. Giving it a green context in their place would
 * turn blocking streams into non-blocking ones, and corrupt results silently. */
#pragma once

#include <stdatomic.h>

#include "steer/partition.h"

/* One of the program's streams. */
struct origin {
    CUcontext context;
    CUdevice device;
    CUstream stream; /* never NULL: CU_STREAM_LEGACY or CU_STREAM_PER_THREAD stand for it */
};

struct lane {
    CUstream stream;
    CUevent entered; /* recorded in the program's stream */
    CUevent left;    /* recorded in the lane */
    CUcontext origin_context;
    bool always_waits; /* the origin is on another GPU, where work may go without a lane */
    atomic_ulong
        quiet_at; /* while the count of additions stays at this, the origin has nothing new */
};

/* Finds or opens the lane. Like the three calls after it, this needs the steering's lock. */
struct lane *lane_for(struct partition *partition, const struct origin *origin,
                      struct error *error);

/* Takes over the priority and other attributes that the program's stream has now. */
void lane_refresh(struct partition *partition, const struct origin *origin);
void lane_close(struct partition *partition, const struct origin *origin);

/* Closes the lanes of one context's streams, or with NULL all of them. */
void lanes_close(struct partition *partition, CUcontext origin_context);

/* One piece of work on its way through a lane. */
struct hop {
    struct lane *lane; /* NULL when the work stays where it is */
    CUstream origin;
    CUstream stream; /* where to submit the work */
    bool waited;
    unsigned long additions_seen;
};

/* These need no lock. When threads share a stream, one may wait on the other's later record of an
 * event, and that only ever covers more of the earlier work. */
CUresult lane_enter(struct hop *hop);
CUresult lane_leave(const struct hop *hop);

/* Waiting for the program's stream is most of a hop's cost, and needless when the lane's own last
 * work is the newest thing in any stream. So every other call that can add to a stream must be
 * reported here before it returns. Where that cannot be promised, lanes_always_wait ends the
 * shortcut for good. */
void lanes_note_addition(void);
void lanes_always_wait(void);
