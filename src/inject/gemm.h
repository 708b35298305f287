/* unit=gemm: faults inside closed-source cuBLAS, as seen in its output. */
#pragma once

#include "driver/libraries.h"
#include "inject/gemm_fault.h"

/* How a kernel is launched so that the fence steers it as it steered the product. */
typedef __typeof__(cuLaunchKernel) launch_function;

/* After a product has been submitted. `output.element_size` is ignored: `type` gives it. */
void inject_into_gemm(int major, cublasHandle_t handle, const char *name, struct gemm_output output,
                      cudaDataType type, launch_function *launch);
void inject_into_matmul(int major, void *d, cublasLtMatrixLayout_t layout, cudaStream_t stream,
                        launch_function *launch);
