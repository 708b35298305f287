/* What the cases written to the CUDA runtime share. */
#pragma once

#include <cuda_runtime.h>

#include "witness.h"

__global__ void witness_kernel(struct witness *state, unsigned step);

unsigned sm_count(void);

/* Launches the witness, and expects it to run now. */
void launch_witness(cudaStream_t stream, unsigned step);

/* A blocking stream by default. */
cudaStream_t new_stream(unsigned flags = cudaStreamDefault, int priority = 0);

/* Zeroed words of pinned memory. They last until the program ends. */
volatile unsigned *new_flags(size_t count);
