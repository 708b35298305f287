/* One multiplication for each value, so that each injected fault makes one value wrong. */
#pragma once

#include <stdio.h>

enum {
    BLOCKS = 4096,
    THREADS = 32,
    VALUES = BLOCKS * THREADS
};

#ifdef __CUDACC__
extern "C" __global__ void scale(float *values, float factor);
#endif

static inline void fill(float *values)
{
    for (int i = 0; i < VALUES; i++)
        values[i] = (float)i;
}

static inline void print_wrong(const float *values, float factor)
{
    int wrong = 0;
    for (int i = 0; i < VALUES; i++)
        wrong += values[i] != (float)i * factor;
    printf("%d", wrong);
}
