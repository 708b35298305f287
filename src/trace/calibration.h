/* Measures what tracing adds, from runs of empty kernels before and after CUPTI starts. */
#pragma once

#include "trace/lines.h"

/* Starts CUPTI, and adds its cost to `overhead`. With a NULL context it measures nothing. */
bool calibrate_and_start(CUcontext context, struct overhead *overhead, struct error *error);
