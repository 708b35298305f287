/* C = A B, for square matrices in row-major order. */
#include "workload.cuh"

enum {
    TILE = 64,  /* a block makes TILE x TILE elements of C */
    PATCH = 4,  /* and a thread PATCH x PATCH of those */
    DEPTH = 16, /* columns of A that are in shared memory at a time */
    SIDE = TILE / PATCH,
};

__global__ void multiply(float *c, const float *a, const float *b, unsigned n)
{
    __shared__ __align__(16) float a_tile[DEPTH][TILE + PATCH]; /* transposed */
    __shared__ __align__(16) float b_tile[DEPTH][TILE];
    static_assert(DEPTH == SIDE, "the threads load each tile in PATCH steps");
    const unsigned x = threadIdx.x, y = threadIdx.y;
    const unsigned top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    float sums[PATCH][PATCH] = {};
    for (unsigned start = 0; start < n; start += DEPTH) {
        for (unsigned i = 0; i < TILE; i += SIDE) {
            a_tile[x][y + i] = a[(top + y + i) * n + start + x];
            b_tile[y][x + i] = b[(start + y) * n + left + x + i];
        }
        __syncthreads();
#pragma unroll
        for (unsigned k = 0; k < DEPTH; k++)
            for (unsigned i = 0; i < PATCH; i++)
                for (unsigned j = 0; j < PATCH; j++)
                    sums[i][j] += a_tile[k][y * PATCH + i] * b_tile[k][x * PATCH + j];
        __syncthreads();
    }
    for (unsigned i = 0; i < PATCH; i++)
        for (unsigned j = 0; j < PATCH; j++)
            c[(top + y * PATCH + i) * n + left + x * PATCH + j] = sums[i][j];
}

static plan plan_for(unsigned n)
{
    const array_plan matrix = {(size_t)n * n, false};
    return {{matrix, matrix, matrix}, matrix.words / (TILE * TILE)};
}

static void on_gpu(unsigned n, float *const *arrays)
{
    multiply<<<dim3(n / TILE, n / TILE), dim3(SIDE, SIDE)>>>(arrays[0], arrays[1], arrays[2], n);
}

/* Adds a band of B's rows to one row of C. */
static void add_band(float *__restrict__ c_row, const float *a_band, const float *b_band, size_t n)
{
    for (size_t k = 0; k < DEPTH; k++)
        for (size_t column = 0; column < n; column++)
            c_row[column] += a_band[k] * b_band[k * n + column];
}

static void on_cpu(unsigned n, float *const *arrays)
{
    float *c = arrays[0];
    const float *a = arrays[1], *b = arrays[2];
    in_parallel(n, [=](size_t begin, size_t end) {
        std::fill(c + begin * n, c + end * n, 0.0F);
        for (size_t start = 0; start < n; start += DEPTH)
            for (size_t row = begin; row < end; row++)
                add_band(c + row * n, a + row * n + start, b + start * n, n);
    });
}

const workload matmul = {"matmul", "rows and columns", 2048, 384, plan_for, on_gpu, on_cpu};
