#include "held.cuh"

#include <time.h>

enum {
    THREADS = 1024,
    HOLD_LIMIT_US = 5000 * 1000
};

__global__ void __launch_bounds__(THREADS, 2)
    hold(const struct witness *state, volatile unsigned *released, volatile unsigned *arrived)
{
    if (threadIdx.x == 0) {
        arrived[blockIdx.x] = 1;
        /* Long enough that the block's place is not given to another of this grid. */
        wait_for(released, state->faulty[sm_id()] ? 1000 : HOLD_LIMIT_US);
    }
    __syncthreads();
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void run_while_held(cudaStream_t stream, void (*submit)(cudaStream_t))
{
    static cudaStream_t holder = new_stream(cudaStreamNonBlocking);
    launch_witness(holder, 1);
    submit(stream);
    CHECK(cudaDeviceSynchronize());
    const unsigned blocks = 2 * witness_reached();
    const double patience = witness_reached_faulty() ? 2.0 : 0.02;
    witness_reset(sm_count());

    volatile unsigned *flags = new_flags(1 + blocks);
    hold<<<blocks, THREADS, 0, holder>>>(witness, flags, flags + 1);
    CHECK(cudaGetLastError());
    const double give_up = seconds() + 2.0;
    for (unsigned block = 0; block < blocks; block++)
        while (!flags[1 + block])
            REQUIRE(seconds() < give_up);

    const double deadline = seconds() + patience;
    submit(stream);
    REQUIRE(seconds() < deadline + 1.0); /* the host must not wait for work within the GPU */
    cudaError_t status;
    while ((status = cudaStreamQuery(stream)) == cudaErrorNotReady && seconds() < deadline)
        continue;
    if (status == cudaSuccess)
        witness_corrupt();
    flags[0] = 1;
    CHECK(cudaDeviceSynchronize());
}
