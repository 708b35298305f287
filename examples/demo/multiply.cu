/* An ordinary cuBLAS program that knows nothing of Cushion. It multiplies two matrices of small
 * whole numbers, whose product is exact, and counts the elements that differ from the CPU's.
 *
 *   nvcc -cudart shared multiply.cu -lcublas -o multiply
 *   multiply [TIMES]
 */
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((int)(call) == 0 ? (void)0 : (fputs(#call " failed\n", stderr), exit(2)))

enum {
    N = 512
};

static float a[N * N], b[N * N], c[N * N];

static float *upload(const float *matrix)
{
    float *copy;
    CHECK(cudaMalloc(&copy, sizeof a));
    CHECK(cudaMemcpy(copy, matrix, sizeof a, cudaMemcpyHostToDevice));
    return copy;
}

static int count_wrong(void)
{
    int wrong = 0;
    for (int column = 0; column < N; column++) {
        float right[N] = {0};
        for (int k = 0; k < N; k++)
            for (int row = 0; row < N; row++)
                right[row] += a[k * N + row] * b[column * N + k];
        for (int row = 0; row < N; row++)
            wrong += c[column * N + row] != right[row];
    }
    return wrong;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < N * N; i++) {
        a[i] = (float)(i % 7 + 1);
        b[i] = (float)(i % 11 + 1);
    }
    const float *left = upload(a), *right = upload(b), one = 1, zero = 0;
    float *product = upload(c);
    cublasHandle_t handle;
    CHECK(cublasCreate(&handle));
    for (long times = argc > 1 ? strtol(argv[1], NULL, 10) : 1; times > 0; times--) {
        CHECK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, left, CUDA_R_32F, N,
                           right, CUDA_R_32F, N, &zero, product, CUDA_R_32F, N, CUBLAS_COMPUTE_32F,
                           CUBLAS_GEMM_DEFAULT));
        CHECK(cudaMemcpy(c, product, sizeof c, cudaMemcpyDeviceToHost));
    }
    const int wrong = count_wrong();
    printf("%d of %d elements are wrong\n", wrong, N * N);
    return wrong > 0;
}
