/* Launching on the engine and waiting for the outcome, for its tests and benchmarks. */
#pragma once

#include <semaphore.h>

#include "vgpu/engine/engine.h"

struct job {
    struct vgpu_device *device;
    sem_t ended;
    CUresult status;
    struct error failure;
    char printed[4096], assertions[4096];
};

/* Fills in the launch's callback. A refused launch is a job that has ended. */
void job_start(struct job *job, struct vgpu_device *device, struct vgpu_launch launch);
CUresult job_wait(struct job *job);

/* Summed over the device's SMs. */
struct vgpu_counts total_counts(struct vgpu_device *device);
