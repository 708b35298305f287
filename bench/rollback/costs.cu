/* Times each example beside the same source without its marks, in turns, under `cushion run`.
 *
 *   rollback_costs [--from SIZE] [--to SIZE] [--model] */
#include <algorithm>
#include <cmath>
#include <cstring>
#include <cushion/checkpoint.h>
#include <vector>

#include "../../examples/checkpoint/workloads.cuh"

constexpr int LONG_PARTS = 16;
constexpr unsigned long long LEAST_RETRY_NS = 200000;

static __device__ unsigned long long now()
{
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
    return time;
}

/* One wave of long blocks. With `fails`, one block's assertion fails the first time that it runs
 * the last part: that run starts right after the clock was saved, and the next one much later. */
__global__ void long_kernel(float *out, int steps, bool fails)
{
    float x = (float)threadIdx.x;
    for (int part = 0; part < LONG_PARTS; part++) {
        const unsigned long long saved = now();
        cushion_checkpoint();
        cushion_assert(!fails || blockIdx.x > 0 || part < LONG_PARTS - 1 ||
                       now() - saved > LEAST_RETRY_NS);
        for (int i = 0; i < steps; i++)
            x = fmaf(x, 0.999f, 1.0f);
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

#undef cushion_checkpoint
#define cushion_checkpoint() asm volatile("" ::: "memory")
namespace plain
{
#include "../../examples/checkpoint/kernels.cuh"
}

template <typename action> static double milliseconds(action launch)
{
    static cudaEvent_t start, end;
    static float *sink;
    if (!start) {
        check(cudaMalloc(&sink, sizeof(float) << 16));
        check(cudaEventCreate(&start));
        check(cudaEventCreate(&end));
    }
    fill<<<1, 32>>>(sink, 1 << 16, 0); /* keeps the GPU busy while the rest is queued */
    check(cudaEventRecord(start));
    launch();
    check(cudaGetLastError());
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    float time;
    check(cudaEventElapsedTime(&time, start, end));
    return time;
}

static double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

struct timing {
    double plain, marked;
};

template <typename first, typename second> static timing in_turns(first one, second other)
{
    std::vector<double> plain, marked;
    while (plain.empty() || (plain.size() < 15 && plain.back() * (double)plain.size() < 80)) {
        plain.push_back(milliseconds(one));
        marked.push_back(milliseconds(other));
    }
    return {median(plain), median(marked)};
}

template <typename workload, typename kernel>
static unsigned long long digest_of(int size, kernel which)
{
    workload work(size);
    work.launch(3, which);
    return work.result.digest();
}

template <typename workload, typename kernel>
static void compare(const char *name, kernel plain, kernel marked, int size,
                    const std::vector<int> &counts)
{
    const bool is_same = digest_of<workload>(size, plain) == digest_of<workload>(size, marked);
    workload work(size);
    for (const int count : counts) {
        const timing time = in_turns([&] { work.launch(count + 1, plain); },
                                     [&] { work.launch(count + 1, marked); });
        printf("%-8s size %d %5d checkpoints %9.3f ms plain %9.3f ms %6.3f x %s\n", name, size,
               count, time.plain, time.marked, time.marked / time.plain,
               is_same ? "same" : "DIFFERENT");
        fflush(stdout);
    }
}

#define COMPARE(name, size, ...)                                                                   \
    compare<name##_workload>(#name, plain::name, name, size, {__VA_ARGS__})

static void time_recovery()
{
    int sm_count;
    check(cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, 0));
    array<float> out(sm_count * 256, 0);
    const timing time =
        in_turns([&] { long_kernel<<<sm_count, 256>>>(out.values, 1 << 19, false); },
                 [&] { long_kernel<<<sm_count, 256>>>(out.values, 1 << 19, true); });
    printf("recovery %.3f ms more than a clean run; launching again takes %.3f ms\n",
           time.marked - time.plain, time.plain);
}

int main(int argc, char **argv)
{
    int first = 1, last = 3;
    bool models = false;
    for (int i = 1; i < argc; i++) {
        models |= strcmp(argv[i], "--model") == 0;
        if (strcmp(argv[i], "--from") == 0 && i + 1 < argc)
            first = std::clamp((int)strtol(argv[++i], nullptr, 10), 1, 3);
        else if (strcmp(argv[i], "--to") == 0 && i + 1 < argc)
            last = std::clamp((int)strtol(argv[++i], nullptr, 10), 0, 3);
    }
    for (int size = first; size <= last; size++) {
        COMPARE(stencil, size, 2);
        COMPARE(kmeans, size, 2);
        COMPARE(smooth, size, 2);
    }
    for (int size = first; size <= last; size++)
        COMPARE(sgemm, size, 2);
    if (models) { /* the last count is a checkpoint in every turn of the loop */
        COMPARE(sgemm, 1, 0, 32, 1023);
        COMPARE(stencil, 3, 0, 32, 397);
        COMPARE(kmeans, 2, 0, 32, 399);
        COMPARE(smooth, 3, 5, 11, 47);
        time_recovery();
    }
    return 0;
}
