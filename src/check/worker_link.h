/* The tool's end of one GPU's worker, which is started whenever a job needs it. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "check/job.h"
#include "driver/gpu.h"

struct worker_link {
    const struct gpu *gpu;
    double timeout;     /* seconds for one launch */
    atomic_uint *round; /* follows the job, for a progress bar */
    pid_t pid;          /* 0 when there is no worker */
    int channel;
    struct card_facts facts; /* once a worker has started */
    struct message last;     /* says where and why a job ended early */
};

/* Returns NEWS_DONE with the evidence, or what else ended the job. */
enum news worker_run(struct worker_link *link, const struct job *job, struct evidence *evidence);

/* Returns when the worker has let go of the GPU. */
void worker_stop(struct worker_link *link);
