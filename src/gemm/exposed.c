#include "gemm/exposed.h"

#include <sys/param.h>

#include "gemm/online.h"
#include "gemm/operands.h"
#include "gemm/tolerance.h"
#include "gemm/verdicts.h"
#include "gemm/verifier.h"
#include "report/ledger.h"

/* An element that is computed alone costs some 500 times its share of the product. */
enum {
    ELEMENTS_PER_REPAIR = 512,
    REPAIRS_IN_ANY_PRODUCT = 1024,
};

/* One call, from its first panel to its last. */
struct passage {
    const struct gemm_call *call;
    submit_function *submit;
    const struct exposure *exposure;
    struct exposed_outcome *outcome;
    struct exposed_shape shape;
    struct product product;
    int64_t depth; /* of a panel */
    struct station *station;
    struct check *check; /* holds the memory and the mailbox */
    struct queue queue;
};

static bool describe(const struct gemm_call *call, struct check_job *job)
{
    struct gemm_settings settings;
    enum unchecked reason;
    const struct matrix *d = &job->product.d;
    *job = (struct check_job){0};
    if (!gemm_call_describe(call, &job->product, &settings) ||
        !product_can_be_checked(&job->product, &reason) ||
        !tolerance_when_exposed(&job->product, &settings, &job->tolerance))
        return false;
    job->most_repairs = MAX(d->rows * d->columns / ELEMENTS_PER_REPAIR, REPAIRS_IN_ANY_PRODUCT);
    return true;
}

static bool examine(const struct gemm_call *call, struct product *product,
                    struct exposed_shape *shape)
{
    struct check_job job;
    CUstreamCaptureStatus capture;
    CUstream stream = driver_attach() ? gemm_call_stream(call) : NULL;
    if (!stream || cuda.cuStreamIsCapturing(stream, &capture) != CUDA_SUCCESS ||
        capture != CU_STREAM_CAPTURE_STATUS_NONE || !describe(call, &job))
        return false;
    *product = job.product;
    *shape = (struct exposed_shape){
        .m = product->d.rows,
        .n = product->d.columns,
        .k = product->a.columns,
        .batch = product->batch,
        .precision = product->d.type == CUDA_R_64F ? EXPOSED_FP64 : EXPOSED_FP32,
        .stream = stream,
        .most_panels =
            (unsigned)parts_of(product->a.columns, online_panel_depth(call, product, INT32_MAX)),
        .reads_c = product->c.data,
    };
    return cuda.cuStreamGetCtx(stream, &shape->context) == CUDA_SUCCESS;
}

bool exposed_is_checkable(const struct gemm_call *call, struct exposed_shape *shape)
{
    struct product product;
    return examine(call, &product, shape);
}

static struct gemm_call panel_at(const struct passage *passage, int64_t start)
{
    return passage->depth < passage->shape.k ? online_panel(passage->call, &passage->product, start,
                                                            passage->depth, passage->station)
                                             : *passage->call;
}

/* The first two panels: the later ones need no more than the second. */
static size_t room_needed(const struct passage *passage)
{
    size_t size = 0;
    for (int64_t start = 0; start < MIN(passage->shape.k, 2 * passage->depth);
         start += passage->depth) {
        const struct gemm_call panel = panel_at(passage, start);
        struct check_job job;
        if (!describe(&panel, &job))
            return 0;
        const size_t needed = checksums_lay_out(&job, 0);
        size = MAX(size, needed);
    }
    return size;
}

static bool reserve(struct passage *passage)
{
    struct owner owner = {0};
    if (cuda.cuStreamGetId(passage->shape.stream, &owner.stream) != CUDA_SUCCESS)
        return false;
    pthread_mutex_lock(&stations_lock);
    struct station *station = passage->station = station_of(passage->shape.context);
    const size_t size = station && station->office ? room_needed(passage) : 0;
    passage->check = size ? station_open_check(station, BLOCK_FOR_EXPOSURE, owner, size) : NULL;
    if (passage->check) {
        verdicts_settle();
        verdicts_pause();
    }
    pthread_mutex_unlock(&stations_lock);
    return passage->check;
}

static void release(const struct passage *passage)
{
    pthread_mutex_lock(&stations_lock);
    verdicts_resume();
    passage->check->block->is_being_filled = false;
    station_release_check(passage->station, passage->check);
    pthread_mutex_unlock(&stations_lock);
}

