/* Stands for the reader's ./app. It uses the units that the examples inject faults into, and writes
 * its result to stdout and to the file that its argument names. */
#include <mma.h>
#include <stdio.h>

#if __has_include(<cushion/checkpoint.h>)
#include <cushion/checkpoint.h>
#else
#define cushion_checkpoint()
#endif

using namespace nvcuda;

enum {
    BLOCKS = 132,
    TILE = 16,
    THREADS = TILE * TILE
};

static __device__ float values[BLOCKS * THREADS];

__global__ void multiply()
{
    wmma::fragment<wmma::matrix_a, TILE, TILE, TILE, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float> c;
    wmma::fill_fragment(a, 1.0f);
    wmma::fill_fragment(b, (float)blockIdx.x);
    wmma::fill_fragment(c, 0);
    wmma::mma_sync(c, a, b, c);
    wmma::store_matrix_sync(&values[blockIdx.x * THREADS], c, TILE, wmma::mem_row_major);
}

__global__ void scale()
{
    float *value = &values[blockIdx.x * THREADS + threadIdx.x];
    const float scaled = *value * 3 + 1;
    cushion_checkpoint();
    *value = scaled;
}

int main(int argc, char **argv)
{
    static float result[BLOCKS * THREADS];
    multiply<<<BLOCKS, 32>>>();
    scale<<<BLOCKS, THREADS>>>();
    if (cudaGetLastError() || cudaMemcpyFromSymbol(result, values, sizeof result))
        return 3;
    double sum = 0;
    for (const float value : result)
        sum += value;
    printf("%f\n", sum);
    FILE *file = fopen(argc > 1 ? argv[1] : "/dev/null", "w");
    return file && fwrite(result, sizeof result, 1, file) == 1 && fclose(file) == 0 ? 0 : 3;
}
