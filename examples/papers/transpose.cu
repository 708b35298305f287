/* Transposes a square matrix, tile by tile, so that reads and writes both follow rows. */
#include "workload.cuh"

enum {
    TILE = 32,
    ROWS = 8, /* of threads in a block */
};

__global__ void transpose_tiles(float *out, const float *in, unsigned n)
{
    __shared__ float tile[TILE][TILE + 1]; /* a column then lies in 32 different banks */
    const unsigned top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const unsigned x = threadIdx.x, y = threadIdx.y;
    for (unsigned i = 0; i < TILE; i += ROWS)
        tile[y + i][x] = in[(top + y + i) * n + left + x];
    __syncthreads();
    for (unsigned i = 0; i < TILE; i += ROWS)
        out[(left + y + i) * n + top + x] = tile[x][y + i];
}

static plan plan_for(unsigned n)
{
    const array_plan matrix = {(size_t)n * n, false};
    return {{matrix, matrix}, matrix.words / (TILE * TILE)};
}

static void on_gpu(unsigned n, float *const *arrays)
{
    transpose_tiles<<<dim3(n / TILE, n / TILE), dim3(TILE, ROWS)>>>(arrays[0], arrays[1], n);
}

static void on_cpu(unsigned n, float *const *arrays)
{
    float *out = arrays[0];
    const float *in = arrays[1];
    in_parallel(n, [=](size_t begin, size_t end) {
        for (size_t left = 0; left < n; left += TILE)
            for (size_t row = begin; row < end; row++)
                for (size_t column = left; column < left + TILE; column++)
                    out[row * n + column] = in[column * n + row];
    });
}

const workload transpose = {"transpose", "rows and columns", 8192, 512, plan_for, on_gpu, on_cpu};