static bool wait_for(struct queue *queue)
{
    const CUstreamCaptureMode mode = driver_relax_capture();
    const CUresult result = cuda.cuStreamSynchronize(queue->stream);
    driver_restore_capture(mode);
    queue->result = queue->result ? queue->result : result;
    return queue->result == CUDA_SUCCESS;
}

static cublasStatus_t spoil(const struct passage *passage)
{
    passage->outcome->is_spoiled = true;
    ledger_own_entry()->gemm.is_untrustworthy = true;
    return CUBLAS_STATUS_EXECUTION_FAILED;
}

static cublasStatus_t recompute(struct passage *passage, const struct gemm_call *panel,
                                const struct check_job *job)
{
    passage->outcome->recomputed++;
    ledger_own_entry()->gemm.counts.recomputed++;
    checksums_restore_c(job, &passage->queue);
    return passage->queue.result == CUDA_SUCCESS &&
                   passage->submit(panel) == CUBLAS_STATUS_SUCCESS && wait_for(&passage->queue)
               ? CUBLAS_STATUS_SUCCESS
               : spoil(passage);
}

static cublasStatus_t check_panel(struct passage *passage, const struct gemm_call *panel,
                                  const struct check_job *job)
{
    struct gemm_counts *counts = &ledger_own_entry()->gemm.counts;
    const struct mailbox *verdict = job->mailbox;
    checksums_end(job, &passage->queue, NULL);
    if (!wait_for(&passage->queue))
        return spoil(passage);
    passage->outcome->errors += verdict->errors;
    counts->checksums++;
    counts->cost_ns += verdict->cost_ns;
    counts->errors += verdict->errors;
    counts->repaired += verdict->errors;
    return verdict->blind_runs || verdict->unrepaired ? recompute(passage, panel, job)
                                                      : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t run_panel(struct passage *passage, int64_t start)
{
    const struct exposure *exposure = passage->exposure;
    const struct gemm_call panel = panel_at(passage, start);
    struct check_job job;
    describe(&panel, &job);
    checksums_lay_out(&job, passage->check->block->address);
    job.mailbox = passage->check->mailbox;
    *job.mailbox = (struct mailbox){0};
    checksums_begin(&job, &passage->queue, NULL);
    if (!wait_for(&passage->queue))
        return CUBLAS_STATUS_EXECUTION_FAILED;

    const bool is_exposed = exposure->begin(exposure->context);
    const cublasStatus_t status = passage->submit(&panel);
    const bool has_run = wait_for(&passage->queue);
    passage->outcome->was_exposed |= is_exposed;
    if (is_exposed && (!exposure->end(exposure->context) || !has_run))
        return spoil(passage);
    return status != CUBLAS_STATUS_SUCCESS ? status
           : has_run                       ? check_panel(passage, &panel, &job)
                                           : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t exposed_submit(const struct gemm_call *call, submit_function *submit,
                              const struct exposure *exposure, struct exposed_outcome *outcome)
{
    struct passage passage = {call, submit, exposure, .outcome = outcome};
    const bool is_verifying = verifier_is_on();
    *outcome = (struct exposed_outcome){0};
    const bool is_checkable = examine(call, &passage.product, &passage.shape);
    if (is_checkable)
        passage.depth = online_panel_depth(call, &passage.product, exposure->panels);
    if (!is_checkable || !reserve(&passage))
        return is_verifying ? verifier_submit(call, submit) : submit(call);

    passage.queue =
        (struct queue){.stream = passage.shape.stream, .sm_count = passage.station->gpu.sm_count};
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    for (int64_t start = 0; start < passage.shape.k && status == CUBLAS_STATUS_SUCCESS;
         start += passage.depth)
        status = run_panel(&passage, start);
    release(&passage);

    struct gemm_counts *counts = &ledger_own_entry()->gemm.counts;
    counts->calls++;
    (*(status != CUBLAS_STATUS_SUCCESS ? &counts->unchecked[UNCHECKED_FAILED]
       : outcome->recomputed           ? &counts->unchecked[UNCHECKED_RECOMPUTED]
                                       : &counts->verified))++;
    return status;
}
