#include "gemm/specimen.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "gemm/operands.h"

enum {
    PATIENCE_SECONDS = 600
};

#define BLAS_CALL(name, ...)                                                                       \
    blas_check(LIBRARY_CALL(rig->call.major, name, __VA_ARGS__), #name, error)

static bool blas_check(cublasStatus_t status, const char *name, struct error *error)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           error_set(error, "%s failed with status %d", name, (int)status);
}

static const void *pointer_to(const struct scalar *scalar)
{
    return scalar->on_device ? scalar->on_device : scalar->bytes;
}

static bool is_listed(const struct rig *rig)
{
    return rig->call.listed && !gemm_call_is_lt(&rig->call);
}

/* cuBLAS overwrites C, so there the output starts as a copy of it before each run. */
static size_t lay_out(struct rig *rig)
{
    struct carver carver = {.base = rig->memory};
    struct check_job *job = &rig->job;
    struct gemm_call *call = &rig->call;
    const struct product *product = &job->product;
    job->product = rig->specimen->product;
    job->product.d = carve_like(&carver, &product->d, product->batch);
    job->tally = carve(&carver, 1, sizeof *job->tally);
    if (product->c.data && !gemm_call_is_lt(call))
        job->live_c = product->d;
    call->workspace = call->workspace_size ? carve(&carver, 1, call->workspace_size) : NULL;
    call->a = is_listed(rig) ? carve(&carver, product->batch, sizeof(void *)) : product->a.data;
    call->b = is_listed(rig) ? carve(&carver, product->batch, sizeof(void *)) : product->b.data;
    call->d = is_listed(rig) ? carve(&carver, product->batch, sizeof(void *)) : product->d.data;
    call->c = gemm_call_is_lt(call) && product->c.data ? product->c.data : call->d;
    call->alpha = pointer_to(&product->alpha);
    call->beta = pointer_to(&product->beta);
    return carver.used;
}

static bool write_list(const void *list, const struct matrix *matrix, int64_t batch,
                       struct error *error)
{
    char **members = calloc((size_t)batch, sizeof *members);
    if (!members)
        return error_set(error, "out of memory");
    for (int64_t i = 0; i < batch; i++)
        members[i] = matrix_member(matrix, i);
    const bool written =
        driver_write((CUdeviceptr)list, (void *)members, (size_t)batch * sizeof *members, error);
    free((void *)members);
    return written;
}

