/* Memsets and copies: they stay off faulty SMs, move the right bytes, and block as before. */
#include "held.cuh"

#include <string.h>

enum {
    PITCH = 1024,
    WIDTH = 600,
    ROWS = 256,
    SIZE = PITCH * ROWS
};
static const unsigned char FILL = 0x5a;

static unsigned char *from;
static unsigned char *to;
static unsigned char pattern[SIZE];

static void prepare(void)
{
    for (unsigned i = 0; i < SIZE; i++)
        pattern[i] = (unsigned char)(i * 7 + i / PITCH);
    CHECK(cudaMalloc(&from, SIZE));
    CHECK(cudaMalloc(&to, SIZE));
    CHECK(cudaMemcpy(from, pattern, SIZE, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(to, 0, SIZE));
    CHECK(cudaDeviceSynchronize());
}

enum content {
    FILLED,
    COPIED
};

static void check(enum content content, unsigned width)
{
    static unsigned char result[SIZE];
    CHECK(cudaMemcpy(result, to, SIZE, cudaMemcpyDeviceToHost));
    for (unsigned i = 0; i < SIZE; i++)
        REQUIRE(result[i] == (i % PITCH >= width ? 0 : content == FILLED ? FILL : pattern[i]));
}

#define MEMORY_CASE(name, where, content, width, call)                                             \
    static void submit_##name([[maybe_unused]] cudaStream_t stream)                                \
    {                                                                                              \
        CHECK(call);                                                                               \
    }                                                                                              \
    CASE(name)                                                                                     \
    {                                                                                              \
        prepare();                                                                                 \
        run_while_held(where, submit_##name);                                                      \
        check(content, width);                                                                     \
    }
#define OWN new_stream(cudaStreamNonBlocking)
#define WITHIN cudaMemcpyDeviceToDevice

static cudaMemcpy3DParms *box(void)
{
    static cudaMemcpy3DParms copy;
    copy.srcPtr = make_cudaPitchedPtr(from, PITCH, WIDTH, ROWS / 4);
    copy.dstPtr = make_cudaPitchedPtr(to, PITCH, WIDTH, ROWS / 4);
    copy.extent = make_cudaExtent(WIDTH, ROWS / 4, 4);
    copy.kind = WITHIN;
    return &copy;
}

static cudaError_t copy_batch(cudaStream_t stream)
{
    void *destinations[] = {to, to + SIZE / 2};
    const void *sources[] = {from, from + SIZE / 2};
    const size_t sizes[] = {SIZE / 2, SIZE / 2};
    cudaMemcpyAttributes attributes = {};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    size_t first = 0;
    return cudaMemcpyBatchAsync(destinations, sources, sizes, 2, &attributes, &first, 1, stream);
}

static cudaError_t copy_through_array(void)
{
    static cudaArray_t array;
    const cudaChannelFormatDesc bytes = cudaCreateChannelDesc<unsigned char>();
    if (!array)
        CHECK(cudaMallocArray(&array, &bytes, WIDTH, ROWS));
    CHECK(cudaMemcpy2DToArray(array, 0, 0, from, PITCH, WIDTH, ROWS, WITHIN));
    return cudaMemcpy2DFromArray(to, PITCH, array, 0, 0, WIDTH, ROWS, WITHIN);
}

static cudaError_t launch_as_graph(cudaStream_t stream, void (*submit)(cudaStream_t),
                                   cudaGraphExec_t *exec)
{
    if (!*exec) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        submit(stream);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(exec, graph));
    }
    return cudaGraphLaunch(*exec, stream);
}

static cudaGraphExec_t memset_graph;
static cudaGraphExec_t copy_graph;

MEMORY_CASE(blocking_memset, NULL, FILLED, PITCH, cudaMemset(to, FILL, SIZE))
MEMORY_CASE(stream_memset, OWN, FILLED, PITCH, cudaMemsetAsync(to, FILL, SIZE, stream))
MEMORY_CASE(blocking_memset_2d, NULL, FILLED, WIDTH, cudaMemset2D(to, PITCH, FILL, WIDTH, ROWS))
MEMORY_CASE(stream_memset_2d, cudaStreamPerThread, FILLED, WIDTH,
            cudaMemset2DAsync(to, PITCH, FILL, WIDTH, ROWS, stream))
MEMORY_CASE(blocking_copy, NULL, COPIED, PITCH, cudaMemcpy(to, from, SIZE, WITHIN))
MEMORY_CASE(blocking_default_copy, NULL, COPIED, PITCH,
            cudaMemcpy(to, from, SIZE, cudaMemcpyDefault))
