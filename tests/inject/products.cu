/* Multiplies matrices of ones through several cuBLAS calls. Prints for each how many elements came
 * out wrong, and fails if the padding around them changed. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((int)(call) == 0 ? (void)0 : (printf("%s failed", #call), exit(2)))

enum {
    M = 1000,
    N = 900,
    K = 4,
    LD = 1008,
    BATCH = 2,
    STRIDE = LD * N + 16,
    ALL = BATCH * STRIDE
};

static float *ones;
static float *out;
static float host[ALL];

/* In units of floats, so a complex result is two rows. */
static void judge(int matrices, bool is_complex)
{
    CHECK(cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost));
    CHECK(cudaMemset(out, 0, sizeof host));
    int wrong = 0;
    for (int i = 0; i < ALL; i++) {
        const bool inside = i / STRIDE < matrices && i % STRIDE < LD * N && i % STRIDE % LD < M;
        const float expected = (float)(!is_complex ? K : i % 2 * 2 * K);
        CHECK(!inside && host[i] != 0);
        wrong += inside && host[i] != expected;
    }
    printf("%d ", wrong);
}

static void through_lt(const float *one, const float *zero)
{
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[3];
    const int shapes[3][3] = {{N, K, K}, {K, M, M}, {N, M, LD}};
    const cublasLtOrder_t by_rows = CUBLASLT_ORDER_ROW;
    CHECK(cublasLtCreate(&handle));
    CHECK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    for (int i = 0; i < 3; i++) {
        CHECK(cublasLtMatrixLayoutCreate(&layouts[i], CUDA_R_32F, shapes[i][0], shapes[i][1],
                                         shapes[i][2]));
        CHECK(cublasLtMatrixLayoutSetAttribute(layouts[i], CUBLASLT_MATRIX_LAYOUT_ORDER, &by_rows,
                                               sizeof by_rows));
    }
    CHECK(cublasLtMatmul(handle, product, one, ones, layouts[0], ones, layouts[1], zero, out,
                         layouts[2], out, layouts[2], NULL, NULL, 0, NULL));
}

int main(void)
{
    const float one[] = {1, 0};
    const float zero[] = {0, 0};
    const cublasOperation_t as_is = CUBLAS_OP_N;
    cublasHandle_t handle;
    float **pointers;
    for (float &value : host)
        value = 1;
    CHECK(cudaMalloc(&ones, sizeof host));
    CHECK(cudaMalloc(&out, sizeof host));
    CHECK(cudaMemcpy(ones, host, sizeof host, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(out, 0, sizeof host));
    float *listed[] = {ones, ones, out, out + STRIDE};
    CHECK(cudaMalloc(&pointers, sizeof listed));
    CHECK(cudaMemcpy(pointers, listed, sizeof listed, cudaMemcpyHostToDevice));
    CHECK(cublasCreate(&handle));

    CHECK(cublasSgemm(handle, as_is, as_is, M, N, K, one, ones, M, ones, K, zero, out, LD));
    judge(1, false);
    CHECK(cublasCgemm_64(handle, as_is, as_is, M / 2, N, K, (const cuComplex *)one,
                         (cuComplex *)ones, M, (cuComplex *)ones, K, (const cuComplex *)zero,
                         (cuComplex *)out, LD / 2));
    judge(1, true);
    CHECK(cublasGemmStridedBatchedEx(handle, as_is, as_is, M, N, K, one, ones, CUDA_R_32F, M, 0,
                                     ones, CUDA_R_32F, K, 0, zero, out, CUDA_R_32F, LD, STRIDE,
                                     BATCH, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    judge(BATCH, false);
    CHECK(cublasSgemmBatched(handle, as_is, as_is, M, N, K, one, pointers, M, pointers, K, zero,
                             pointers + 2, LD, BATCH));
    judge(BATCH, false);
    through_lt(one, zero);
    judge(1, false);

    int target;
    CHECK(cublasGetSmCountTarget(handle, &target));
    fprintf(stderr, "SM count target %d\n", target);
    return 0;
}
