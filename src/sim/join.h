/* Connects the events of a trace, which come in any order, by their correlation. */
#pragma once

#include "sim/trace.h"

/* What torch.profiler's cuda_sync event adds to a call. */
struct sync_note {
    uint64_t correlation, record;
    uint32_t stream, record_stream;
    uint16_t device;
};

/* Sorts the calls and the works, and turns correlations into indexes. False when out of memory. */
bool trace_join(struct trace *trace, const struct sync_note *notes, size_t note_count);
