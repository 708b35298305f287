/* cuBLAS and cuBLASLt, if the process has them open. One process can hold two major versions. */
#pragma once

#include "driver/driver.h"

#include <cublasLt.h>

/* Expands `each(major version, ...)` for those that are served. */
#define BLAS_VERSIONS(each, ...) each(12, __VA_ARGS__) each(13, __VA_ARGS__)

enum blas_version {
#define BLAS_VERSION_ID(major, ...) BLAS_##major,
    BLAS_VERSIONS(BLAS_VERSION_ID) BLAS_VERSION_COUNT
#undef BLAS_VERSION_ID
};

enum blas_call {
#define USE(name, ...) BLAS_CALL_##name,
#define HOOK USE
#include "driver/blas.def"
#undef HOOK
#undef USE
};

/* The library's own function, or NULL while that library is not loaded. */
void *blas_direct(enum blas_version version, enum blas_call call);

/* The same, or the wrapper of it in the user's own LD_PRELOAD. */
void *blas_next(enum blas_version version, enum blas_call call);

#define BLAS_DIRECT(version, name) ((__typeof__(name) *)blas_direct(version, BLAS_CALL_##name))
