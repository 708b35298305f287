/* Seeded arrays on the GPU, and their digests. */
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

static inline void check(cudaError_t result)
{
    if (result == cudaSuccess)
        return;
    printf("CUDA error: %s\n", cudaGetErrorString(result));
    exit(1);
}

static __host__ __device__ inline uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 31) * 0x9E3779B97F4A7C15;
    x = (x ^ x >> 29) * 0xD1B54A32D192ED03;
    return x ^ x >> 32;
}

static __host__ __device__ inline float seeded(int seed, size_t i)
{
    return (float)(scramble(i * 8 + seed) >> 40) / (1 << 24);
}

template <typename T> __global__ void fill(T *values, size_t count, int seed)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        values[i] = seeded(seed, i);
}

static __global__ void add_up(const uint32_t *words, size_t count, unsigned long long *total)
{
    unsigned long long sum = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        sum += scramble(i << 32 | words[i]);
    atomicAdd(total, sum);
}

template <typename T> struct array {
    T *values;
    size_t count;

    array(size_t size, int seed) : count(size)
    {
        check(cudaMalloc(&values, count * sizeof(T)));
        fill<<<blocks(), 256>>>(values, count, seed);
    }
    array(const array &) = delete;
    ~array()
    {
        cudaFree(values);
    }

    unsigned blocks() const
    {
        return count < 1 << 20 ? 1 : 1024;
    }

    T at(size_t i) const
    {
        T value;
        check(cudaMemcpy(&value, values + i, sizeof value, cudaMemcpyDeviceToHost));
        return value;
    }

    unsigned long long digest() const
    {
        array<unsigned long long> total(1, 0); /* seeded values are below 1 */
        add_up<<<blocks(), 256>>>((uint32_t *)values, count * sizeof(T) / 4, total.values);
        return total.at(0);
    }
};
