/* Kernels that stress different parts of the virtual GPU. All take the same parameters: two inputs
 * of small whole numbers, an output, and a size. */
#include <cuda_fp16.h>
#include <mma.h>

#define KERNEL(name)                                                                               \
    extern "C" __global__ void name([[maybe_unused]] const float *a,                               \
                                    [[maybe_unused]] const float *b, float *c, int n)

static __device__ int thread_number()
{
    return (int)(blockIdx.x * blockDim.x + threadIdx.x);
}

KERNEL(matmul)
{
    __shared__ float left[16][16], right[16][16];
    int x = (int)threadIdx.x, y = (int)threadIdx.y;
    int row = (int)blockIdx.y * 16 + y, column = (int)blockIdx.x * 16 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        right[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (row < n && column < n)
        c[row * n + column] = sum;
}

KERNEL(tensor_matmul)
{
    namespace wmma = nvcuda::wmma;
    alignas(32) __shared__ __half left[16][16], right[16][16];
    int x = (int)threadIdx.x, y = (int)threadIdx.y;
    int row = (int)blockIdx.y * 16, column = (int)blockIdx.x * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> p;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> q;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0);
    for (int start = 0; start < n; start += 16) {
        left[y][x] = __float2half(a[(row + y) * n + start + x]);
        right[y][x] = __float2half(b[(start + y) * n + column + x]);
        __syncthreads();
        if (y < 2) {
            wmma::load_matrix_sync(p, left[0], 16);
            wmma::load_matrix_sync(q, right[0], 16);
            wmma::mma_sync(sum, p, q, sum);
        }
        __syncthreads();
    }
    if (y < 2)
        wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}

KERNEL(transpose)
{
    __shared__ float tile[16][17];
    unsigned x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16, column = blockIdx.x * 16;
    tile[y][x] = a[(row + y) * n + column + x];
    __syncthreads();
    c[(column + y) * n + row + x] = tile[x][y];
}

KERNEL(saxpy)
{
    int i = thread_number();
    if (i < n)
        c[i] = 2 * a[i] + b[i];
}

KERNEL(gather)
{
    int i = thread_number();
    if (i < n)
        c[i] = a[i * 2654435761U % n];
}

KERNEL(collatz)
{
    unsigned long long value = thread_number() + 1;
    int steps = 0;
    for (; value != 1; steps++) {
        if (value & 1)
            value = 3 * value + 1;
        else
            while (!(value & 3) && value > 4)
                value /= 2, steps++;
        if (!(value & 1) && value > 1)
            value /= 2;
    }
    if (thread_number() < n)
        c[thread_number()] = (float)steps;
}

/* Local memory, and loops whose lengths differ from lane to lane. */
KERNEL(insertion_sort)
{
    float sorted[24];
    int first = thread_number();
#pragma unroll 1
    for (int i = 0; i < 24; i++) {
        float value = a[(first + i) % n];
        int at = i;
        for (; at > 0 && sorted[at - 1] > value; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = value;
    }
    if (first < n)
        c[first] = sorted[first % 24];
}

KERNEL(reduce)
{
    float sum = thread_number() < n ? a[thread_number()] : 0;
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(~0U, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&c[blockIdx.x], sum);
}

KERNEL(histogram)
{
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = thread_number(); i < n; i += (int)(gridDim.x * blockDim.x))
        atomicAdd(&bins[(int)(a[i] * 16 + b[i]) & 255], 1);
    __syncthreads();
    atomicAdd(&c[threadIdx.x], (float)bins[threadIdx.x]);
}

KERNEL(transcendental)
{
    int i = thread_number();
    if (i < n)
        c[i] = expf(a[i] / 8) * logf(b[i] + 9) + sinf(a[i]) / sqrtf(b[i] + 9);
}
