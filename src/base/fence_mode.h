/* The value of --fence, and the options that go with it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum fence_mode {
    FENCE_AUTO,
    FENCE_PARTITION,
    FENCE_SLEEP,
    FENCE_WAIT,
    FENCE_SMART_WAIT,
    FENCE_HANDOFF,
    FENCE_OFF
};

struct fence_options {
    enum fence_mode mode;
    uint64_t sleep_ns; /* 0 to tune it */
    uint64_t hold_ns;
};

bool fence_options_read(struct fence_options *options, struct error *error);

/* Whether it is one of the strategies that rewrite kernels. */
static inline bool fence_mode_remaps(enum fence_mode mode)
{
    return mode >= FENCE_SLEEP && mode <= FENCE_HANDOFF;
}

/* Whether the host sees each launch through. */
static inline bool fence_mode_has_rounds(enum fence_mode mode)
{
    return mode >= FENCE_SLEEP && mode <= FENCE_SMART_WAIT;
}

const char *fence_mode_name(enum fence_mode mode);
