/* The kernels of the checks, and launching them where the program's own work would run. */
#pragma once

#include "driver/driver.h"
#include "gemm/contract.h"

enum check_kernel {
    KERNEL_CHECKSUMS_OPEN,
    KERNEL_CHECKSUMS_WEIGH,
    KERNEL_CHECKSUMS_JUDGE,
    KERNEL_REPLAYS_OPEN,
    KERNEL_REPLAYS_DIGEST,
    KERNEL_REPLAYS_DIGEST_INPUTS,
    KERNEL_REPLAYS_SETTLE,
    KERNEL_COUNT
};

struct queue {
    CUstream stream;
    unsigned sm_count;
    CUresult result; /* the first failure, after which nothing more is launched */
};

/* Loads them into the current context, so that no launch has to. */
bool kernels_load(struct error *error);

/* `more` is the argument after the job, if the kernel has one. */
void kernel_launch(struct queue *queue, enum check_kernel kernel, int64_t blocks,
                   const struct check_job *job, void *more);

/* Work that `later` gets from now on waits for what the event has recorded. */
void queue_wait(struct queue *later, CUevent event);
void queue_record(struct queue *queue, CUevent event);
