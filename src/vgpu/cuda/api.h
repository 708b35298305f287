/* NVIDIA's driver header as the driver itself sees it: every version of a call under its exported
 * name, with no renaming macros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/param.h>

#define __CUDA_API_VERSION_INTERNAL
#pragma GCC visibility push(default)
#include <cuda.h>
#include <cudaProfiler.h>
#pragma GCC visibility pop

#include "base/macros.h"
#include "vgpu/shim/unsupported.h"

/* An older version of a call that takes the same arguments as `newer`. */
#define SAME_AS(newer, older) extern __typeof__(newer)(older) __attribute__((alias(#newer)))

/* Returns from the calling function unless the expression gives CUDA_SUCCESS. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        CUresult try_result = (expression);                                                        \
        if (try_result != CUDA_SUCCESS)                                                            \
            return try_result;                                                                     \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* Stores a call's answer where the caller asked for it. */
#define ANSWER(pointer, value)                                                                     \
    ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

/* A device address is a host pointer. */
static inline char *pointer_of(CUdeviceptr address)
{
    return (char *)(uintptr_t)address;
}

/* True while this thread is inside a _ptsz or _ptds call, where stream 0 is the thread's own. */
extern _Thread_local bool in_per_thread_call;
