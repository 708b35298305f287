/* A module that uses dynamic parallelism. */
#include "runtime.cuh"

__global__ void parent_kernel(struct witness *state, unsigned blocks, unsigned step)
{
    witness_kernel<<<blocks, WITNESS_THREADS>>>(state, step);
}

CASE(grid_launched_from_the_gpu)
{
    parent_kernel<<<1, 1>>>(witness, witness_blocks, witness_expect(1));
    CHECK(cudaGetLastError());
}

/* The copy builds the fence before the launch loads the module that widens it. */
CASE(ordinary_kernel_of_that_module)
{
    void *memory;
    CHECK(cudaMalloc(&memory, 4096));
    CHECK(cudaMemset(memory, 0, 4096));
    launch_witness(NULL, 1);
}
