/* What the hand-written calls of the runtime share. They reach the driver through its dynamic
 * symbols, so a preloaded library sees every call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include "base/macros.h"
#include "vgpu/cudart/state.h"

#define REQUIRE(condition) CHECK((condition) ? cudaSuccess : cudaErrorInvalidValue)

/* The primary context of a device, started if need be. */
int primary_context(int device, CUcontext *context);

/* The CUkernel of a __global__ function. A handle of the driver's passes through. */
int kernel_of(const void *symbol, CUfunction *kernel);

/* The same as a function of the current context. */
int function_of(const void *symbol, CUfunction *function);

/* The __global__ function of a kernel, or else the kernel. */
void *symbol_of(CUkernel kernel);

/* The address of `size` bytes at `offset` in a device variable. */
int variable_part(const void *symbol, size_t offset, size_t size, void **address);

/* Points the program's __managed__ variables at their new memory after a reset. */
int rebind_managed_variables(void);

int convert_launch(const void *symbol, const cudaLaunchConfig_t *from, CUlaunchConfig *to,
                   CUfunction *kernel);
int convert_copy(const struct cudaMemcpy3DParms *from, CUDA_MEMCPY3D *to);
struct cudaMemcpy3DParms copy_of_rows(void *to, size_t to_pitch, const void *from,
                                      size_t from_pitch, size_t width, size_t height,
                                      enum cudaMemcpyKind kind);
