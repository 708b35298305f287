/* unit=gemm: faults inside closed-source cuBLAS, as seen in its output. */
#pragma once

#include "product/call.h"

/* How a kernel is launched so that the fence steers it as it steered the product. */
typedef __typeof__(cuLaunchKernel) launch_function;

bool inject_wants_products(void);

/* After a product has been submitted. */
void inject_into_product(const struct gemm_call *call, launch_function *launch);
