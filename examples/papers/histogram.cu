/* Counts how often each byte value occurs. */
#include <mutex>

#include "workload.cuh"

enum {
    BINS = 256,
    THREADS = BINS,
    LOADS = 8, /* of 16 bytes, by each thread */
    BLOCK_BYTES = THREADS * LOADS * 16,
};

static __device__ void count_word(unsigned *counts, unsigned word)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        atomicAdd(&counts[word >> shift & 0xff], 1);
}

__global__ void count_bytes(unsigned *bins, const uint4 *data)
{
    __shared__ unsigned counts[BINS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (unsigned i = 0; i < LOADS; i++) {
        const uint4 words = data[(blockIdx.x * LOADS + i) * THREADS + threadIdx.x];
        count_word(counts, words.x);
        count_word(counts, words.y);
        count_word(counts, words.z);
        count_word(counts, words.w);
    }
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

static plan plan_for(unsigned bytes)
{
    return {{{BINS, true}, {bytes / sizeof(unsigned), true}}, bytes / BLOCK_BYTES};
}

static void on_gpu(unsigned bytes, float *const *arrays)
{
    check(cudaMemsetAsync(arrays[0], 0, BINS * sizeof(unsigned)));
    count_bytes<<<bytes / BLOCK_BYTES, THREADS>>>((unsigned *)arrays[0], (const uint4 *)arrays[1]);
}

static void on_cpu(unsigned bytes, float *const *arrays)
{
    const unsigned char *data = (const unsigned char *)arrays[1];
    unsigned bins[BINS] = {};
    std::mutex bins_lock;
    in_parallel(bytes, [&](size_t begin, size_t end) {
        unsigned counts[BINS] = {};
        for (size_t i = begin; i < end; i++)
            counts[data[i]]++;
        const std::lock_guard<std::mutex> held(bins_lock);
        for (unsigned bin = 0; bin < BINS; bin++)
            bins[bin] += counts[bin];
    });
    memcpy(arrays[0], bins, sizeof bins);
}

const workload histogram = {
    "histogram", "bytes", 335544320, 80 * BLOCK_BYTES, plan_for, on_gpu, on_cpu,
};
