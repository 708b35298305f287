/* The driver calls that this library exports in place of the driver's. */
#pragma once

#include <stddef.h>

#include "driver/driver.h"

struct hook {
    const char *name;
    void *function;
    size_t slot; /* its offset in struct driver_calls */
    int since;
    CUstream null_stream;
};

static inline bool is_driver_name(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

const struct hook *hook_named(const char *name);

/* The newest version of a call that Cushion knows and that a program of this CUDA version gets. */
const struct hook *hook_for_version(const char *base_name, int version, bool per_thread);

static inline void **hook_slot(const struct hook *hook, struct driver_calls *calls)
{
    return (void **)((char *)calls + hook->slot);
}

/* Set while a thread is in a hook. A call that comes back in from below, say from the user's own
 * LD_PRELOAD looking for the real function, goes straight to the driver. */
extern _Thread_local bool inside_hook;
