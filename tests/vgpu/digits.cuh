/* A kernel that shows the order in which work ran: each launch appends a decimal digit. */
#pragma once

#include "cases.cuh"

static __global__ void append(int *number, int digit)
{
    *number = *number * 10 + digit;
}

/* Also loads the kernel, which on a real GPU would otherwise wait for any closed gate. */
static inline int *new_number(void)
{
    int *number = shared_ints(1);
    append<<<1, 1>>>(number, 0);
    OK(cudaDeviceSynchronize());
    return number;
}
