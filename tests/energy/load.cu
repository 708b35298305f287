/* energy_load N TIMES [SECONDS]: multiplies square fp32 matrices, in rounds of TIMES products,
 * until SECONDS have passed. It prints how many products it made. */
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const int n = (int)strtol(argv[1], nullptr, 10);
    const long times = strtol(argv[2], nullptr, 10);
    const std::chrono::duration<double> wanted(argc > 3 ? strtod(argv[3], nullptr) : 0);
    const size_t count = (size_t)n * n;
    std::vector<float> values(count);
    std::minstd_rand random(n);
    for (float &value : values)
        value = std::uniform_real_distribution<float>(-1, 1)(random);

    float *a, *c;
    cublasHandle_t blas;
    if (cudaMalloc(&a, count * sizeof *a) || cudaMalloc(&c, count * sizeof *c) ||
        cudaMemcpy(a, values.data(), count * sizeof *a, cudaMemcpyHostToDevice) ||
        cublasCreate(&blas))
        return 1;
    const float one = 1, zero = 0;
    const auto start = std::chrono::steady_clock::now();
    long made = 0;
    do {
        for (long i = 0; i < times; i++, made++)
            if (cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, a, n, &zero, c, n))
                return 1;
        if (cudaDeviceSynchronize())
            return 1;
    } while (std::chrono::steady_clock::now() - start < wanted);
    printf("%ld\n", made);
    return 0;
}
