/* Each kernel with its data. `size` is 0 for the virtual GPU, or 1 to 3 for the sizes of the cudaCR
 * thesis. `is_right` holds one result of the first launch to the CPU's. */
#pragma once

#include "kernels.cuh"
#include "support.cuh"

struct sgemm_workload {
    int n;
    array<float> a, b, result;

    explicit sgemm_workload(int size)
        : n(size == 0   ? 128
            : size == 1 ? 8192
            : size == 2 ? 16384
                        : 19456),
          a((size_t)n * n, 1), b(a.count, 2), result(a.count, 3)
    {
    }

    void launch(int parts, decltype(sgemm) *kernel = sgemm)
    {
        kernel<<<dim3(n / TILE, n / TILE), 256>>>(a.values, b.values, result.values, n, parts);
    }

    bool is_right() const
    {
        const size_t row = n - 3, column = 70;
        float sum = 0;
        for (size_t k = 0; k < (size_t)n; k++)
            sum = fmaf(seeded(1, row * n + k), seeded(2, k * n + column), sum);
        return sum == result.at(row * n + column);
    }
};

struct stencil_workload {
    int nx, ny, nz;
    array<float> in, result;

    explicit stencil_workload(int size)
        : nx(size == 0   ? 64
             : size == 1 ? 512
                         : 1024),
          ny(size == 0  ? 32
             : size < 3 ? 512
                        : 1024),
          nz(size == 0 ? 14 : 400), in((size_t)nx * ny * nz, 1), result(in.count, 2)
    {
    }

    void launch(int parts, decltype(stencil) *kernel = stencil)
    {
        kernel<<<dim3(nx / 32, ny / 8), dim3(32, 8)>>>(in.values, result.values, nx, ny, nz, parts);
    }

    bool is_right() const
    {
        const size_t plane = (size_t)nx * ny, at = (nz - 2) * plane + 5 * nx + 1;
        const float around = seeded(1, at - plane) + seeded(1, at + plane) + seeded(1, at - 1) +
                             seeded(1, at + 1) + seeded(1, at - nx) + seeded(1, at + nx);
        return fmaf(around, 0.125f, 0.25f * seeded(1, at)) == result.at(at);
    }
};

struct kmeans_workload {
    int count, k;
    array<double> points, centres;
    array<int> result;

    explicit kmeans_workload(int size)
        : count(size == 0 ? 1000 : 1000000), k(size == 0   ? 9
                                               : size == 1 ? 100
                                               : size == 2 ? 400
                                                           : 800),
          points((size_t)count * FEATURES, 1), centres((size_t)k * FEATURES, 2),
          result(2 * (size_t)count, 3)
    {
    }

    void launch(int parts, decltype(kmeans) *kernel = kmeans)
    {
        kernel<<<(count + 63) / 64, 64>>>(points.values, centres.values, (int2 *)result.values,
                                          count, k, parts);
    }

    bool is_right() const
    {
        const size_t point = count - 1;
        double least = INFINITY;
        int best = 0;
        for (int centre = 0; centre < k; centre++) {
            double distance = 0;
            for (size_t f = 0; f < FEATURES; f++) {
                const double difference =
                    (double)seeded(1, f * count + point) - seeded(2, centre * FEATURES + f);
                distance = fma(difference, difference, distance);
            }
            best = distance < least ? centre : best;
            least = fmin(distance, least);
        }
        return best == result.at(2 * point);
    }
};

struct smooth_workload {
    int width, height;
    array<float> result;

    explicit smooth_workload(int size)
        : width(size == 0 ? 1024 : 1 << (18 + size)), height(size == 0 ? 12 : 48),
          result((size_t)width * height, 1)
    {
    }

    void launch(int parts, decltype(smooth) *kernel = smooth)
    {
        kernel<<<width / 256, 256>>>(result.values, width, height, parts);
    }

    bool is_right() const
    {
        float average = 0;
        for (size_t y = 1; y <= (size_t)height; y++)
            average = fmaf(average, 0.75f, 0.25f * seeded(1, y * width - 1));
        return average == result.at(result.count - 1);
    }
};
