/* Launch limits, occupancy, cooperative and cluster launches, and green contexts. */
#include <dlfcn.h>

#include <cooperative_groups.h>

#include "digits.cuh"
#include "vgpu/extensions.h"

enum {
    SM_LIMIT = 512
};

static __global__ void use_shared(int *result, int last)
{
    extern __shared__ int dynamic[];
    dynamic[last] = last;
    __syncthreads();
    *result = dynamic[last];
}

static void limits_are_enforced(void)
{
    int *result = shared_ints(1), blocks;
    append<<<1, 1025>>>(result, 1);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
    append<<<0, 1>>>(result, 1);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
    use_shared<<<1, 1, 100 << 10>>>(result, 25000);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
    OK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
    use_shared<<<1, 1, 100 << 10>>>(result, 25000);
    OK(cudaDeviceSynchronize());
    EQUAL(*result, 25000);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_shared, 32, 100 << 10));
    EQUAL(blocks, 2);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_shared, 256, 0));
    EQUAL(blocks, 8);
}

static void best_block_size_fills_the_card(void)
{
    int grid, block, driver_grid, driver_block;
    CUfunction function;
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, append));
    EQUAL(grid * block, attribute(cudaDevAttrMultiProcessorCount) * 2048);
    OK(cudaGetFuncBySymbol(&function, (void *)append));
    OK(cuOccupancyMaxPotentialBlockSize(&driver_grid, &driver_block, function, NULL, 0, 0));
    TRUE(driver_grid == grid && driver_block == block);
}

static __global__ void count_then_read(int *counts)
{
    atomicAdd(&counts[0], 1);
    cooperative_groups::this_grid().sync();
    if (counts[0] != (int)(gridDim.x * blockDim.x))
        atomicAdd(&counts[1], 1);
}

static cudaError_t launch_together(int blocks, cudaStream_t stream)
{
    int *counts = device_ints(2);
    void *arguments[] = {&counts};
    cudaError_t status =
        cudaLaunchCooperativeKernel((void *)count_then_read, blocks, 1024, arguments, 0, stream);
    OK(cudaDeviceSynchronize());
    EQUAL(read_int(counts), status ? 0 : blocks * 1024);
    EQUAL(read_int(counts + 1), 0);
    return status;
}

static void cooperative_grid_must_fit(void)
{
    int blocks;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, count_then_read, 1024, 0));
    blocks *= attribute(cudaDevAttrMultiProcessorCount);
    OK(launch_together(blocks, 0));
    EQUAL(launch_together(blocks + 1, 0), cudaErrorCooperativeLaunchTooLarge);
}

static __global__ void mark_sm(int *seen)
{
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    seen[sm] = 1;
}

static int count_marked(const int *seen)
{
    int count = 0;
    for (int sm = 0; sm < SM_LIMIT; sm++)
        count += seen[sm];
    return count;
}

struct split {
    CUdevResource parts[SM_LIMIT / 2];
    unsigned count;
};

static struct split *split_card(unsigned flags, unsigned size)
{
    struct split *split = (struct split *)malloc(sizeof *split);
    CUdevResource whole;
    OK(cudaFree(NULL));
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    split->count = SM_LIMIT / 2;
    OK(cuDevSmResourceSplitByCount(split->parts, &split->count, &whole, NULL, flags, size));
    return split;
}

static struct split *split_into_pairs(void)
{
    return split_card(CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 1);
}

