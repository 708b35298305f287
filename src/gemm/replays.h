/* Puts a replay before a product. The replay runs first, into the program's own output, so the
 * result that stays is always that of the program's call. */
#pragma once

#include "gemm/confine.h"
#include "gemm/kernels.h"
#include "product/call.h"

/* Makes a call as the program's would be made, injected faults included. */
typedef cublasStatus_t submit_function(const struct gemm_call *call);

/* Like checksums_lay_out. A vote takes two replays and keeps their results, and so can repair. */
size_t replays_lay_out(struct check_job *job, CUdeviceptr base, bool votes);

cublasStatus_t submit_confined(submit_function *submit, const struct gemm_call *call,
                               struct confinement *where);

/* Before and after one run. The second also puts C back, unless it follows the original. */
void replays_open(const struct check_job *job, struct queue *queue);
void replays_digest(const struct check_job *job, struct queue *queue, enum digest which);

/* Runs the replays in `places`. False if the library refused the call; then nothing has changed. */
bool replays_begin(const struct check_job *job, struct queue *queue, submit_function *submit,
                   const struct gemm_call *call, struct confinement places[2]);

/* After the original. `is_comparable` says that every run had the same kernels. */
void replays_end(const struct check_job *job, struct queue *queue, bool is_comparable);
