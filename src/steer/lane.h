/* The hop. A lane is a stream in a partition that stands in for one of the program's streams: work
 * in it starts after all earlier work of that stream, and ends before all later work.
 *
 * The program keeps its own context and streams. Giving it a green context in their place would
 * turn blocking streams into non-blocking ones, and corrupt results silently. */
#pragma once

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
};

/* Finds or opens the lane. Like the three calls after it, this needs the steering's lock. */
struct lane *lane_for(struct partition *partition, const struct origin *origin,
                      struct error *error);

/* Takes over the priority and other attributes that the program's stream has now. */
void lane_refresh(struct partition *partition, const struct origin *origin);
void lane_close(struct partition *partition, const struct origin *origin);

/* Closes the lanes of one context's streams, or with NULL all of them. */
void lanes_close(struct partition *partition, CUcontext origin_context);

/* These need no lock. When threads share a stream, one may wait on the other's later record of an
 * event, and that only ever covers more of the earlier work. */
CUresult lane_enter(const struct lane *lane, CUstream origin);
CUresult lane_leave(const struct lane *lane, CUstream origin);
