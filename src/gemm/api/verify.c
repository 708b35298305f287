/* include/cushion/verify.h */
#include "cushion/verify.h"

#include "base/macros.h"
#include "gemm/checksums.h"
#include "gemm/operands.h"
#include "gemm/tolerance.h"

static _Thread_local struct error last_error;

static enum cushion_status fail(enum cushion_status status, const char *why)
{
    error_set(&last_error, "%s", why);
    return status;
}

EXPORTED const char *cushion_verify_error(void)
{
    return last_error.message;
}

static enum cushion_status describe(const struct cushion_gemm *gemm, struct check_job *job)
{
    if (!gemm || gemm->size != sizeof *gemm)
        return fail(CUSHION_INVALID, "`size` must be sizeof(struct cushion_gemm)");
#define SAME(member) .member = gemm->member
    const struct gemm_call call = {SAME(a_operation),
                                   SAME(b_operation),
                                   SAME(m),
                                   SAME(n),
                                   SAME(k),
                                   SAME(alpha),
                                   SAME(a),
                                   SAME(b),
                                   SAME(beta),
                                   SAME(c),
                                   SAME(a_type),
                                   SAME(b_type),
                                   SAME(c_type),
                                   SAME(lda),
                                   SAME(ldb),
                                   SAME(ldc),
                                   SAME(compute),
                                   SAME(a_stride),
                                   SAME(b_stride),
                                   SAME(c_stride),
                                   .batch = gemm->batch ? gemm->batch : 1,
                                   .listed = gemm->is_listed};
    const struct gemm_settings settings = {SAME(compute), SAME(math_mode),
                                           .algorithm = CUBLAS_GEMM_DEFAULT,
                                           .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    enum unchecked reason;
    *job = (struct check_job){0};
    if (!gemm_call_describe_arguments(&call, gemm->pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
                                      &job->product))
        return fail(CUSHION_INVALID, "a size, leading dimension, operation or scalar is invalid");
    if (!product_can_be_checked(&job->product, &reason))
        return fail(CUSHION_UNSUPPORTED, reason == UNCHECKED_EMPTY ? "nothing is multiplied"
                                         : reason == UNCHECKED_OVERLAPPING
                                             ? "the output overlaps an input, or itself"
                                             : "a type is unknown, or a matrix misaligned");
    if (!tolerance_of(&job->product, &settings, &job->tolerance))
        return fail(CUSHION_UNSUPPORTED, "checksums do not cover these types in this math mode");
    return CUSHION_OK;
}

EXPORTED enum cushion_status cushion_verify_workspace(const struct cushion_gemm *gemm, size_t *size)
{
    struct check_job job;
    const enum cushion_status status =
        size ? describe(gemm, &job) : fail(CUSHION_INVALID, "`size` is NULL");
    if (status == CUSHION_OK)
        *size = checksums_lay_out(&job, 0);
    return status;
}

static bool open_queue(struct queue *queue, cudaStream_t stream)
{
    CUcontext context;
    CUdevice device;
    struct driver_visit visit;
    int sm_count = 0;
    if (!driver_load(&last_error) || !DRIVER_CALL(&last_error, cuStreamGetCtx, stream, &context) ||
        !driver_enter(&visit, context, &last_error))
        return false;
    const bool is_open = kernels_load(&last_error) &&
                         DRIVER_CALL(&last_error, cuCtxGetDevice, &device) &&
                         DRIVER_CALL(&last_error, cuDeviceGetAttribute, &sm_count,
                                     CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    driver_leave(&visit);
    *queue = (struct queue){.stream = stream, .sm_count = (unsigned)sm_count};
    return is_open;
}

static enum cushion_status enqueue(__typeof__(checksums_begin) *step,
                                   const struct cushion_gemm *gemm, void *workspace, size_t size,
                                   struct cushion_verdict *verdict, cudaStream_t stream)
{
    struct check_job job;
    struct queue queue;
    const enum cushion_status status = describe(gemm, &job);
    if (status != CUSHION_OK)
        return status;
    if (!workspace || (uintptr_t)workspace % 256 ||
        checksums_lay_out(&job, (CUdeviceptr)workspace) > size)
        return fail(CUSHION_INVALID, "the workspace is too small, or not aligned to 256 bytes");
    if (!open_queue(&queue, stream))
        return CUSHION_CUDA_FAILED;
    _Static_assert(sizeof *verdict == sizeof *job.verdict, "they have one layout");
    job.verdict = (struct verdict_for_caller *)verdict;
    step(&job, &queue, NULL);
    return driver_check(queue.result, "cuLaunchKernel", &last_error) ? CUSHION_OK
                                                                     : CUSHION_CUDA_FAILED;
}

EXPORTED enum cushion_status cushion_verify_begin(const struct cushion_gemm *gemm, void *workspace,
                                                  size_t size, cudaStream_t stream)
{
    return enqueue(checksums_begin, gemm, workspace, size, NULL, stream);
}

EXPORTED enum cushion_status cushion_verify_end(const struct cushion_gemm *gemm, void *workspace,
                                                size_t size, struct cushion_verdict *verdict,
                                                cudaStream_t stream)
{
    return verdict ? enqueue(checksums_end, gemm, workspace, size, verdict, stream)
                   : fail(CUSHION_INVALID, "`verdict` is NULL");
}
