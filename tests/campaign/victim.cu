/* campaign_victim MODE [FILE]: small programs that meet a fault in different ways. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCKS = 32,
    THREADS = 32,
    SIZE = BLOCKS * THREADS
};

__global__ void triple(float *out, float factor)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = (float)(i + 1) * factor;
}

/* Waits for its own store, which a damaged one never satisfies. */
__global__ void wait_for_store(volatile float *out)
{
    out[threadIdx.x] = 1;
    while (out[threadIdx.x] != 1)
        continue;
}

static float values[SIZE];

static void compute(bool waits)
{
    float *out;
    cudaMalloc(&out, sizeof values);
    if (waits)
        wait_for_store<<<1, THREADS>>>(out);
    triple<<<BLOCKS, THREADS>>>(out, 3);
    cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
}

static int first_wrong(void)
{
    for (int i = 0; i < SIZE; i++)
        if (values[i] != (float)(i + 1) * 3)
            return i;
    return -1;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "print";
    compute(strcmp(mode, "wait") == 0);
    if (strcmp(mode, "check") == 0)
        return first_wrong() >= 0;
    if (strcmp(mode, "abort") == 0 && first_wrong() >= 0)
        abort();
    if (strcmp(mode, "where") == 0)
        return printf("%d\n", first_wrong()) < 0;
    if (argc > 2 && !freopen(argv[2], "w", stdout))
        return 1;
    for (int i = 0; i < SIZE; i++)
        printf(strcmp(mode, "round") == 0 ? "%.0f\n" : "%a\n", values[i]);
    return 0;
}
