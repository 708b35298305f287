/* The times of kernels, copies and memsets, from CUPTI. It traces no calls: the hooks do that for a
 * fraction of its cost. */
#pragma once

#include <stdint.h>

#include "base/error.h"

bool activity_start(struct error *error);

/* What tracing adds to each kernel from now on. */
void activity_set_overhead(int64_t kernel_ns);

/* The work that this thread submits, until it says otherwise, belongs to that call and stream. With
 * a correlation of 0 it is left out of the trace. */
void activity_claim(uint64_t correlation, uint64_t stream);

/* A launch has succeeded. If its kernel is never reported, it counts as lost. */
void activity_expect_kernel(void);

/* These hand finished work to the recorder, and do nothing unless CUPTI has started. */
void activity_flush(void);
void activity_finish(void);
