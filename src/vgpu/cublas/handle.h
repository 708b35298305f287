/* What a cuBLAS handle remembers. */
#pragma once

#include "vgpu/cublas/product.h"

/* Only the first two change anything: every mode allows the full precision that products get. */
struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    cublasAtomicsMode_t atomics_mode;
    int sm_count_target;
};

#define REQUIRE_HANDLE(handle) TRY((handle) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED)
