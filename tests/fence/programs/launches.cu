/* Each way to launch a kernel through the runtime. */
#include "runtime.cuh"

CASE(null_stream)
{
    launch_witness(NULL, 1);
}

CASE(per_thread_stream)
{
    launch_witness(cudaStreamPerThread, 1);
}

CASE(created_streams)
{
    for (unsigned i = 0; i < 4; i++) {
        cudaStream_t stream =
            new_stream(i % 2 ? cudaStreamNonBlocking : cudaStreamDefault, -(int)i);
        launch_witness(stream, i);
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaStreamDestroy(stream));
    }
}

static cudaError_t launch_with(cudaLaunchAttribute attribute, unsigned step)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = witness_blocks;
    config.blockDim = WITNESS_THREADS;
    config.attrs = &attribute;
    config.numAttrs = 1;
    return cudaLaunchKernelEx(&config, witness_kernel, witness, step);
}

static cudaLaunchAttribute cluster_of(unsigned blocks)
{
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {blocks, 1, 1};
    CHECK(cudaFuncSetAttribute(witness_kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    return cluster;
}

CASE(cluster_of_2)
{
    CHECK(launch_with(cluster_of(2), witness_expect(1)));
}

CASE(clusters_of_4_and_8)
{
    launch_witness(NULL, 1);
    CHECK(launch_with(cluster_of(4), witness_expect(2)));
    launch_witness(NULL, 3);
    CHECK(launch_with(cluster_of(8), witness_expect(4)));
}

CASE(cluster_of_16)
{
    CHECK(launch_with(cluster_of(16), witness_expect(1)));
}

__global__ void __cluster_dims__(4, 1, 1) clustered_kernel(struct witness *state, unsigned step)
{
    witness_block(state, step);
}

CASE(compiled_cluster)
{
    clustered_kernel<<<witness_blocks, WITNESS_THREADS>>>(witness, witness_expect(1));
    CHECK(cudaGetLastError());
}

/* The program's own mistake keeps its own error. */
CASE(impossible_cluster)
{
    REQUIRE(launch_with(cluster_of(32), 0) == cudaErrorInvalidClusterSize);
    cudaGetLastError();
    launch_witness(NULL, 1);
}

/* Asks how many clusters fit at once, and proves the answer: each block waits for all the others.
 */
__global__ void meeting_kernel(unsigned *arrived, volatile unsigned *all_here, unsigned *late)
{
    if (threadIdx.x != 0)
        return;
    if (atomicAdd(arrived, 1) + 1 == gridDim.x)
        *all_here = 1;
    if (!wait_for(all_here, 2000 * 1000))
        *late = 1;
}

CASE(cluster_occupancy)
{
    unsigned *arrived;
    CHECK(cudaMalloc(&arrived, 2 * sizeof *arrived));
    volatile unsigned *late = new_flags(1);
    cudaLaunchConfig_t config = {};
    config.blockDim = 1024;
    config.gridDim = 64;
    int largest;
    CHECK(cudaOccupancyMaxPotentialClusterSize(&largest, meeting_kernel, &config));
    REQUIRE(largest >= 2);
    for (unsigned size = 2; size <= (unsigned)largest; size *= 2) {
        cudaLaunchAttribute cluster = cluster_of(size);
        config.attrs = &cluster;
        config.numAttrs = 1;
        config.gridDim = size;
        int clusters;
        CHECK(cudaOccupancyMaxActiveClusters(&clusters, meeting_kernel, &config));
        config.gridDim = clusters * size;
        CHECK(cudaMemset(arrived, 0, 2 * sizeof *arrived));
        CHECK(cudaLaunchKernelEx(&config, meeting_kernel, arrived, arrived + 1, (unsigned *)late));
        CHECK(cudaDeviceSynchronize());
        REQUIRE(!*late);
    }
    launch_witness(NULL, 1);
}

CASE(dependent_launch)
{
    cudaLaunchAttribute overlap = {};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    CHECK(launch_with(overlap, witness_expect(1)));
}

static void launch_cooperatively(unsigned threads)
{
    unsigned step = witness_expect(1);
    void *arguments[] = {&witness, &step};
    CHECK(cudaLaunchCooperativeKernel(witness_kernel, witness_blocks, threads, arguments));
}

CASE(cooperative)
{
    witness_blocks = 4 * sm_count();
    launch_cooperatively(WITNESS_THREADS);
}

CASE(cooperative_on_every_sm)
{
    int per_sm;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, witness_kernel, 1024, 0));
    witness_blocks = per_sm * sm_count();
    launch_cooperatively(1024);
}

/* As careless programs do, it never looks at the launch's result. */
CASE(unchecked_cooperative_on_every_sm)
{
    unsigned step = 0;
    void *arguments[] = {&witness, &step};
    cudaLaunchCooperativeKernel(witness_kernel, 2 * sm_count(), 1024, arguments);
}

CASE(device_reset)
{
    launch_witness(NULL, 1);
    CHECK(cudaDeviceReset());
    witness = NULL;
    case_begin();
    launch_witness(NULL, 2);
    launch_witness(cudaStreamPerThread, 3);
}

__global__ void late_store(unsigned *word)
{
    wait_for(NULL, 50 * 1000);
    *word = 42;
}

/* A blocking peer copy waits for the work of the other GPU too. */
CASE(peer_copy)
{
    unsigned *words[2];
    unsigned seen = 0;
    CHECK(cudaMalloc(&words[0], sizeof seen));
    CHECK(cudaSetDevice(1));
    CHECK(cudaMalloc(&words[1], sizeof seen));
    late_store<<<1, 1>>>(words[1]);
    CHECK(cudaSetDevice(0));
    CHECK(cudaMemcpyPeer(words[0], 0, words[1], 1, sizeof seen));
    CHECK(cudaMemcpy(&seen, words[0], sizeof seen, cudaMemcpyDeviceToHost));
    REQUIRE(seen == 42);
    launch_witness(NULL, 1);
}

CASE(runtime_in_an_own_context)
{
    typedef int create_function(void **context, unsigned flags, int device);
    create_function *create;
    void *context;
    launch_witness(NULL, 1);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGetDriverEntryPointByVersion("cuCtxCreate", (void **)&create, 3020, 0, NULL));
    CHECK(create(&context, 0, 0));
    launch_witness(NULL, 2);
}

CASE(second_gpu)
{
    CHECK(cudaSetDevice(1));
    launch_witness(NULL, 1);
}
