#include "runtime.cuh"

#include <string.h>

__global__ void witness_kernel(struct witness *state, unsigned step)
{
    witness_block(state, step);
}

unsigned sm_count(void)
{
    int count;
    CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
    return (unsigned)count;
}

void launch_witness(cudaStream_t stream, unsigned step)
{
    witness_kernel<<<witness_blocks, WITNESS_THREADS, 0, stream>>>(witness, witness_expect(step));
    CHECK(cudaGetLastError());
}

cudaStream_t new_stream(unsigned flags, int priority)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithPriority(&stream, flags, priority));
    return stream;
}

volatile unsigned *new_flags(size_t count)
{
    unsigned *flags;
    CHECK(cudaHostAlloc(&flags, count * sizeof *flags, cudaHostAllocPortable));
    memset(flags, 0, count * sizeof *flags);
    return flags;
}

void case_begin(void)
{
    if (!witness)
        CHECK(cudaHostAlloc(&witness, sizeof *witness, cudaHostAllocPortable));
    witness_reset(sm_count());
}

void case_end(void)
{
    CHECK(cudaDeviceSynchronize());
}
