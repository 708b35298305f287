/* A call of cuBLAS or cuBLASLt that multiplies matrices: its arguments, what they mean, and making
 * it again. */
#pragma once

#include "driver/libraries.h"
#include "product/product.h"

/* The members have the names of the parameters in driver/libraries.def. */
struct gemm_call {
    enum library_call entry;
    int major; /* the library's version */
    const char *name;
    void *handle;
    const void *alpha, *a, *b, *beta, *c;

    /* cuBLAS */
    cublasOperation_t a_operation, b_operation;
    int64_t m, n, k, lda, ldb, ldc, a_stride, b_stride, c_stride, batch;
    cudaDataType a_type, b_type, c_type;
    cublasComputeType_t compute;
    cublasGemmAlgo_t algorithm;
    bool listed;

    /* cuBLASLt */
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a_layout, b_layout, c_layout, d_layout;
    void *d;
    const cublasLtMatmulAlgo_t *plan;
    void *workspace;
    size_t workspace_size;
    cudaStream_t stream;
};

/* What decides a product's bits, beside its operands. */
struct gemm_settings {
    cublasOperation_t a_operation, b_operation;
    cublasComputeType_t compute;
    cublasGemmAlgo_t algorithm;
    cublasMath_t math_mode;
    uint32_t epilogue;
    int32_t sm_target;
    int8_t fast_accumulation;
    bool allows_atomics;
    bool is_opaque;        /* it has inputs that a `struct product` lacks, such as FP8's scales */
    bool has_side_outputs; /* an auxiliary matrix, a maximum, a bias gradient */
};

/* A call with all that its entry point implies about the types. */
struct gemm_call gemm_call_of(enum library_call entry, int major, const char *name,
                              cudaDataType type, bool listed);

/* The same by its name, without the version. False if there is none. */
bool gemm_call_named(const char *name, struct gemm_call *call);

static inline bool gemm_call_is_lt(const struct gemm_call *call)
{
    return call->entry == CALL_cublasLtMatmul;
}

/* Never NULL, unless the handle is invalid. */
CUstream gemm_call_stream(const struct gemm_call *call);

/* False for invalid arguments, and for layouts that a `struct matrix` cannot describe. A type that
 * is unknown has the size 0. */
bool gemm_call_describe(const struct gemm_call *call, struct product *product,
                        struct gemm_settings *settings);

/* The part of that which needs no handle, for a call of cuBLAS. */
bool gemm_call_describe_arguments(const struct gemm_call *call, bool scalars_on_device,
                                  struct product *product);

/* Makes the call, through the user's own wrapper of it if there is one. */
cublasStatus_t gemm_call_issue(const struct gemm_call *call);
