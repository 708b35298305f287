/* The value of --fence. */
#pragma once

#include "base/error.h"

enum fence_mode {
    FENCE_AUTO,
    FENCE_PARTITION,
    FENCE_OFF
};

/* FENCE_AUTO when the option is not set. */
bool fence_mode_option(enum fence_mode *mode, struct error *error);

const char *fence_mode_name(enum fence_mode mode);
