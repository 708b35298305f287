/* The second unit of linked.cu's program. */
#include "linked.cuh"

__constant__ int weights[2] = {10, 0};
static __device__ int own = 200;

__device__ int weigh(int value)
{
    calls++;
    return value * weights[0] + weights[1] + own++;
}

__device__ const char *other_name(void)
{
    return "other";
}

__device__ int other_next_ticket(void)
{
    return next_ticket();
}
