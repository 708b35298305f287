#include "fence/blas.h"

#include "fence/work.h"

/* The SM count target that `stream` calls for, or 0 to keep the present one, where 0 means all. */
static int lowered(int target, cudaStream_t stream)
{
    const int available = (int)work_sm_count(stream);
    return target == 0 || target > available ? available : 0;
}

void blas_fit_handle(int major, cublasHandle_t handle)
{
    cudaStream_t stream;
    int target;
    if (LIBRARY_CALL(major, cublasGetStream_v2, handle, &stream) != CUBLAS_STATUS_SUCCESS ||
        LIBRARY_CALL(major, cublasGetSmCountTarget, handle, &target) != CUBLAS_STATUS_SUCCESS)
        return;
    target = lowered(target, stream);
    if (target > 0)
        LIBRARY_CALL(major, cublasSetSmCountTarget, handle, target);
}

void blas_fit_product(int major, cublasLtMatmulDesc_t product, cudaStream_t stream)
{
    const cublasLtMatmulDescAttributes_t attribute = CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET;
    int32_t target;
    size_t written;
    if (!product || LIBRARY_CALL(major, cublasLtMatmulDescGetAttribute, product, attribute, &target,
                                 sizeof target, &written) != CUBLAS_STATUS_SUCCESS)
        return;
    target = lowered(target, stream);
    if (target > 0)
        LIBRARY_CALL(major, cublasLtMatmulDescSetAttribute, product, attribute, &target,
                     sizeof target);
}
