/* Tells cuBLAS how many SMs are left, so that it sizes its grids for the fence. A lower target of
 * the program's own stands. */
#pragma once

#include "driver/libraries.h"

void blas_fit_handle(int major, cublasHandle_t handle);
void blas_fit_product(int major, cublasLtMatmulDesc_t product, cudaStream_t stream);
