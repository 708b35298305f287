/* Counts the operations of the program's cuBLAS products, for GFLOPS/W. */
#pragma once

#include <stdbool.h>

/* The tool sets it to have them counted. */
#define TALLY_VARIABLE "CUSHION_TALLY"

struct gemm_call;

bool tally_is_on(void);
void tally_product(const struct gemm_call *call);
