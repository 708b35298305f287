/* Uses both public headers. Its own kernel computes a product, with one element wrong. */
#include <cushion/checkpoint.h>
#include <cushion/verify.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((int)(call) == 0 ? (void)0 : (puts(#call " failed"), exit(1)))

enum {
    N = 32
};

__global__ void fill(float *matrix, float value, int spoiled)
{
    const int at = (int)(blockIdx.x * N + threadIdx.x);
    cushion_checkpoint();
    matrix[at] = at == spoiled ? -1000 : value;
}

int main(void)
{
    const float one = 1, zero = 0;
    float *ones, *product;
    CHECK(cudaMalloc(&ones, sizeof(float[N * N])));
    CHECK(cudaMalloc(&product, sizeof(float[N * N])));
    fill<<<N, N>>>(ones, 1, -1);

    cushion_gemm gemm = {sizeof gemm};
    gemm.m = gemm.n = gemm.k = gemm.lda = gemm.ldb = gemm.ldc = N;
    gemm.a_type = gemm.b_type = gemm.c_type = CUDA_R_32F;
    gemm.compute = CUBLAS_COMPUTE_32F;
    gemm.alpha = &one;
    gemm.beta = &zero;
    gemm.a = gemm.b = ones;
    gemm.c = product;

    size_t size;
    void *workspace;
    cushion_verdict *verdict;
    CHECK(cushion_verify_workspace(&gemm, &size));
    CHECK(cudaMalloc(&workspace, size));
    CHECK(cudaMallocHost(&verdict, sizeof *verdict));
    CHECK(cushion_verify_begin(&gemm, workspace, size, NULL));
    fill<<<N, N>>>(product, N, 5);
    CHECK(cushion_verify_end(&gemm, workspace, size, verdict, NULL));

    float element;
    CHECK(cudaMemcpy(&element, product + 5, sizeof element, cudaMemcpyDeviceToHost));
    printf("%d repaired, to %g\n", (int)verdict->errors, element);
    return 0;
}