static CUstream green_stream(CUdevResource *parts, unsigned count)
{
    CUdevResourceDesc descriptor;
    CUgreenCtx green;
    CUstream stream;
    OK(cuDevResourceGenerateDesc(&descriptor, parts, count));
    OK(cuGreenCtxCreate(&green, descriptor, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    return stream;
}

static void pairs_partition_the_card(void)
{
    struct split *pairs = split_into_pairs();
    int *seen = shared_ints(SM_LIMIT);
    EQUAL(2 * pairs->count, attribute(cudaDevAttrMultiProcessorCount));
    for (unsigned i = 0; i < pairs->count; i++) {
        mark_sm<<<256, 256, 0, green_stream(&pairs->parts[i], 1)>>>(seen);
        OK(cudaDeviceSynchronize());
        EQUAL(count_marked(seen), 2 * (i + 1));
    }
}

/* As cuda.h says. A real card lets this pair pass. */
static void parts_of_unlike_splits_do_not_join(void)
{
    CUdevResource mixed[] = {split_into_pairs()->parts[0], split_card(0, 8)->parts[1]};
    CUdevResourceDesc descriptor;
    EQUAL(cuDevResourceGenerateDesc(&descriptor, mixed, 2),
          CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
}

static cudaError_t launch_cluster(unsigned size, cudaStream_t stream, int *largest)
{
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {size, 1, 1};
    cudaLaunchConfig_t config = {16, 32, 0, stream, &cluster, 1};
    OK(cudaOccupancyMaxPotentialClusterSize(largest, mark_sm, &config));
    cudaError_t status = cudaLaunchKernelEx(&config, mark_sm, device_ints(SM_LIMIT));
    OK(cudaDeviceSynchronize());
    return status;
}

static void large_clusters_need_groups(void)
{
    int largest;
    CUstream in_pairs = green_stream(split_into_pairs()->parts, 6);
    OK(launch_cluster(2, in_pairs, &largest));
    EQUAL(largest, 2);
    EQUAL(launch_cluster(4, in_pairs, &largest), cudaErrorInvalidClusterSize);
    OK(launch_cluster(8, green_stream(split_card(0, 8)->parts, 1), &largest));
    EQUAL(largest, 8);
    EQUAL(launch_together(2 * 12 + 1, in_pairs), cudaErrorCooperativeLaunchTooLarge);
}

static void pairs_split_again_hold_large_clusters(void)
{
    CUgreenCtx green;
    CUdevResource whole, parts[2];
    unsigned one = 1;
    int largest;
    struct split *pairs = split_into_pairs();
    OK(cuStreamGetGreenCtx(green_stream(pairs->parts + 1, pairs->count - 1), &green));
    OK(cuGreenCtxGetDevResource(green, &whole, CU_DEV_RESOURCE_TYPE_SM));
    EQUAL(whole.sm.minSmPartitionSize, 2);
    OK(cuDevSmResourceSplitByCount(&parts[0], &one, &whole, &parts[1],
                                   CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 2));
    OK(launch_cluster(8, green_stream(parts, 2), &largest));
    EQUAL(largest, 8);
}

static void graph_keeps_the_sms_it_was_captured_with(void)
{
    CUstream streams[] = {green_stream(split_into_pairs()->parts, 1), new_stream()};
    for (int captured = 0; captured < 2; captured++) {
        int *seen = shared_ints(SM_LIMIT);
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        OK(cudaStreamBeginCapture(streams[captured], cudaStreamCaptureModeGlobal));
        mark_sm<<<1024, 256, 0, streams[captured]>>>(seen);
        OK(cudaStreamEndCapture(streams[captured], &graph));
        OK(cudaGraphInstantiate(&exec, graph));
        OK(cudaGraphLaunch(exec, streams[1 - captured]));
        OK(cudaDeviceSynchronize());
        EQUAL(count_marked(seen) == 2, captured == 0);
    }
}

static void green_context_holds_the_primary_one(void)
{
    CUstream stream = green_stream(split_into_pairs()->parts, 1);
    CUgreenCtx green;
    CUcontext converted, of_stream;
    OK(cuStreamGetGreenCtx(stream, &green));
    OK(cuCtxFromGreenCtx(&converted, green));
    OK(cuStreamGetCtx(stream, &of_stream));
    TRUE(of_stream == converted);
    OK(cuCtxPushCurrent(converted));
    EQUAL(cuStreamQuery(CU_STREAM_PER_THREAD), CUDA_ERROR_INVALID_HANDLE);
    OK(cuCtxPopCurrent(NULL));
    EQUAL(cuDevicePrimaryCtxReset(0), CUDA_ERROR_NOT_PERMITTED);
    OK(cuStreamDestroy(stream));
    OK(cuGreenCtxDestroy(green));
    OK(cuDevicePrimaryCtxReset(0));
}

static int count_used_sms(void)
{
    __typeof__(cushionVirtualBlocksRun) *blocks_run =
        (__typeof__(cushionVirtualBlocksRun) *)dlsym(RTLD_DEFAULT, "cushionVirtualBlocksRun");
    int used = 0;
    OK(cudaDeviceSynchronize());
    for (int sm = 0; sm < attribute(cudaDevAttrMultiProcessorCount); sm++) {
        uint64_t blocks;
        OK(blocks_run(&blocks, (unsigned)sm));
        used += blocks > 0;
    }
    return used;
}

static void copies_and_memsets_occupy_their_contexts_sms(void)
{
    enum {
        SIZE = 4 << 20
    };
    struct split *pairs = split_into_pairs();
    char *from, *to, *pinned = (char *)shared_ints(SIZE / 4);
    OK(cudaMalloc(&from, SIZE));
    OK(cudaMalloc(&to, SIZE));
    OK(cudaMemset(pinned, 1, SIZE));
    OK(cudaMemcpy(from, pinned, SIZE, cudaMemcpyHostToDevice));
    EQUAL(count_used_sms(), 0);
    OK(cudaMemsetAsync(to, 0, SIZE, green_stream(&pairs->parts[0], 1)));
    EQUAL(count_used_sms(), 2);
    OK(cudaMemcpyAsync(to, from, SIZE, cudaMemcpyDefault, green_stream(&pairs->parts[1], 1)));
    EQUAL(count_used_sms(), 4);
    OK(cudaMemcpy(to, from, SIZE, cudaMemcpyDefault));
    EQUAL(count_used_sms(), attribute(cudaDevAttrMultiProcessorCount));
}

static void kernel_attributes_reach_its_function(void)
{
    cudaKernel_t kernel;
    cudaFuncAttributes attributes;
    size_t available;
    int blocks;
    OK(cudaGetKernel(&kernel, use_shared));
    OK(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       200 << 10, 0));
    OK(cudaFuncGetAttributes(&attributes, use_shared));
    EQUAL(attributes.maxDynamicSharedSizeBytes, 200 << 10);
    OK(cudaOccupancyAvailableDynamicSMemPerBlock(&available, use_shared, 3, 32));
    TRUE(available > 70 << 10 && available <= 76 << 10);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_shared, 32, 70 << 10));
    EQUAL(blocks, 3);
}

