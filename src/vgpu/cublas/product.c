/* Checking a product, and launching it through the driver like any other kernel. */
#include <limits.h>
#include <pthread.h>
#include <sys/param.h>

#include "vgpu/cublas/element.h"
#include "vgpu/cublas/tile.h"
#include "vgpu/shim/unsupported.h"

enum {
    THREADS_PER_TILE = 256
};

static CUkernel kernel;

int unsupported(const char *what)
{
    log_unsupported(what);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

const char *status_text(cublasStatus_t status, bool in_words)
{
    switch (status) {
#define ERROR(name, words)                                                                         \
    case name:                                                                                     \
        return in_words ? (words) : #name;
#include "errors.def"
    }
    return "<unknown>";
}

static void make_kernel(void)
{
    if (tile_load_blas())
        cushionVirtualHostKernel(&kernel, &tile_kernel);
}

cublasStatus_t start_runtime(void)
{
    return cudaFree(NULL) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cudaDataType scale_type_of(cublasComputeType_t compute, cudaDataType output)
{
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUDA_R_32I;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
        return is_complex(output) ? CUDA_C_64F : CUDA_R_64F;
    default:
        return is_complex(output) ? CUDA_C_32F : CUDA_R_32F;
    }
}

cublasStatus_t matrix_apply(struct matrix *matrix, cublasOperation_t operation)
{
    REQUIRE(operation <= CUBLAS_OP_C);
    matrix->transposed ^= operation != CUBLAS_OP_N;
    matrix->conjugated = operation == CUBLAS_OP_C;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_types(const struct product *product)
{
    static const struct {
        cudaDataType scale, input, output;
    } supported[] = {
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},  {CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
        {CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},  {CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
        {CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F}, {CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},
        {CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},   {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},  {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},
        {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
    };
    bool alike = product->a.type == product->b.type && product->c.type == product->d.type &&
                 (!product->bias.data || element_size(product->bias.type));
    for (size_t i = 0; alike && i < COUNT_OF(supported); i++)
        if (supported[i].scale == product->scale_type && supported[i].input == product->a.type &&
            supported[i].output == product->d.type)
            return CUBLAS_STATUS_SUCCESS;
    return unsupported("matrix products with this combination of types");
}

static cublasStatus_t check_shape(const struct matrix *matrix, int64_t rows, int64_t columns)
{
    REQUIRE(rows >= 0 && columns >= 0);
    REQUIRE(matrix->leading >= MAX(1, matrix->transposed ? columns : rows));
    if (matrix->leading > INT_MAX || rows > INT_MAX || columns > INT_MAX)
        return unsupported("matrices with a dimension of 2^31 or more");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t product_launch(struct product *product, cudaStream_t stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TRY(check_shape(&product->a, product->m, product->k));
    TRY(check_shape(&product->b, product->k, product->n));
    TRY(check_shape(&product->c, product->m, product->n));
    TRY(check_shape(&product->d, product->m, product->n));
    TRY(check_types(product));
    REQUIRE(product->batches >= 0);
    int blocks;
    if (__builtin_mul_overflow(howmany(product->m, TILE) * howmany(product->n, TILE),
                               product->batches, &blocks))
        return unsupported("products with 2^31 tiles or more");
    if (blocks == 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(product->alpha.pointer && product->beta.pointer);
    if (!product->scalars_on_device) {
        product->alpha.value = element_read(product->alpha.pointer, product->scale_type);
        product->beta.value = element_read(product->beta.pointer, product->scale_type);
    }
    if (start_runtime() != CUBLAS_STATUS_SUCCESS)
        return CUBLAS_STATUS_EXECUTION_FAILED;
    pthread_once(&once, make_kernel);
    if (!kernel)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    CUresult status = cuLaunchKernel((CUfunction)kernel, (unsigned)blocks, 1, 1, THREADS_PER_TILE,
                                     1, 1, 0, stream, (void *[]){product}, NULL);
    return status == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
