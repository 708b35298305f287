#include "gemm/checksums.h"

#include <sys/param.h>

#include "gemm/operands.h"

enum {
    BLOCKS_PER_SM = 4,
    BYTES_PER_BLOCK = 16 << 10,
};

size_t checksums_lay_out(struct check_job *job, CUdeviceptr base)
{
    const struct product *product = &job->product;
    struct checksum_space *space = &job->space;
    struct carver carver = {.base = base};
    const int64_t batch = product->batch, m = product->d.rows;
    job->tally = carve(&carver, 1, sizeof *job->tally);
    for (enum operand i = 0; i < OPERAND_COUNT; i++) {
        const struct matrix *each = operand_of(product, i);
        space->sums[i] = carve(&carver, each->data ? batch * each->columns : 0, sizeof(struct sum));
    }
    space->suspect_counts = carve(&carver, batch, sizeof(unsigned));
    space->row_counts = carve(&carver, batch, sizeof(unsigned));
    job->cleared_bytes = carver.used;
    space->suspects_of_b = carve(&carver, batch * product->a.columns, sizeof(struct sum));
    space->row_sums = carve(&carver, batch * m, sizeof(struct sum));
    space->suspects = carve(&carver, batch * product->d.columns, sizeof(struct suspect));
    space->rows = carve(&carver, batch * m, sizeof(int64_t));
    carve_saved_c(&carver, job);
    return carver.used;
}

/* A product that is bound by memory leaves nothing to overlap with. */
bool checksums_want_siding(const struct product *product)
{
    const double bytes = product_bytes(product);
    const double operations_per_byte = product->a.size > 2 ? 100 : 1500;
    return bytes > 32e6 && product_operations(product) > operations_per_byte * bytes;
}

void checksums_begin(const struct check_job *job, struct queue *queue, const struct siding *siding)
{
    const double bytes =
        (double)job->cleared_bytes + matrix_bytes(&job->live_c, job->product.batch);
    kernel_launch(queue, KERNEL_CHECKSUMS_OPEN,
                  MIN((int64_t)(bytes / BYTES_PER_BLOCK), BLOCKS_PER_SM * queue->sm_count), job,
                  NULL);
    if (siding)
        queue_record(queue, siding->opened);
}

/* The kernel that saves C, with the two places exchanged. */
void checksums_restore_c(const struct check_job *job, struct queue *queue)
{
    const struct check_job reverse = {.product = {.c = job->live_c, .batch = job->product.batch},
                                      .live_c = job->product.c};
    if (job->live_c.data)
        checksums_begin(&reverse, queue, NULL);
}

/* `wanted` has a bit for each operand. One launch serves them all. */
static void weigh(const struct check_job *job, struct queue *queue, unsigned wanted,
                  bool starts_clock)
{
    struct weighing weighing = {.starts_clock = starts_clock};
    int64_t blocks = 0;
    for (enum operand i = 0; i < OPERAND_COUNT; i++) {
        const struct matrix *each = operand_of(&job->product, i);
        if (!(wanted >> i & 1) || !each->data)
            continue;
        const struct tiling tiling = weighing.tilings[i] = tiling_of(each);
        blocks += weighing.tile_counts[i] =
            (unsigned)(job->product.batch * tiling.along * tiling.across);
    }
    kernel_launch(queue, KERNEL_CHECKSUMS_WEIGH, blocks, job, &weighing);
}

void checksums_end(const struct check_job *job, struct queue *queue, const struct siding *siding)
{
    const unsigned a = 1 << OPERAND_A, d = 1 << OPERAND_D;
    const unsigned others = 1 << OPERAND_B | 1 << OPERAND_C | 1 << OPERAND_BIAS;
    if (siding) {
        /* Launched after the product, these take only the room that it leaves. */
        struct queue side = {siding->stream, queue->sm_count, queue->result};
        queue_wait(&side, siding->opened);
        weigh(job, &side, a, false);
        weigh(job, &side, others, false);
        queue_record(&side, siding->weighed);
        weigh(job, queue, d, true);
        queue->result = queue->result ? queue->result : side.result;
        queue_wait(queue, siding->weighed);
    } else {
        weigh(job, queue, a | d, true);
        weigh(job, queue, others, false);
    }
    const int64_t columns = job->product.batch * job->product.d.columns;
    kernel_launch(queue, KERNEL_CHECKSUMS_JUDGE, parts_of(columns, CHECK_THREADS), job, NULL);
    kernel_launch(queue, KERNEL_CHECKSUMS_MEND, 2 * queue->sm_count, job, NULL);
}
