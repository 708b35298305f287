/* churn [--unmeasured] THREADS KIND=COUNT...: does each kind of work so often, and prints how much
 * the process grew after a warm-up, in bytes or files. It exits with 1 if something leaks, or if
 * work was lost.
 */
#include <algorithm>
#include <cublas_v2.h>
#include <cuda.h>
#include <cushion/checkpoint.h>
#include <string.h>
#include <thread>
#include <vector>

#include "footprint.cuh"

enum {
    SIDE = 16,
    MARKED_EVERY = 16,
    PRODUCT_EVERY = 1024,
    MOST_THREADS = 256,
    SHARED_BYTES = 47 << 10, /* so that few blocks fit on an SM, and Handoff adds few spares */
};

extern "C" const unsigned char marked_image[], unmarked_image[];

__global__ void plain(unsigned long long *total)
{
    ++*total;
}

__global__ void marked(unsigned long long *total)
{
    ++*total;
    cushion_checkpoint();
}

static void check(cublasStatus_t status)
{
    check(status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown);
}

static void check(CUresult result)
{
    check((cudaError_t)result);
}

/* What one thread works with. Each piece of work adds 1 to `total`. */
struct worker {
    array<unsigned long long> total{1, 0};
    array<float> factor{SIDE * SIDE, 1}, product{SIDE * SIDE, 2};
    cudaStream_t stream;
    cublasHandle_t blas;

    worker()
    {
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        check(cublasCreate(&blas));
        check(cudaDeviceSynchronize());
    }
    ~worker()
    {
        check(cublasDestroy(blas));
        check(cudaStreamDestroy(stream));
    }

    void count(cudaStream_t where, bool with_checkpoint) const
    {
        (with_checkpoint ? marked : plain)<<<1, 1, SHARED_BYTES, where>>>(total.values);
        check(cudaGetLastError());
    }

    void multiply(cudaStream_t where) const
    {
        const float one = 1, zero = 0;
        check(cublasSetStream(blas, where));
        check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, factor.values,
                          SIDE, factor.values, SIDE, &zero, product.values, SIDE));
        check(cublasSetStream(blas, stream));
    }

    void clear(cudaStream_t where) const
    {
        check(cudaMemsetAsync(product.values, 0, sizeof(float), where));
    }
};

static void launch(const worker &own, long number)
{
    own.count(own.stream, number % MARKED_EVERY == 0);
    if (number % PRODUCT_EVERY == 0) {
        own.multiply(own.stream);
        check(cudaStreamSynchronize(own.stream));
    }
}

static void make_stream(const worker &own, long number)
{
    cudaStream_t stream;
    cudaEvent_t done;
    check(cudaStreamCreateWithFlags(&stream, number % 2 ? cudaStreamNonBlocking : 0));
    check(cudaEventCreate(&done));
    own.clear(stream);
    own.count(stream, number % MARKED_EVERY == 0);
    if (number % MARKED_EVERY == 1)
        own.multiply(stream);
    check(cudaEventRecord(done, stream));
    check(cudaStreamDestroy(stream));
    check(cudaEventSynchronize(done));
    check(cudaEventDestroy(done));
}

template <bool with_product> static void make_graph(const worker &own, long number)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphExecUpdateResultInfo outcome;
    check(cudaStreamBeginCapture(own.stream, cudaStreamCaptureModeThreadLocal));
    own.clear(own.stream);
    own.count(own.stream, number % MARKED_EVERY == 0);
    if (with_product)
        own.multiply(own.stream);
    check(cudaStreamEndCapture(own.stream, &graph));
    check(cudaGraphInstantiate(&exec, graph));
    if (number % 2)
        check(cudaGraphExecUpdate(exec, graph, &outcome));
    check(cudaGraphDestroy(graph));
    check(cudaGraphLaunch(exec, own.stream));
    check(cudaGraphExecDestroy(exec));
    check(cudaStreamSynchronize(own.stream));
}

/* As a module and as a library, by turns. */
static void load_code(const worker &own, long number)
{
    const void *image = number / 2 % MARKED_EVERY == 0 ? marked_image : unmarked_image;
    CUmodule module = NULL;
    CUlibrary library = NULL;
    CUfunction function;
    if (number % 2) {
        check(cuModuleLoadData(&module, image));
        check(cuModuleGetFunction(&function, module, "count"));
    } else {
        check(cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0));
        check(cuLibraryGetKernel((CUkernel *)&function, library, "count"));
    }
    void *arguments[] = {(void *)&own.total.values};
    check(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, own.stream, arguments, NULL));
    check(cudaStreamSynchronize(own.stream));
    check(module ? cuModuleUnload(module) : cuLibraryUnload(library));
}

