/* Copies and fills of any shape and alignment move the bytes that the driver's would. */
#include "seeded.cuh"

#include <cuda.h>
#include <string.h>
#include <vector>

enum {
    HALF = 1 << 18,
    SIZE = 2 * HALF
};

static unsigned char *device;
static std::vector<unsigned char> model;

static void prepare(void)
{
    model.resize(SIZE);
    for (unsigned char &byte : model)
        byte = (unsigned char)below(256);
    CHECK(cudaMalloc(&device, SIZE));
    CHECK(cudaMemcpy(device, model.data(), SIZE, cudaMemcpyHostToDevice));
}

static void compare(void)
{
    std::vector<unsigned char> result(SIZE);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(result.data(), device, SIZE, cudaMemcpyDeviceToHost));
    REQUIRE(result == model);
    launch_witness(NULL, 1);
}

template <typename T> static void fill(const char *call, cudaStream_t stream)
{
    CUresult (*memset_2d)(CUdeviceptr, size_t, T, size_t, size_t, CUstream);
    CHECK(
        cudaGetDriverEntryPointByVersion(call, (void **)&memset_2d, 12000, cudaEnableLegacyStream));
    const size_t height = below(2) ? 1 : 1 + below(40);
    const size_t width = 1 + below(below(2) ? 20 : HALF / sizeof(T) / height - 64);
    const size_t pitch = (width + below(64)) * sizeof(T);
    const size_t start = below(1000) * sizeof(T);
    const T value = (T)(below(1 << 30) * 3);
    CHECK(memset_2d((CUdeviceptr)device + start, pitch, value, width, height, stream));
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            memcpy(&model[start + y * pitch + x * sizeof(T)], &value, sizeof(T));
}

static void copy_line(cudaStream_t stream)
{
    const size_t size = below(below(2) ? 40 : HALF - 100);
    const size_t from = below(100);
    const size_t to = HALF + (below(2) ? from + 4 * below(2) : below(100)) % 100;
    CHECK(cudaMemcpyAsync(device + to, device + from, size, cudaMemcpyDeviceToDevice, stream));
    memcpy(&model[to], &model[from], size);
}

static void copy_box(cudaStream_t stream)
{
    const cudaExtent extent = {1 + below(300), 1 + below(20), 1 + below(10)};
    cudaMemcpy3DParms copy = {};
    copy.srcPos = {below(20), below(3), below(3)};
    copy.dstPos = {below(20), below(3), below(3)};
    copy.srcPtr = {device + HALF, extent.width + 20 + below(50), extent.width, extent.height + 3};
    copy.dstPtr = {device, extent.width + 20 + below(50), extent.width, extent.height + 5};
    copy.extent = extent;
    copy.kind = cudaMemcpyDeviceToDevice;
    CHECK(cudaMemcpy3DAsync(&copy, stream));
    const auto row = [](const cudaPitchedPtr &end, const cudaPos &at, size_t y, size_t z) {
        return &model[(unsigned char *)end.ptr - device + at.x +
                      ((at.z + z) * end.ysize + at.y + y) * end.pitch];
    };
    for (size_t z = 0; z < extent.depth; z++)
        for (size_t y = 0; y < extent.height; y++)
            memcpy(row(copy.dstPtr, copy.dstPos, y, z), row(copy.srcPtr, copy.srcPos, y, z),
                   extent.width);
}

static void submit_at_random(cudaStream_t stream)
{
    for (int i = 0; i < 6; i++) {
        fill<unsigned char>("cuMemsetD2D8Async", stream);
        copy_line(stream);
        fill<unsigned short>("cuMemsetD2D16Async", stream);
        fill<unsigned>("cuMemsetD2D32Async", stream);
        copy_box(stream);
    }
}

CASE(random_transfers)
{
    prepare();
    submit_at_random(new_stream());
    compare();
}

CASE(random_transfers_in_a_graph)
{
    prepare();
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    submit_at_random(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphLaunch(exec, stream));
    compare();
}

CASE(a_fill_past_the_end_is_an_error)
{
    prepare();
    REQUIRE(cudaMemset(device + 1, 0, 1ULL << 32) == cudaErrorInvalidValue);
    cudaGetLastError();
    compare();
}

/* Programs compare a node's kernel with their own, and change its arguments in place. */
CASE(a_graph_looks_as_it_was_built)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphNode_t node;
    size_t count = 1;
    cudaKernelNodeParams kernel;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_witness(stream, 4);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphGetNodes(graph, &node, &count));
    CHECK(cudaGraphKernelNodeGetParams(node, &kernel));
    REQUIRE(kernel.func == (void *)witness_kernel && kernel.gridDim.x == witness_blocks);
    CHECK(cudaGraphNodeSetEnabled(exec, node, 0));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphNodeSetEnabled(exec, node, 1));
    CHECK(cudaGraphLaunch(exec, stream));
    witness_expect(4);
    CHECK(cudaGraphExecDestroy(exec));
}
