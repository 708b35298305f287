#include "gemm/replays.h"

#include <sys/param.h>

#include "gemm/operands.h"

size_t replays_lay_out(struct check_job *job, CUdeviceptr base, bool votes)
{
    struct carver carver = {.base = base};
    job->tally = carve(&carver, 1, sizeof *job->tally);
    for (int i = 0; votes && i < 2; i++)
        job->replays[i] = carve_like(&carver, &job->product.d, job->product.batch);
    carve_saved_c(&carver, job);
    return carver.used;
}

cublasStatus_t submit_confined(submit_function *submit, const struct gemm_call *call,
                               struct confinement *where)
{
    confinement = where;
    const cublasStatus_t status = submit(call);
    confinement = NULL;
    return status;
}

/* Each warp takes up to a line at a time. */
static int64_t blocks_for(const struct matrix *matrix, int64_t batch, const struct queue *queue)
{
    const double warps =
        matrix_bytes(matrix, batch) / 2048 + (double)(matrix_line_count(matrix) * batch);
    return (int64_t)MIN(warps * 32 / CHECK_THREADS, 4.0 * queue->sm_count);
}

void replays_open(const struct check_job *job, struct queue *queue)
{
    kernel_launch(queue, KERNEL_REPLAYS_OPEN, blocks_for(&job->live_c, job->product.batch, queue),
                  job, NULL);
}

void replays_digest(const struct check_job *job, struct queue *queue, enum digest which)
{
    kernel_launch(queue, KERNEL_REPLAYS_DIGEST,
                  blocks_for(&job->product.d, job->product.batch, queue), job, &which);
}

bool replays_begin(const struct check_job *job, struct queue *queue, submit_function *submit,
                   const struct gemm_call *call, struct confinement places[2])
{
    const struct product *product = &job->product;
    replays_open(job, queue);
    kernel_launch(queue, KERNEL_REPLAYS_DIGEST_INPUTS,
                  MAX(blocks_for(&product->a, product->batch, queue),
                      blocks_for(&product->b, product->batch, queue)),
                  job, NULL);
    for (int i = 0; i < (job->replays[0].data ? 2 : 1); i++) {
        if (queue->result != CUDA_SUCCESS)
            return false;
        const cublasStatus_t status = submit_confined(submit, call, &places[i]);
        if (places[i].kernels || status == CUBLAS_STATUS_SUCCESS)
            replays_digest(job, queue, DIGEST_REPLAY + i);
        if (status != CUBLAS_STATUS_SUCCESS)
            return false;
    }
    return true;
}

void replays_end(const struct check_job *job, struct queue *queue, bool is_comparable)
{
    replays_digest(job, queue, DIGEST_ORIGINAL);
    kernel_launch(queue, KERNEL_REPLAYS_SETTLE, 2 * queue->sm_count, job, &is_comparable);
}
