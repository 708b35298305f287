/* Verifies one matrix product by checksums, and repairs it. Link with -lcushion-verify.
 *
 *     cushion_verify_begin(&gemm, workspace, size, stream);
 *     cublasGemmEx(...);    // or any other kernel that computes `gemm` in `stream`
 *     cushion_verify_end(&gemm, workspace, size, verdict, stream);
 *
 * Both calls only add work to the stream, and may be captured in a graph. They use the current
 * context, and are safe with threads. */
#pragma once

#include <cublas_v2.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* C = alpha op(A) op(B) + beta C, with the meanings that cublasGemmStridedBatchedEx gives them. */
struct cushion_gemm {
    size_t size; /* sizeof(struct cushion_gemm) */
    cublasOperation_t a_operation, b_operation;
    int64_t m, n, k;
    const void *alpha, *a, *b, *beta;
    void *c;
    cudaDataType a_type, b_type, c_type;
    int64_t lda, ldb, ldc;
    cublasComputeType_t compute;
    cublasMath_t math_mode;           /* the handle's */
    cublasPointerMode_t pointer_mode; /* likewise */
    int64_t batch;                    /* 0 counts as 1 */
    int64_t a_stride, b_stride, c_stride;
    int is_listed; /* `a`, `b` and `c` are arrays of pointers, as for cublasGemmBatchedEx */
};

struct cushion_verdict {
    uint64_t errors;     /* elements that were wrong, and have been computed again */
    uint64_t unrepaired; /* columns that are still wrong; if there is one, do not use the result */
    uint64_t unchecked;  /* 1 if some inputs are NaN or infinite, which hides errors */
};

enum cushion_status {
    CUSHION_OK,
    CUSHION_INVALID,     /* the arguments are wrong, or the workspace is too small */
    CUSHION_UNSUPPORTED, /* checksums do not cover this product */
    CUSHION_CUDA_FAILED,
};

/* Why this thread's last call failed. */
const char *cushion_verify_error(void);

/* The device memory that the two calls need. Unless beta is a zero on the host, that includes a
 * copy of C. */
enum cushion_status cushion_verify_workspace(const struct cushion_gemm *gemm, size_t *size);

/* Before the product. `workspace` is aligned to 256 bytes, and in use until the end has run. */
enum cushion_status cushion_verify_begin(const struct cushion_gemm *gemm, void *workspace,
                                         size_t size, cudaStream_t stream);

/* After the product, with the same arguments. A kernel writes `verdict`, so it must lie in device
 * memory or in pinned host memory. */
enum cushion_status cushion_verify_end(const struct cushion_gemm *gemm, void *workspace,
                                       size_t size, struct cushion_verdict *verdict,
                                       cudaStream_t stream);

#ifdef __cplusplus
}
#endif
