/* NVIDIA's libraries, if the process has them open. It can hold two major versions of one. */
#pragma once

#include "driver/cudnn_abi.h"
#include "driver/driver.h"

#include <cublasLt.h>

/* cublas_api.h declares the half-precision products for C++ only. */
#define DECLARE_HGEMMS(suffix, size)                                                               \
    cublasStatus_t cublasHgemm##suffix(cublasHandle_t, cublasOperation_t, cublasOperation_t, size, \
                                       size, size, const void *, const void *, size, const void *, \
                                       size, const void *, void *, size);                          \
    cublasStatus_t cublasHgemmStridedBatched##suffix(                                              \
        cublasHandle_t, cublasOperation_t, cublasOperation_t, size, size, size, const void *,      \
        const void *, size, long long, const void *, size, long long, const void *, void *, size,  \
        long long, size);                                                                          \
    cublasStatus_t cublasHgemmBatched##suffix(cublasHandle_t, cublasOperation_t,                   \
                                              cublasOperation_t, size, size, size, const void *,   \
                                              const void *const *, size, const void *const *,      \
                                              size, const void *, void *const *, size, size);
DECLARE_HGEMMS(, int)
DECLARE_HGEMMS(_64, int64_t)

/* Expands `each(major version, "@@" for the newest and else "@", ...)` for those that are served.
 */
#define VERSIONS_cublas(each, ...) each(12, "@", __VA_ARGS__) each(13, "@@", __VA_ARGS__)
#define VERSIONS_cublasLt VERSIONS_cublas
#define VERSIONS_cudnn(each, ...) each(9, "@@", __VA_ARGS__)

enum library_call {
#define USE(name, ...) CALL_##name,
#define HOOK USE
#include "driver/libraries.def"
#undef HOOK
#undef USE
};

/* The library's own function, or NULL while that version of it is not loaded. */
void *library_direct(enum library_call call, int major);

/* The same, or the wrapper of it in the user's own LD_PRELOAD. */
void *library_next(enum library_call call, int major);

#define LIBRARY_CALL(major, name, ...)                                                             \
    ((__typeof__(name) *)library_direct(CALL_##name, major))(__VA_ARGS__)
