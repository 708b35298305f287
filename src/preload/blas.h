/* Tells cuBLAS how many SMs are left, so that it sizes its grids for the fence. */
#pragma once

#include <stdbool.h>

bool blas_is_hooked(const char *name);

/* The hook that stands in for this function, or else the function itself. */
void *blas_intercept(const char *name, void *function);
