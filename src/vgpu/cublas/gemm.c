/* cuBLAS's GEMM calls: each type, as one product, a strided batch or a listed one, with 32-bit or
 * 64-bit sizes. */
#include "base/macros.h"
#include "vgpu/cublas/handle.h"

static cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t transpose_a,
                           cublasOperation_t transpose_b, struct product product)
{
    REQUIRE_HANDLE(handle);
    TRY(matrix_apply(&product.a, transpose_a));
    TRY(matrix_apply(&product.b, transpose_b));
    product.d = product.c;
    product.scalars_on_device = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    return product_launch(&product, handle->stream);
}

/* Every call begins with these parameters, and names the rest alike. */
#define SHAPE(Int, Scale)                                                                          \
    cublasHandle_t handle, cublasOperation_t transpose_a, cublasOperation_t transpose_b, Int m,    \
        Int n, Int k, const Scale *alpha

#define MATRIX(x, kind, step) .x = {.data = (x), .type = (kind), .leading = ld##x, .stride = (step)}
#define UNIFORM(kind, step_a, step_b, step_c)                                                      \
    MATRIX(a, kind, step_a), MATRIX(b, kind, step_b), MATRIX(c, kind, step_c), .scale_type = (kind)
#define MIXED(scale, step_a, step_b, step_c)                                                       \
    MATRIX(a, type_a, step_a), MATRIX(b, type_b, step_b), MATRIX(c, type_c, step_c),               \
        .scale_type = (scale)
#define BODY(...)                                                                                  \
    {                                                                                              \
        return gemm(handle, transpose_a, transpose_b,                                              \
                    (struct product){.m = m,                                                       \
                                     .n = n,                                                       \
                                     .k = k,                                                       \
                                     .alpha.pointer = alpha,                                       \
                                     .beta.pointer = beta,                                         \
                                     __VA_ARGS__});                                                \
    }

// clang-format off
#define TYPED(single, family, suffix, Int, T, kind)                                                \
    EXPORTED cublasStatus_t single##suffix(SHAPE(Int, T), const T *a, Int lda, const T *b, Int ldb,\
                                  const T *beta, T *c, Int ldc)                                    \
    BODY(UNIFORM(kind, 0, 0, 0), .batches = 1)                                                     \
    EXPORTED cublasStatus_t family##Batched##suffix(SHAPE(Int, T), const T *const a[], Int lda,    \
                                           const T *const b[], Int ldb, const T *beta,             \
                                           T *const c[], Int ldc, Int count)                       \
    BODY(UNIFORM(kind, 0, 0, 0), .batches = count, .listed = true)                                 \
    EXPORTED cublasStatus_t family##StridedBatched##suffix(SHAPE(Int, T), const T *a, Int lda,     \
                                                  long long step_a, const T *b, Int ldb,           \
                                                  long long step_b, const T *beta, T *c, Int ldc,  \
                                                  long long step_c, Int count)                     \
    BODY(UNIFORM(kind, step_a, step_b, step_c), .batches = count)

/* The types of the matrices are arguments; those of the scalars are fixed... */
#define FIXED_SCALE(name, Int, T, kind)                                                            \
    cublasStatus_t name(SHAPE(Int, T), const void *a, cudaDataType type_a, Int lda, const void *b, \
                        cudaDataType type_b, Int ldb, const T *beta, void *c, cudaDataType type_c, \
                        Int ldc)                                                                   \
    BODY(MIXED(kind, 0, 0, 0), .batches = 1)

/* ...or follow from the compute type. */
#define CHOICES cublasComputeType_t compute, __attribute__((unused)) cublasGemmAlgo_t algorithm
#define EXTENDED(suffix, Int)                                                                      \
    cublasStatus_t cublasGemmEx##suffix(                                                           \
        SHAPE(Int, void), const void *a, cudaDataType type_a, Int lda, const void *b,              \
        cudaDataType type_b, Int ldb, const void *beta, void *c, cudaDataType type_c, Int ldc,     \
        CHOICES)                                                                                   \
    BODY(MIXED(scale_type_of(compute, type_c), 0, 0, 0), .batches = 1)                             \
    cublasStatus_t cublasGemmBatchedEx##suffix(                                                    \
        SHAPE(Int, void), const void *const a[], cudaDataType type_a, Int lda,                     \
        const void *const b[], cudaDataType type_b, Int ldb, const void *beta, void *const c[],    \
        cudaDataType type_c, Int ldc, Int count, CHOICES)                                          \
    BODY(MIXED(scale_type_of(compute, type_c), 0, 0, 0), .batches = count, .listed = true)         \
    cublasStatus_t cublasGemmStridedBatchedEx##suffix(                                             \
        SHAPE(Int, void), const void *a, cudaDataType type_a, Int lda, long long step_a,           \
        const void *b, cudaDataType type_b, Int ldb, long long step_b, const void *beta, void *c,  \
        cudaDataType type_c, Int ldc, long long step_c, Int count, CHOICES)                        \
    BODY(MIXED(scale_type_of(compute, type_c), step_a, step_b, step_c), .batches = count)

#define ALL_CALLS(suffix, Int)                                                                     \
    TYPED(cublasSgemm_v2, cublasSgemm, suffix, Int, float, CUDA_R_32F)                             \
    TYPED(cublasDgemm_v2, cublasDgemm, suffix, Int, double, CUDA_R_64F)                            \
    TYPED(cublasCgemm_v2, cublasCgemm, suffix, Int, cuComplex, CUDA_C_32F)                         \
    TYPED(cublasZgemm_v2, cublasZgemm, suffix, Int, cuDoubleComplex, CUDA_C_64F)                   \
    TYPED(cublasHgemm, cublasHgemm, suffix, Int, void, CUDA_R_16F)                                 \
    FIXED_SCALE(cublasSgemmEx##suffix, Int, float, CUDA_R_32F)                                     \
    FIXED_SCALE(cublasCgemmEx##suffix, Int, cuComplex, CUDA_C_32F)                                 \
    EXTENDED(suffix, Int)

/* The header declares the half-precision calls only to C++. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

ALL_CALLS(, int)
ALL_CALLS(_64, int64_t)
