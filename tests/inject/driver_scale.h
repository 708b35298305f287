/* Runs the kernel of scale.h through the driver. */
#pragma once

#include <cuda.h>
#include <stdlib.h>

#include "scale.h"

#define CHECK(call) ((call) == CUDA_SUCCESS ? (void)0 : (printf("%s failed", #call), exit(2)))

static inline void run(CUfunction kernel, float *values)
{
    float factor = 2;
    fill(values);
    CHECK(cuLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&values, &factor},
                         NULL));
    CHECK(cuCtxSynchronize());
    print_wrong(values, factor);
    printf(" ");
}
