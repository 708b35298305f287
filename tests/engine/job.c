/* Launching on the engine and waiting for the outcome, for its tests and benchmarks. */
#include "job.h"

#include <stdio.h>

static void finish(void *context, const struct vgpu_result *result)
{
    struct job *job = context;
    job->status = result->status;
    error_set(&job->failure, "%s", result->message);
    snprintf(job->printed, sizeof job->printed, "%s", result->printed);
    snprintf(job->assertions, sizeof job->assertions, "%s", result->assertions);
    sem_post(&job->ended);
}

void job_start(struct job *job, struct vgpu_device *device, struct vgpu_launch launch)
{
    job->device = device;
    sem_init(&job->ended, 0, 0);
    launch.done = finish;
    launch.context = job;
    CUresult status = vgpu_launch(device, &launch, &job->failure);
    if (status != CUDA_SUCCESS) {
        job->status = status;
        sem_post(&job->ended);
    }
}

CUresult job_wait(struct job *job)
{
    vgpu_host_waits(job->device, true);
    while (sem_wait(&job->ended))
        ;
    vgpu_host_waits(job->device, false);
    sem_destroy(&job->ended);
    return job->status;
}

struct vgpu_counts total_counts(struct vgpu_device *device)
{
    struct vgpu_counts total = {0};
    for (unsigned sm = 0; sm < SM_LIMIT; sm++) {
        struct vgpu_counts counts = vgpu_sm_counts(device, sm);
        total.kernel_blocks += counts.kernel_blocks;
        total.host_blocks += counts.host_blocks;
        total.thread_instructions += counts.thread_instructions;
    }
    return total;
}
