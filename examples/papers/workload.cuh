/* What each workload provides. Its two versions give the same bits: the inputs are small whole
 * numbers, so a sum is either exact or made in the same order by both. */
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

/* An array of 32-bit words. Outputs are filled too, so that a missing store shows. */
struct array_plan {
    size_t words;
    bool random_bits; /* otherwise floats, whole numbers from -32 to 31 */
};

struct plan {
    std::vector<array_plan> arrays; /* the first holds the result */
    size_t blocks;                  /* in the smallest grid */
};

struct workload {
    const char *name;
    const char *size_counts; /* what `size` is a number of */
    unsigned full_size, small_size;
    plan (*plan_for)(unsigned size);
    void (*on_gpu)(unsigned size, float *const *arrays); /* only enqueues */
    void (*on_cpu)(unsigned size, float *const *arrays);
};

extern const workload matmul, histogram, transpose, convolution, walsh, scale;

inline void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "papers: %s\n", cudaGetErrorString(status));
    exit(2);
}

inline unsigned cpu_threads()
{
    return std::max(1U, std::thread::hardware_concurrency());
}

/* Calls `work(begin, end)` on one share of [0, count) in each thread. */
template <typename Work> void in_parallel(size_t count, const Work &work)
{
    const size_t shares = std::min<size_t>(cpu_threads(), count);
    std::vector<std::thread> threads;
    threads.reserve(shares);
    for (size_t i = 0; i < shares; i++)
        threads.emplace_back(work, count * i / shares, count * (i + 1) / shares);
    for (std::thread &thread : threads)
        thread.join();
}
