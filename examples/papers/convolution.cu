/* Smooths a square image with a 7 x 7 Gaussian: along the rows, then down the columns. Pixels
 * outside the image count as 0. */
#include "workload.cuh"

enum {
    RADIUS = 3,
    TILE = 32,
    ROWS = 8, /* of threads in a block */
};

/* Binomial weights, the usual discrete Gaussian. */
#pragma nv_exec_check_disable
template <typename Pixel> static __host__ __device__ float weighted_mean(const Pixel &at)
{
    return (at(-3) + at(3) + 6 * (at(-2) + at(2)) + 15 * (at(-1) + at(1)) + 20 * at(0)) / 64;
}

static __host__ __device__ float pixel(const float *image, int n, int x, int y)
{
    return x >= 0 && x < n && y >= 0 && y < n ? image[y * n + x] : 0;
}

/* One pass, in the direction (RIGHT, DOWN). */
template <int RIGHT, int DOWN> __global__ void smooth_tiles(float *out, const float *in, int n)
{
    constexpr int WIDTH = TILE + 2 * RADIUS * RIGHT, HEIGHT = TILE + 2 * RADIUS * DOWN;
    __shared__ float tile[HEIGHT][WIDTH];
    const int top = (int)blockIdx.y * TILE, left = (int)blockIdx.x * TILE;
    const int x = (int)threadIdx.x, y = (int)threadIdx.y;
#pragma unroll
    for (int first = 0; first < WIDTH * HEIGHT; first += TILE * ROWS) {
        const int i = first + y * TILE + x, row = i / WIDTH, column = i % WIDTH;
        if (row < HEIGHT)
            tile[row][column] =
                pixel(in, n, left + column - RADIUS * RIGHT, top + row - RADIUS * DOWN);
    }
    __syncthreads();
    for (int i = 0; i < TILE; i += ROWS)
        out[(top + y + i) * n + left + x] = weighted_mean([&](int step) {
            return tile[y + i + (RADIUS + step) * DOWN][x + (RADIUS + step) * RIGHT];
        });
}

static plan plan_for(unsigned n)
{
    const array_plan image = {(size_t)n * n, false};
    return {{image, image, image}, image.words / (TILE * TILE)};
}

static void on_gpu(unsigned n, float *const *arrays)
{
    const dim3 grid(n / TILE, n / TILE), block(TILE, ROWS);
    smooth_tiles<1, 0><<<grid, block>>>(arrays[2], arrays[1], (int)n);
    smooth_tiles<0, 1><<<grid, block>>>(arrays[0], arrays[2], (int)n);
}

template <int RIGHT, int DOWN> static void smooth_rows(float *out, const float *in, int n)
{
    in_parallel(n, [=](size_t begin, size_t end) {
        for (int y = (int)begin; y < (int)end; y++)
            for (int x = 0; x < n; x++)
                out[y * n + x] = weighted_mean(
                    [=](int step) { return pixel(in, n, x + step * RIGHT, y + step * DOWN); });
    });
}

static void on_cpu(unsigned n, float *const *arrays)
{
    smooth_rows<1, 0>(arrays[2], arrays[1], (int)n);
    smooth_rows<0, 1>(arrays[0], arrays[2], (int)n);
}

const workload convolution = {
    "convolution", "rows and columns", 6144, 384, plan_for, on_gpu, on_cpu,
};
