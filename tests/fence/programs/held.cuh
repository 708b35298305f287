/* Shows whether the driver's own kernels, for memsets and copies, can use a faulty SM. While every
 * sound SM within reach is full, they can finish only if they do. */
#pragma once

#include "runtime.cuh"

/* Fills those SMs, calls `submit`, and marks the case corrupted if `stream` finishes meanwhile.
 * It also calls `submit` once beforehand, since a first use may wait for the whole GPU. */
void run_while_held(cudaStream_t stream, void (*submit)(cudaStream_t));