#define FILL_OPERAND(x, matrix)                                                                    \
    (call->ld##x = (matrix).leading, call->x##_stride = (matrix).stride,                           \
     call->x##_type = (matrix).type)

static bool prepare_gemm(struct rig *rig, struct error *error)
{
    const struct product *product = &rig->job.product;
    const struct gemm_settings *settings = &rig->specimen->settings;
    struct gemm_call *call = &rig->call;
    call->a_operation = settings->a_operation;
    call->b_operation = settings->b_operation;
    call->compute = settings->compute;
    call->algorithm = settings->algorithm;
    call->m = product->d.rows;
    call->n = product->d.columns;
    call->k = product->a.columns;
    call->batch = product->batch;
    FILL_OPERAND(a, product->a);
    FILL_OPERAND(b, product->b);
    FILL_OPERAND(c, product->d);
    return (!is_listed(rig) || (write_list(call->a, &product->a, product->batch, error) &&
                                write_list(call->b, &product->b, product->batch, error) &&
                                write_list(call->c, &product->d, product->batch, error))) &&
           BLAS_CALL(cublasCreate_v2, (cublasHandle_t *)&call->handle) &&
           BLAS_CALL(cublasSetStream_v2, call->handle, call->stream) &&
           BLAS_CALL(cublasSetMathMode, call->handle, settings->math_mode) &&
           BLAS_CALL(cublasSetSmCountTarget, call->handle, settings->sm_target) &&
           BLAS_CALL(cublasSetPointerMode_v2, call->handle,
                     product->alpha.on_device ? CUBLAS_POINTER_MODE_DEVICE
                                              : CUBLAS_POINTER_MODE_HOST);
}

#define SET_LAYOUT(attribute, type, value)                                                         \
    BLAS_CALL(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_##attribute,       \
              &(type){(type)(value)}, sizeof(type))
#define SET_MATMUL(attribute, type, value)                                                         \
    BLAS_CALL(cublasLtMatmulDescSetAttribute, call->product, CUBLASLT_MATMUL_DESC_##attribute,     \
              &(type){(type)(value)}, sizeof(type))

static bool make_layout(struct rig *rig, cublasLtMatrixLayout_t *layout, const struct matrix *seen,
                        cublasOperation_t operation, struct error *error)
{
    const struct matrix stored = operation == CUBLAS_OP_N ? *seen : matrix_transposed(*seen);
    return BLAS_CALL(cublasLtMatrixLayoutCreate, layout, stored.type, (uint64_t)stored.rows,
                     (uint64_t)stored.columns, stored.leading) &&
           SET_LAYOUT(ORDER, int32_t, stored.by_rows ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL) &&
           SET_LAYOUT(BATCH_COUNT, int32_t, rig->job.product.batch) &&
           SET_LAYOUT(STRIDED_BATCH_OFFSET, int64_t, stored.stride);
}

/* What was not kept is left out. The product then still serves to find an SM. */
static bool prepare_matmul(struct rig *rig, struct error *error)
{
    const struct product *product = &rig->job.product;
    const struct gemm_settings *settings = &rig->specimen->settings;
    const struct matrix *bias = &product->bias;
    struct gemm_call *call = &rig->call;
    const bool lacks_bias = (settings->epilogue & CUBLASLT_EPILOGUE_BIAS) && !bias->data;
    call->plan = rig->specimen->has_plan ? &rig->specimen->plan : NULL;
    return BLAS_CALL(cublasLtCreate, (cublasLtHandle_t *)&call->handle) &&
           make_layout(rig, &call->a_layout, &product->a, settings->a_operation, error) &&
           make_layout(rig, &call->b_layout, &product->b, settings->b_operation, error) &&
           make_layout(rig, &call->c_layout, &product->c, CUBLAS_OP_N, error) &&
           make_layout(rig, &call->d_layout, &product->d, CUBLAS_OP_N, error) &&
           BLAS_CALL(cublasLtMatmulDescCreate, &call->product, settings->compute,
                     product->scale_type) &&
           SET_MATMUL(TRANSA, int32_t, settings->a_operation) &&
           SET_MATMUL(TRANSB, int32_t, settings->b_operation) &&
           SET_MATMUL(SM_COUNT_TARGET, int32_t, settings->sm_target) &&
           SET_MATMUL(POINTER_MODE, int32_t, product->alpha.on_device != NULL) &&
           (!settings->fast_accumulation || SET_MATMUL(FAST_ACCUM, int8_t, 1)) &&
           (settings->has_side_outputs || lacks_bias ||
            (SET_MATMUL(EPILOGUE, uint32_t, settings->epilogue) &&
             (!bias->data || (SET_MATMUL(BIAS_POINTER, uintptr_t, bias->data) &&
                              SET_MATMUL(BIAS_BATCH_STRIDE, int64_t, bias->stride) &&
                              SET_MATMUL(BIAS_DATA_TYPE, int32_t, bias->type)))));
}

bool rig_open(struct rig *rig, const struct specimen *specimen, submit_function *submit,
              unsigned sm_count, struct error *error)
{
    const struct gemm_call *original = &specimen->call;
    *rig = (struct rig){.specimen = specimen,
                        .submit = submit,
                        .call = {.entry = original->entry,
                                 .major = original->major,
                                 .name = original->name,
                                 .listed = original->listed,
                                 .workspace_size = original->workspace_size},
                        .queue.sm_count = sm_count};
    if (!kernels_load(error) || !DRIVER_CALL(error, cuMemAlloc_v2, &rig->memory, lay_out(rig)) ||
        !DRIVER_CALL(error, cuStreamCreate, &rig->queue.stream, CU_STREAM_NON_BLOCKING))
        return false;
    lay_out(rig);
    rig->call.stream = rig->queue.stream;
    replays_digest(&rig->job, &rig->queue, DIGEST_REPLAY); /* for the first copy of C */
    return gemm_call_is_lt(original) ? prepare_matmul(rig, error) : prepare_gemm(rig, error);
}

static bool wait_for(CUstream stream, struct error *error)
{
    const double deadline = clock_seconds() + PATIENCE_SECONDS;
    CUresult result;
    while ((result = cuda.cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY &&
           clock_seconds() < deadline)
        usleep(20);
    return driver_check(result, "the product", error);
}

void rig_close(struct rig *rig)
{
    const struct gemm_call *call = &rig->call;
    const cublasLtMatrixLayout_t layouts[] = {call->a_layout, call->b_layout, call->c_layout,
                                              call->d_layout};
    for (int i = 0; i < 4; i++)
        if (layouts[i])
            LIBRARY_CALL(call->major, cublasLtMatrixLayoutDestroy, layouts[i]);
    if (call->product)
        LIBRARY_CALL(call->major, cublasLtMatmulDescDestroy, call->product);
    if (call->handle && gemm_call_is_lt(call))
        LIBRARY_CALL(call->major, cublasLtDestroy, call->handle);
    else if (call->handle)
        LIBRARY_CALL(call->major, cublasDestroy_v2, call->handle);
    if (rig->queue.stream)
        cuda.cuStreamDestroy_v2(rig->queue.stream);
    if (rig->memory)
        cuda.cuMemFree_v2(rig->memory);
}

bool rig_run(struct rig *rig, struct confinement *where, uint64_t *digest, struct error *error)
{
    struct check_job clearing = {.tally = rig->job.tally};
    replays_open(&clearing, &rig->queue);
    cublasStatus_t status = submit_confined(rig->submit, &rig->call, where);
    if (status != CUBLAS_STATUS_SUCCESS && rig->call.plan) { /* it needs what was left out */
        rig->call.plan = NULL;
        status = submit_confined(rig->submit, &rig->call, where);
    }
    replays_digest(&rig->job, &rig->queue, DIGEST_REPLAY);
    CUstream stream = rig->queue.stream;
    return blas_check(status, rig->call.name, error) &&
           driver_check(rig->queue.result, "cuLaunchKernel", error) && wait_for(stream, error) &&
           DRIVER_CALL(error, cuMemcpyDtoHAsync_v2, digest,
                       (CUdeviceptr)&rig->job.tally->digests[DIGEST_REPLAY], sizeof *digest,
                       stream) &&
           wait_for(stream, error);
}