MEMORY_CASE(stream_copy, OWN, COPIED, PITCH, cudaMemcpyAsync(to, from, SIZE, WITHIN, stream))
MEMORY_CASE(blocking_copy_2d, NULL, COPIED, WIDTH,
            cudaMemcpy2D(to, PITCH, from, PITCH, WIDTH, ROWS, WITHIN))
MEMORY_CASE(stream_copy_2d, OWN, COPIED, WIDTH,
            cudaMemcpy2DAsync(to, PITCH, from, PITCH, WIDTH, ROWS, WITHIN, stream))
MEMORY_CASE(blocking_copy_3d, NULL, COPIED, WIDTH, cudaMemcpy3D(box()))
MEMORY_CASE(stream_copy_3d, OWN, COPIED, WIDTH, cudaMemcpy3DAsync(box(), stream))
MEMORY_CASE(blocking_peer_copy, NULL, COPIED, PITCH, cudaMemcpyPeer(to, 0, from, 0, SIZE))
MEMORY_CASE(stream_peer_copy, OWN, COPIED, PITCH, cudaMemcpyPeerAsync(to, 0, from, 0, SIZE, stream))
MEMORY_CASE(batch_copy, OWN, COPIED, PITCH, copy_batch(stream))
MEMORY_CASE(array_copy, NULL, COPIED, WIDTH, copy_through_array())
MEMORY_CASE(memset_node, OWN, FILLED, PITCH,
            launch_as_graph(stream, submit_stream_memset, &memset_graph))
MEMORY_CASE(copy_node, OWN, COPIED, PITCH, launch_as_graph(stream, submit_stream_copy, &copy_graph))

static void submit_tiny_copy(cudaStream_t stream)
{
    CHECK(cudaMemcpyAsync(to, from, 64, WITHIN, stream));
}

CASE(tiny_copy)
{
    prepare();
    run_while_held(OWN, submit_tiny_copy);
}

__global__ void dawdle(void)
{
    wait_for(NULL, 20 * 1000);
}

static void submit_dawdle(cudaStream_t stream)
{
    dawdle<<<1, 1, 0, stream>>>();
}

/* A blocking call that touches host memory is done when it returns. */
CASE(blocking_calls_wait_for_host_memory)
{
    prepare();
    unsigned char *pinned = (unsigned char *)new_flags(SIZE / sizeof(unsigned));
    dawdle<<<1, 1>>>();
    CHECK(cudaMemcpy(pinned, from, SIZE, cudaMemcpyDefault));
    REQUIRE(memcmp(pinned, pattern, SIZE) == 0);

    dawdle<<<1, 1>>>();
    CHECK(cudaMemcpy(to, pinned, SIZE, cudaMemcpyHostToDevice));
    memset(pinned, 0, SIZE);
    check(COPIED, PITCH);

    dawdle<<<1, 1>>>();
    CHECK(cudaMemset(pinned, FILL, SIZE));
    REQUIRE(pinned[0] == FILL && pinned[SIZE - 1] == FILL);
    launch_witness(NULL, 1);
}

/* Calls that wait for the whole GPU must wait for each kind of fenced work, with no kernel near it.
 */
CASE(device_waits_cover_all_work)
{
    const size_t size = (size_t)sm_count() << 20;
    char *memory;
    char *pinned;
    CHECK(cudaMalloc(&memory, 2 * size));
    CHECK(cudaMallocHost(&pinned, size));
    cudaStream_t stream = OWN;
    cudaGraphExec_t graph = NULL;
    enum {
        KERNEL,
        MEMSET,
        COPY,
        DOWNLOAD,
        GRAPH,
        KINDS
    };
    for (int round = 0; round < 2 * KINDS; round++) {
        const int kind = round % KINDS;
        void *spare;
        CHECK(cudaMalloc(&spare, 8 << 20));
        CHECK(cudaDeviceSynchronize());
        for (int i = 0; i < (kind == MEMSET || kind == COPY ? 50 : 1); i++) {
            if (kind == KERNEL)
                submit_dawdle(stream);
            else if (kind == MEMSET)
                CHECK(cudaMemsetAsync(memory, i, size, stream));
            else if (kind == GRAPH)
                CHECK(launch_as_graph(stream, submit_dawdle, &graph));
            else
                CHECK(cudaMemcpyAsync(kind == COPY ? memory + size : pinned, memory, size,
                                      cudaMemcpyDefault, stream));
        }
        CHECK(round < KINDS ? cudaDeviceSynchronize() : cudaFree(spare));
        REQUIRE(cudaStreamQuery(stream) == cudaSuccess);
    }
    launch_witness(NULL, 1);
}
