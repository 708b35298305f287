/* The fence as a whole: whether there is anything to fence, and following the fault maps. */
#pragma once

#include <stdatomic.h>

#include "base/fence_mode.h"
#include "steer/lane.h"

/* What a refused call returns. */
#define FENCE_REFUSED CUDA_ERROR_NOT_PERMITTED

enum fence_state {
    FENCE_NOT_STARTED, /* the driver is not initialised yet */
    FENCE_DOWN,        /* no GPU of this process has a bad SM, or the fence is off */
    FENCE_UP,          /* and it never comes down again */
};

extern _Atomic enum fence_state fence_state;
extern struct fence_options fence_options; /* from fence_start on */

/* Reads the fault maps and starts to watch them, once the driver is initialised. */
enum fence_state fence_start(void);

static inline bool fence_is_up(void)
{
    const enum fence_state state = atomic_load_explicit(&fence_state, memory_order_acquire);
    return (state == FENCE_NOT_STARTED ? fence_start() : state) == FENCE_UP;
}

/* Passes on the result of a call that may have added to a stream without a lane. It looks
 * afterwards, because the fence may have gone up during the call. */
static inline CUresult fence_after_stream_call(CUresult result)
{
    if (fence_state == FENCE_UP)
        lanes_note_addition();
    return result;
}

/* Whether the fence is up or could still go up. */
bool fence_is_armed(void);

/* Counts the times that a GPU gained a bad SM in mid-run. */
unsigned long fence_generation(void);

/* From now on, whenever the fence is up, all work is refused for this reason. */
void fence_break(const struct error *reason);

/* For cuInit: starts the fence, and refuses if it is up but broken. */
CUresult fence_verdict(void);

/* False, with the reason, after fence_break. */
bool fence_is_sound(struct error *error);

/* Reports "refused <what>: <reason>", and returns FENCE_REFUSED. */
CUresult fence_refuse(const char *what, const struct error *reason);
