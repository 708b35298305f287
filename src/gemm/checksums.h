/* Puts the kernels of a checksum check around a product. kernels/checksums.cu has the scheme. */
#pragma once

#include "gemm/kernels.h"

/* A second stream, in which the inputs are weighed while the product runs. */
struct siding {
    CUstream stream;
    CUevent opened, weighed;
};

/* Gives a job that has its product the room that it needs from `base` on, and returns how much. */
size_t checksums_lay_out(struct check_job *job, CUdeviceptr base);

/* Whether a siding saves more than it costs. */
bool checksums_want_siding(const struct product *product);

/* `siding` may be NULL. */
void checksums_begin(const struct check_job *job, struct queue *queue, const struct siding *siding);
void checksums_end(const struct check_job *job, struct queue *queue, const struct siding *siding);

/* Puts back a C that the product has overwritten, so that it can run again. */
void checksums_restore_c(const struct check_job *job, struct queue *queue);
