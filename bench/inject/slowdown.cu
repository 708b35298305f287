/* Prints the microseconds that each of several kernels takes, to be compared with and without a
 * fault. */
#include <cuda_fp16.h>
#include <mma.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    N = 4096,
    TILE = 32,
    ROUNDS = 4096
};

__global__ void matmul(float *c, const float *a, const float *b)
{
    __shared__ float left[TILE][TILE];
    __shared__ float right[TILE][TILE];
    const unsigned row = blockIdx.y * TILE + threadIdx.y;
    const unsigned column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (unsigned at = 0; at < N / 4; at += TILE) {
        left[threadIdx.y][threadIdx.x] = a[row * N + at + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = b[(at + threadIdx.y) * N + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    c[row * N + column] = sum;
}

__global__ void saxpy(float *y, const float *x)
{
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    y[at] += 0.5F * x[at];
}

/* Nothing but the unit's operations: the worst case. */
template <typename number>
// NOLINTNEXTLINE(performance-unnecessary-value-param): kernels take values
__global__ void arithmetic(number *values, number factor)
{
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    number x = values[at];
    number y = factor;
#pragma unroll 32
    for (int i = 0; i < ROUNDS; i++) {
        x = x * factor + y;
        y = y * factor + x;
    }
    values[at] = x + y;
}

__global__ void sines(float *values)
{
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    float x = values[at];
    for (int i = 0; i < ROUNDS / 4; i++)
        x = __sinf(x);
    values[at] = x;
}

__global__ void tensor(float *out, const half *in)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(a, in, 16);
    load_matrix_sync(b, in, 16);
    for (int i = 0; i < ROUNDS / 8; i++)
        mma_sync(sum, a, b, sum);
    store_matrix_sync(out + (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 256, sum, 16,
                      mem_row_major);
}

static float *buffers[3];

template <typename launcher> static void time_kernel(const char *name, launcher launch)
{
    enum {
        REPEATS = 10
    };
    cudaEvent_t start;
    cudaEvent_t end;
    float milliseconds;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    launch();
    cudaEventRecord(start);
    for (int i = 0; i < REPEATS; i++)
        launch();
    cudaEventRecord(end);
    if (cudaEventSynchronize(end) || cudaEventElapsedTime(&milliseconds, start, end) ||
        cudaGetLastError())
        exit(1);
    printf("%s %.1f\n", name, milliseconds * 1000 / REPEATS);
}

int main(void)
{
    enum {
        THREADS = 256,
        MANY = 8192
    };
    int sm_count = 0;
    cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, 0);
    for (float *&buffer : buffers) {
        cudaMalloc(&buffer, sizeof(float) * N * N);
        cudaMemset(buffer, 0x3c, sizeof(float) * N * N);
    }
    time_kernel("matmul", [] {
        matmul<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(buffers[0], buffers[1], buffers[2]);
    });
    time_kernel("saxpy", [] { saxpy<<<N * N / THREADS, THREADS>>>(buffers[0], buffers[1]); });
    time_kernel("fp32", [] { arithmetic<<<MANY, THREADS>>>(buffers[0], 0.25F); });
    time_kernel("fp32-1wave", [=] { arithmetic<<<8 * sm_count, THREADS>>>(buffers[0], 0.25F); });
    time_kernel("fp64", [] { arithmetic<<<MANY, THREADS>>>((double *)buffers[0], 0.25); });
    time_kernel("fp16", [] {
        arithmetic<<<MANY, THREADS>>>((half2 *)buffers[0], __float2half2_rn(0.25F));
    });
    time_kernel("int", [] { arithmetic<<<MANY, THREADS>>>((unsigned *)buffers[0], 3U); });
    time_kernel("sfu", [] { sines<<<MANY, THREADS>>>(buffers[0]); });
    time_kernel("tensor", [] { tensor<<<MANY, THREADS>>>(buffers[0], (half *)buffers[1]); });
    return 0;
}
