/* What the two units of a program built with -rdc share. */
#pragma once

extern __device__ int calls;
extern __constant__ int weights[2];

__device__ int weigh(int value);
__device__ const char *other_name(void);
__device__ int other_next_ticket(void);

/* Each unit has a weak copy of the function and of its variable. */
inline __device__ __noinline__ int next_ticket(void)
{
    static int tickets;
    return ++tickets;
}
