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
    space->uncured_counts = carve(&carver, batch, sizeof(unsigned));
    job->cleared_bytes = carver.used;
    space->suspects_of_b = carve(&carver, batch * product->a.columns, sizeof(struct sum));
    space->row_sums = carve(&carver, batch * m, sizeof(struct sum));
    space->suspects = carve(&carver, batch * product->d.columns, sizeof(struct suspect));
    space->rows = carve(&carver, batch * m, sizeof(int64_t));
    space->uncured = carve(&carver, batch * product->d.columns, sizeof(int64_t));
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

static struct weighing weighing_of(const struct product *product)
{
    struct weighing weighing = {0};
    for (enum operand i = 0; i < OPERAND_COUNT; i++) {
        const struct matrix *each = operand_of(product, i);
        if (!each->data)
            continue;
        const struct tiling tiling = weighing.tilings[i] = tiling_of(each);
        weighing.tile_counts[i] = (unsigned)(product->batch * tiling.along * tiling.across);
    }
    return weighing;
}

static void weigh(const struct check_job *job, struct queue *queue, struct weighing weighing,
                  unsigned operands)
{
    weighing.operands = operands;
    kernel_launch(queue, KERNEL_CHECKSUMS_WEIGH, tiles_in(&weighing, operands), job, &weighing);
}

void checksums_end(const struct check_job *job, struct queue *queue, const struct siding *siding)
{
    struct weighing weighing = weighing_of(&job->product);
    const unsigned tiles =
        MAX(tiles_in(&weighing, WEIGHED_FIRST), tiles_in(&weighing, WEIGHED_SECOND));
    const unsigned resident_blocks = 2 * queue->sm_count;
    if (tiles <= resident_blocks) {
        weighing.operands = WEIGHED_FIRST | WEIGHED_SECOND;
    } else if (siding) {
        /* Launched after the product, these take only the room that it leaves. */
        struct queue side = {siding->stream, queue->sm_count, queue->result};
        queue_wait(&side, siding->opened);
        weigh(job, &side, weighing, 1 << OPERAND_A);
        weigh(job, &side, weighing, WEIGHED_SECOND);
        queue_record(&side, siding->weighed);
        weigh(job, queue, weighing, 1 << OPERAND_D);
        queue->result = queue->result ? queue->result : side.result;
        queue_wait(queue, siding->weighed);
    } else {
        weigh(job, queue, weighing, WEIGHED_FIRST);
        weigh(job, queue, weighing, WEIGHED_SECOND);
    }
    kernel_launch(queue, KERNEL_CHECKSUMS_JUDGE, MIN(tiles, resident_blocks), job, &weighing);
}
