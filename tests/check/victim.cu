/* A job with work for every SM. Says whether its results are right. */
#include <stdio.h>

enum {
    BLOCKS = 256,
    THREADS = 32
};

static __device__ float results[BLOCKS * THREADS];

static __global__ void scale(float factor)
{
    results[blockIdx.x * THREADS + threadIdx.x] = factor * (float)threadIdx.x;
}

int main()
{
    static float copy[BLOCKS * THREADS];
    scale<<<BLOCKS, THREADS>>>(3);
    if (cudaMemcpyFromSymbol(copy, results, sizeof copy) != cudaSuccess)
        return 1;
    bool is_right = true;
    for (int i = 0; i < BLOCKS * THREADS; i++)
        is_right &= copy[i] == (float)(3 * (i % THREADS));
    puts(is_right ? "right" : "wrong");
    return 0;
}
