/* Kernels that use much of CUDA C, so that the compilers emit much of PTX. NVRTC builds it too. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#ifndef __CUDACC_RTC__
#include <assert.h>
#include <stdio.h>
#endif

struct record {
    char tag;
    double weight;
    short parts[3];
};

__constant__ float coefficients[8] = {0.5F, -1.25F, 3e-8F};
__device__ int table[4][3] = {{1, -2}, {3}};
__device__ int *middle = &table[2][1];
__device__ const char *names[] = {"first", "second \"quoted\" {"};
__device__ struct record records[2] = {{'a', -0.125, {1, 2, 3}}};

static __device__ __noinline__ float twice(float x)
{
    return 2 * x + 1;
}

static __device__ __noinline__ float wave(float x)
{
    return __sinf(x) * coefficients[1];
}

__device__ float (*operations[2])(float) = {twice, wave};

static __device__ __noinline__ struct record heavier(struct record record, int depth)
{
    record.weight *= 1.5;
    return depth > 0 ? heavier(record, depth - 1) : record;
}

static __device__ __noinline__ float neighbour(float value)
{
    __shared__ float values[256];
    values[threadIdx.x] = value * value;
    __syncthreads();
    return values[threadIdx.x ^ 1];
}

extern "C" __global__ void calls(float *data, struct record *out, int depth)
{
    data[threadIdx.x] = neighbour(operations[depth & 1](data[threadIdx.x]));
    out[threadIdx.x] = heavier(records[depth & 1], depth);
    if (depth == 99)
        printf("%s %d\n", names[threadIdx.x & 1], *middle);
    assert(depth < 100);
}

__global__ void __launch_bounds__(256, 2) reduce(const float4 *__restrict__ in, float *sum, int n)
{
    extern __shared__ float partial[];
    if ((int)threadIdx.x >= n)
        return;
    const float4 four = in[blockIdx.x * blockDim.x + threadIdx.x];
    float value = (four.x + four.y) * (four.z - four.w);
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0U, value, distance);
    partial[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(sum, partial[0] + partial[1]);
}

__global__ void integers(unsigned long long *out, unsigned char *bytes, int choice)
{
    unsigned history[12];
#pragma unroll 1
    for (unsigned i = 0; i < 12; i++)
        history[i] = __brev(bytes[i]) + __popc(__ballot_sync(~0U, i > threadIdx.x));
    unsigned low = history[choice];
    unsigned high = __syncthreads_count(choice);
    asm("{ .reg .pred p; .reg .u32 t<2>;\n add.cc.u32 %0, %0, (1 << 4) + 0x3U; addc.u32 %1, %1, 0;"
        "again: mov.u32 t1, WARP_SZ; sub.u32 %1, %1, t1; setp.gt .s32 p, %1, -010; @p bra again; }"
        : "+r"(low), "+r"(high));
    out[threadIdx.x] = __umul64hi(out[0], low) / (high | 1);
    bytes[threadIdx.x] = 7;
}

__global__ void narrow_floats(half2 *halves, __nv_bfloat16 *brains, double *doubles)
{
    halves[threadIdx.x] = __hfma2(halves[0], halves[1], halves[2]);
    brains[threadIdx.x] = brains[0] * brains[1];
    doubles[threadIdx.x] = sqrt(doubles[0]) * doubles[1] + 0.1;
}

__global__ void tiles(const half *a, const half *b, float *c)
{
    nvcuda::wmma::fragment<nvcuda::wmma::matrix_a, 16, 16, 16, half, nvcuda::wmma::row_major> left;
    nvcuda::wmma::fragment<nvcuda::wmma::matrix_b, 16, 16, 16, half, nvcuda::wmma::col_major> right;
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> product;
    nvcuda::wmma::fill_fragment(product, 0.0F);
    nvcuda::wmma::load_matrix_sync(left, a, 16);
    nvcuda::wmma::load_matrix_sync(right, b, 16);
    nvcuda::wmma::mma_sync(product, left, right, product);
    nvcuda::wmma::store_matrix_sync(c, product, 16, nvcuda::wmma::mem_row_major);
}

__global__ void images(unsigned long long texture, unsigned long long surface)
{
    asm volatile("{ .reg .b32 c<4>; tex.2d.v4.u32.f32 {c0, c1, c2, c3}, [%0, {%2, %2}];"
                 "sust.b.2d.v4.b32.trap [%1, {%3, %3}], {c0, c1, c2, c3}; }"
                 :
                 : "l"(texture), "l"(surface), "f"(0.5F), "r"(threadIdx.x));
}