static void start_thread(const worker &own, long number)
{
    std::thread([&] {
        own.count(cudaStreamPerThread, number % MARKED_EVERY == 0);
        check(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
}

/* These two show that a leak would be seen. */
static void leak_event(const worker &own, long)
{
    cudaEvent_t event;
    check(cudaEventCreate(&event));
    own.count(own.stream, false);
}

static void leak_memory(const worker &own, long)
{
    void *memory;
    check(cudaMalloc(&memory, 64 << 10));
    own.count(own.stream, false);
}

static const struct kind {
    const char *name;
    void (*work)(const worker &, long number);
} kinds[] = {
    {"launches", launch},          {"streams", make_stream},
    {"graphs", make_graph<false>}, {"graph-products", make_graph<true>},
    {"modules", load_code},        {"threads", start_thread},
    {"leaked-events", leak_event}, {"leaked-memory", leak_memory},
};

static void run_lap(const std::vector<worker> &workers, const kind &kind, long first, long count)
{
    std::vector<std::thread> threads;
    threads.reserve(workers.size());
    for (const worker &own : workers)
        threads.emplace_back([&] {
            check(cudaSetDevice(0));
            for (long number = first; number < first + count; number++)
                kind.work(own, number);
            check(cudaStreamSynchronize(own.stream));
        });
    for (std::thread &thread : threads)
        thread.join();
}

/* False if something leaks. */
static bool run_laps(const std::vector<worker> &workers, const kind &kind, long each_lap)
{
    footprint after[LAPS + 1];
    for (int lap = 0; lap <= LAPS; lap++) {
        run_lap(workers, kind, lap * each_lap, each_lap);
        after[lap] = measure_footprint();
    }
    bool is_flat = true;
    printf("  %-15s %9ld", kind.name, LAPS * each_lap * workers.size());
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        const bool leaks = grows_steadily(after, resource);
        printf("  %s %+ld%s", resources[resource].name,
               after[LAPS].held[resource] - after[0].held[resource], leaks ? " LEAKS" : "");
        is_flat &= !leaks;
    }
    printf("\n");
    fflush(stdout);
    return is_flat;
}

static bool stress(const kind &kind, long thread_count, long count, bool is_measured)
{
    const std::vector<worker> workers(thread_count);
    const long each_lap = (count - 1) / ((is_measured ? LAPS : 1) * thread_count) + 1;
    bool is_sound = true;
    if (is_measured)
        is_sound = run_laps(workers, kind, each_lap);
    else
        run_lap(workers, kind, 0, each_lap);
    const long expected = (is_measured ? LAPS + 1 : 1) * each_lap;
    for (const worker &own : workers) {
        if ((long)own.total.at(0) == expected)
            continue;
        fprintf(stderr, "%s: %llu kernels ran of %ld\n", kind.name, own.total.at(0), expected);
        is_sound = false;
    }
    return is_sound;
}

/* 0 unless the text is a count. */
static long count_in(const char *text)
{
    char *end;
    const long count = strtol(text, &end, 10);
    return *end || count < 0 || count > 1L << 40 ? 0 : count;
}

static const kind *kind_in(const char *argument)
{
    const size_t length = strcspn(argument, "=");
    for (const kind &kind : kinds)
        if (strlen(kind.name) == length && strncmp(argument, kind.name, length) == 0)
            return argument[length] && count_in(argument + length + 1) ? &kind : NULL;
    return NULL;
}

int main(int argc, char **argv)
{
    const bool is_measured = argc < 2 || strcmp(argv[1], "--unmeasured") != 0;
    argc -= !is_measured;
    argv += !is_measured;
    const long thread_count = argc > 2 ? count_in(argv[1]) : 0;
    if (thread_count == 0 || thread_count > MOST_THREADS ||
        !std::all_of(argv + 2, argv + argc, kind_in)) {
        fprintf(stderr, "usage: stress_churn [--unmeasured] THREADS KIND=COUNT...\nkinds:");
        for (const kind &kind : kinds)
            fprintf(stderr, " %s", kind.name);
        fprintf(stderr, "\n");
        return 2;
    }
    bool is_sound = true;
    for (int i = 2; i < argc; i++)
        is_sound &= stress(*kind_in(argv[i]), thread_count, count_in(strchr(argv[i], '=') + 1),
                           is_measured);
    return is_sound ? 0 : 1;
}