static void node_keeps_its_cluster_when_it_moves(void)
{
    int *seen = shared_ints(SM_LIMIT);
    void *arguments[] = {&seen};
    cudaKernelNodeParams params = {(void *)mark_sm, 16, 32, 0, arguments, NULL};
    cudaLaunchAttributeValue cluster = {};
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    cluster.clusterDim = {4, 1, 1};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&node, graph, NULL, 0, &params));
    OK(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeClusterDimension, &cluster));
    OK(cudaGraphInstantiate(&exec, graph));

    CUcontext in_pairs;
    CUDA_KERNEL_NODE_PARAMS moved;
    OK(cuStreamGetCtx(green_stream(split_into_pairs()->parts, 4), &in_pairs));
    OK(cuGraphKernelNodeGetParams(node, &moved));
    moved.func = NULL;
    moved.ctx = in_pairs;
    OK(cuGraphKernelNodeSetParams(node, &moved));
    OK(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeClusterDimension, &cluster));
    EQUAL(cluster.clusterDim.x, 4);
    EQUAL(cudaGraphInstantiate(&exec, graph), cudaErrorInvalidClusterSize);
}

MAIN(CASE(limits_are_enforced, ANY_GPU), CASE(best_block_size_fills_the_card, ANY_GPU),
     CASE(cooperative_grid_must_fit, ANY_GPU), CASE(pairs_partition_the_card, ANY_GPU_ALONE),
     CASE(parts_of_unlike_splits_do_not_join, VIRTUAL_ONLY),
     CASE(large_clusters_need_groups, ANY_GPU),
     CASE(pairs_split_again_hold_large_clusters, ANY_GPU),
     CASE(graph_keeps_the_sms_it_was_captured_with, ANY_GPU),
     CASE(green_context_holds_the_primary_one, ANY_GPU_ALONE),
     CASE(copies_and_memsets_occupy_their_contexts_sms, VIRTUAL_ONLY),
     CASE(kernel_attributes_reach_its_function, ANY_GPU_ALONE),
     CASE(node_keeps_its_cluster_when_it_moves, ANY_GPU))
