/* NVIDIA's libraries, if the process has them open. It can hold two major versions of one. */
#pragma once

#include "driver/cudnn_abi.h"
#include "driver/driver.h"

#include <cublasLt.h>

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
