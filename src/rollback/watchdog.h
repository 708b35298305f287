/* Ends the process when its kernels with checkpoints have made no progress for a long time. Nothing
 * else can stop a kernel, and the program may be waiting for it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Later calls do nothing. */
bool watchdog_start(uint64_t patience_ns, struct error *error);
