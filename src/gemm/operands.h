/* Facts about a product's operands, and room for copies of them. */
#pragma once

#include <stddef.h>

#include "gemm/contract.h"
#include "report/ledger_gemm.h"

/* Deals out parts of one buffer. From a `base` of 0 it only adds up their sizes. */
struct carver {
    uintptr_t base;
    size_t used;
};

void *carve(struct carver *carver, int64_t count, size_t size);

/* A strided batch of the same shape and alignment, without most of the padding. */
struct matrix carve_like(struct carver *carver, const struct matrix *matrix, int64_t batch);

/* Copies of all that the product reads. Its `d` has the shape, but no data. */
struct product carve_inputs(struct carver *carver, const struct product *product);

/* If the product overwrites its C, makes the job save that first. */
void carve_saved_c(struct carver *carver, struct check_job *job);

double matrix_bytes(const struct matrix *matrix, int64_t batch); /* 0 for none */
double product_bytes(const struct product *product);
double product_operations(const struct product *product);

/* False, with the reason, if no kind of check can serve. */
bool product_can_be_checked(const struct product *product, enum unchecked *reason);

/* The number 1 as a scalar on the host. */
struct scalar scalar_one(cudaDataType type);
