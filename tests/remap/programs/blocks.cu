/* Every logical block runs once, on a healthy SM, and sees the grid that the program asked for. */
#include "seeded.cuh"

#include <vector>

struct visit {
    unsigned runs;
    unsigned sm;
    float value; /* updated in place, by the unit that faults are injected into */
    uint3 grid;
};

static __device__ __noinline__ size_t index_by_call(void)
{
    return ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

static __device__ __noinline__ uint3 grid_by_pointer(void)
{
    return gridDim;
}

static __device__ __noinline__ uint3 block_by_pointer(void)
{
    return blockIdx;
}

static __device__ uint3 (*askers[])(void) = {grid_by_pointer, block_by_pointer};

/* Odd threads leave before the barrier, and the last one left does the block's work. */
__global__ void visit_block(visit *visits, unsigned asker)
{
    __shared__ size_t index;
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    if (thread % 2)
        return;
    if (thread == 0)
        index = index_by_call();
    __syncthreads();
    const uint3 block = askers[asker + 1]();
    if (thread + 2 < threads || block.x != blockIdx.x || block.y != blockIdx.y ||
        block.z != blockIdx.z)
        return;
    visit *own = &visits[index];
    atomicAdd(&own->runs, 1);
    own->sm = sm_id();
    own->value = own->value * 2 + 1;
    own->grid = askers[asker]();
}

struct trial {
    dim3 grid;
    size_t blocks;
    visit *visits;
};

enum {
    LAUNCHES = 3
};

static trial start_trial(dim3 grid, dim3 block, cudaStream_t stream)
{
    trial started = {grid, (size_t)grid.x * grid.y * grid.z, NULL};
    CHECK(cudaMalloc(&started.visits, started.blocks * sizeof(visit)));
    CHECK(cudaMemsetAsync(started.visits, 0, started.blocks * sizeof(visit), stream));
    const unsigned shared = below(2) ? 0 : below(40000);
    for (int i = 0; i < LAUNCHES; i++)
        visit_block<<<grid, block, shared, stream>>>(started.visits, 0);
    CHECK(cudaGetLastError());
    return started;
}

static void judge(const trial &ended)
{
    CHECK(cudaDeviceSynchronize());
    std::vector<visit> visits(ended.blocks);
    CHECK(cudaMemcpy(visits.data(), ended.visits, ended.blocks * sizeof(visit),
                     cudaMemcpyDeviceToHost));
    for (const visit &each : visits) {
        REQUIRE(each.runs == LAUNCHES);
        REQUIRE(each.grid.x == ended.grid.x && each.grid.y == ended.grid.y &&
                each.grid.z == ended.grid.z);
        witness->reached[each.sm] = 1;
        if (each.value != (1 << LAUNCHES) - 1)
            witness_corrupt();
    }
    if (witness_reached_faulty())
        witness_corrupt();
    CHECK(cudaFree(ended.visits));
}

static dim3 random_shape(unsigned most)
{
    dim3 shape(1 + below(most));
    if (below(2))
        shape.y = 1 + below(most / shape.x);
    if (below(2))
        shape.z = 1 + below(most / shape.x / shape.y);
    return below(3) ? shape : dim3(shape.y, shape.x, shape.z);
}

static dim3 random_block(void)
{
    const dim3 block = random_shape(below(4) ? 64 : 1024);
    return block.z > 64 ? dim3(block.z, block.y, block.x) : block;
}

static trial start_random_trial(cudaStream_t stream)
{
    return start_trial(random_shape((below(2) ? 2 : 48) * sm_count()), random_block(), stream);
}

CASE(random_grids)
{
    judge(start_trial(4 * sm_count(), 32, NULL));
    judge(start_trial(1, random_block(), NULL));
    for (int i = 0; i < 5; i++)
        judge(start_random_trial(NULL));
}

CASE(random_grids_at_once)
{
    std::vector<trial> trials;
    for (cudaStream_t stream :
         {cudaStreamPerThread, new_stream(), new_stream(cudaStreamNonBlocking),
          new_stream(cudaStreamNonBlocking, -1)})
        trials.push_back(start_random_trial(stream));
    for (const trial &each : trials)
        judge(each);
}

__global__ void count_along_x(unsigned *runs, struct witness *state)
{
    atomicAdd(&runs[blockIdx.x], 1 + state->faulty[sm_id()]);
}

CASE(axes_that_the_kernel_ignores)
{
    volatile unsigned *runs = new_flags(witness_blocks);
    count_along_x<<<witness_blocks, 1>>>((unsigned *)runs, witness);
    count_along_x<<<witness_blocks, dim3(1, 2, 3)>>>((unsigned *)runs, witness);
    count_along_x<<<dim3(witness_blocks, 3, 2), 1>>>((unsigned *)runs, witness);
    CHECK(cudaDeviceSynchronize());
    for (unsigned block = 0; block < witness_blocks; block++)
        if (runs[block] != 1 + 6 + 6)
            witness_corrupt();
}

CASE(longest_in_y_and_z)
{
    judge(start_trial(dim3(1, 65535), 1, NULL));
    judge(start_trial(dim3(1, 1, 65535), 1, NULL));
}

struct tally {
    unsigned long long sum;
    unsigned long long padding[15];
};

/* The index is mixed, so that no block that ran twice can stand in for one that did not. */
__host__ __device__ static unsigned long long mixed(unsigned long long index)
{
    return (index + 1) * (index + 1) * (index + 3);
}

__global__ void tally_block(tally *tallies)
{
    atomicAdd(&tallies[sm_id()].sum, gridDim.y * mixed(blockIdx.x));
}

CASE(longest_in_x)
{
    tally *tallies;
    CHECK(cudaMalloc(&tallies, sm_count() * sizeof(tally)));
    CHECK(cudaMemset(tallies, 0, sm_count() * sizeof(tally)));
    tally_block<<<INT_MAX, 1>>>(tallies);
    CHECK(cudaGetLastError());
    unsigned long long left = 0;
    for (unsigned i = 0; i < INT_MAX; i++)
        left += mixed(i);
    std::vector<tally> sums(sm_count());
    CHECK(cudaMemcpy(sums.data(), tallies, sm_count() * sizeof(tally), cudaMemcpyDeviceToHost));
    for (unsigned sm = 0; sm < sums.size(); sm++) {
        left -= sums[sm].sum;
        witness->reached[sm] = sums[sm].sum != 0;
    }
    REQUIRE(left == 0);
    if (witness_reached_faulty())
        witness_corrupt();
}

struct large_argument {
    unsigned words[1020];
};

__global__ void take_much(struct witness *state, large_argument argument, unsigned shared_words)
{
    extern __shared__ unsigned shared[];
    if (threadIdx.x == 0)
        shared[shared_words - 1] = argument.words[1019];
    __syncthreads();
    witness_block(state, shared[shared_words - 1]);
}

CASE(parameters_and_shared_memory_at_their_limits)
{
    int most;
    CHECK(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    large_argument argument = {};
    argument.words[1019] = witness_expect(9);
    take_much<<<witness_blocks, WITNESS_THREADS, most>>>(witness, argument, most / 4);
    REQUIRE(cudaGetLastError() != cudaSuccess);
    CHECK(cudaFuncSetAttribute(take_much, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    take_much<<<witness_blocks, WITNESS_THREADS, most>>>(witness, argument, most / 4);
    CHECK(cudaGetLastError());
}

CASE(streams_come_and_go)
{
    size_t before = 0;
    size_t after;
    size_t total;
    for (int i = 0; i < 1500; i++) {
        cudaStream_t stream = new_stream();
        witness_kernel<<<1, 1, 0, stream>>>(witness, 0);
        CHECK(cudaStreamDestroy(stream));
        if (i % 8 == 0)
            CHECK(cudaDeviceSynchronize());
        if (i == 200)
            CHECK(cudaMemGetInfo(&before, &total));
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemGetInfo(&after, &total));
    REQUIRE(after + 100000 > before);
    witness_reset(sm_count());
    launch_witness(NULL, 1);
}
