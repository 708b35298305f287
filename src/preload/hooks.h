/* The driver calls that this library exports in place of the driver's. */
#pragma once

#include <stddef.h>

#include "driver/driver.h"

struct hook {
    const char *name;
    void *function;
    size_t slot; /* its offset in struct driver_calls */
};

const struct hook *hook_named(const char *name);

/* The hook that stands in for this function of the driver. */
const struct hook *hook_for(const void *function);

static inline void **hook_slot(const struct hook *hook, struct driver_calls *calls)
{
    return (void **)((char *)calls + hook->slot);
}

/* Set while a thread is in a hook. A call that comes back in from below, say from the user's own
 * LD_PRELOAD looking for the real function, goes straight to the driver. */
extern _Thread_local bool inside_hook;
