/* Kernels that leave no room for what remapping adds, and work in unusual places. */
#include "seeded.cuh"

#include <initializer_list>

enum {
    USUAL_SHARED_WORDS = 48 * 1024 / 4
};

__global__ void fill_static(struct witness *state, unsigned step)
{
    __shared__ volatile unsigned shared[USUAL_SHARED_WORDS];
    if (threadIdx.x == 0)
        shared[step] = step;
    __syncthreads();
    witness_block(state, shared[step]);
}

static __device__ __noinline__ void witness_by_call(struct witness *state, unsigned step)
{
    witness_block(state, step);
}

__global__ void fill_dynamic_and_call(struct witness *state, unsigned step, unsigned words)
{
    extern __shared__ unsigned shared[];
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x)
        shared[i] = step;
    __syncthreads();
    witness_by_call(state, shared[words - 1]);
}

__global__ void fill_static_and_call(struct witness *state, unsigned step)
{
    __shared__ volatile unsigned shared[USUAL_SHARED_WORDS];
    if (threadIdx.x == 0)
        shared[step] = step;
    __syncthreads();
    witness_by_call(state, shared[step]);
}

CASE(all_the_static_shared_memory)
{
    fill_static<<<witness_blocks, WITNESS_THREADS>>>(witness, witness_expect(1));
    CHECK(cudaGetLastError());
    fill_static_and_call<<<witness_blocks, WITNESS_THREADS>>>(witness, witness_expect(2));
    CHECK(cudaGetLastError());
}

CASE(all_the_dynamic_shared_memory_and_a_call)
{
    fill_dynamic_and_call<<<witness_blocks, WITNESS_THREADS, 4 * USUAL_SHARED_WORDS>>>(
        witness, witness_expect(1), USUAL_SHARED_WORDS);
    CHECK(cudaGetLastError());
    int most;
    CHECK(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    CHECK(cudaFuncSetAttribute(fill_dynamic_and_call, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               most));
    fill_dynamic_and_call<<<witness_blocks, WITNESS_THREADS, most>>>(witness, witness_expect(2),
                                                                     most / 4);
    CHECK(cudaGetLastError());
}

/* The graph's nodes belong to GPU 0, whichever is current. */
CASE(a_graph_from_another_gpu)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_witness(stream, 1);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaSetDevice(1));
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaSetDevice(0));
}

CASE(host_copies_from_another_gpu)
{
    unsigned *word;
    unsigned value = 5;
    CHECK(cudaMalloc(&word, sizeof *word));
    CHECK(cudaSetDevice(1));
    CHECK(cudaMemcpy(word, &value, sizeof value, cudaMemcpyHostToDevice));
    value = 0;
    CHECK(cudaMemcpy(&value, word, sizeof value, cudaMemcpyDeviceToHost));
    REQUIRE(value == 5);
    CHECK(cudaSetDevice(0));
}

CASE(impossible_grids_are_the_programs_error)
{
    for (dim3 grid : {dim3(0), dim3(1, 70000), dim3(~0U), dim3(~0U, ~0U, 7)}) {
        witness_kernel<<<grid, WITNESS_THREADS>>>(witness, 0);
        const cudaError_t error = cudaGetLastError();
        REQUIRE(error == cudaErrorInvalidValue || error == cudaErrorInvalidConfiguration);
    }
    launch_witness(NULL, 1);
}
