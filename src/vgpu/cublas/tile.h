/* The kernel of a product: each block computes one tile of one output, on OpenBLAS. */
#pragma once

#include "vgpu/cublas/product.h"
#include "vgpu/extensions.h"

enum {
    TILE = 128
};

extern const struct host_kernel tile_kernel; /* its argument is a struct product */

/* Opens OpenBLAS, which starts threads, and so must wait until a program multiplies. */
bool tile_load_blas(void);
