/* Sends one call's work through the fence. */
#pragma once

#include "fence/card.h"
#include "steer/lane.h"

/* Finds whose stream this is. `*card` is NULL when the work needs no lane: its GPU has no bad SM,
 * or it is being captured, and will be fenced when its graph is instantiated. */
CUresult work_locate(CUstream stream, const char *what, struct origin *origin, struct card **card);

/* Enters the hop's lane, and counts the work. */
CUresult hop_enter(struct hop *hop, struct card *card, enum work_kind kind);

/* A copy or a memset. */
struct memory_work {
    const char *name;
    struct transfer transfer;
    bool blocking;
    bool is_done; /* by a kernel of ours */
};

static inline enum work_kind work_kind_of(const struct memory_work *work)
{
    return work->transfer.element ? WORK_MEMSET : WORK_COPY;
}

/* On success, unless the work is done, submit it and call hop_end. */
CUresult hop_begin(struct hop *hop, CUstream stream, struct memory_work *work);

/* Takes the result of submitting the work, and returns the result for the program. */
CUresult hop_end(const struct hop *hop, CUresult result);

/* The same for a blocking copy or memset that was submitted as its twin with a stream. It waits for
 * the work whenever the original would have. */
CUresult hop_end_blocking(const struct hop *hop, CUresult result, const struct memory_work *work);

/* The GPU whose memory this is, or NULL. */
struct card *card_of_memory(CUdeviceptr address);

/* How many SMs this stream's work can use, or 0 for all. Libraries size their grids by it.
 * Reporting fewer SMs through cuDeviceGetAttribute instead makes cuBLAS compute wrong results. */
unsigned work_sm_count(CUstream stream);
