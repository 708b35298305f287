/* How far rounding can move a product, by its types and its math mode. The kernels apply these
 * factors to the actual data. docs/verification.md has the reasoning. */
#pragma once

#include "gemm/contract.h"
#include "product/call.h"

/* False if checksums do not cover the product: it is not linear, or its rounding is unknown. */
bool tolerance_of(const struct product *product, const struct gemm_settings *settings,
                  struct tolerance *tolerance);

/* For a product in which errors are expected: an element is wrong beyond the rounding that is
 * likely. False unless the product is real fp32 or fp64 throughout. */
bool tolerance_when_exposed(const struct product *product, const struct gemm_settings *settings,
                            struct tolerance *tolerance);
