/* What the virtual libcuda exports beyond NVIDIA's interface. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "base/macros.h"

/* A kernel written in host C, which is how the virtual cuBLAS computes. It is launched, captured
 * and steered like any other CUkernel. */
struct host_kernel {
    const char *name;
    size_t argument_size; /* it has one parameter, aligned to at most 16 bytes */

    /* Runs one block of the grid, numbered with x fastest, on the thread of that SM. An error is a
     * fault of the context, as from any kernel. */
    CUresult (*run)(const void *argument, uint64_t block, unsigned sm);
};

#ifdef __cplusplus
extern "C" {
#endif

/* The description must last for as long as the process. */
EXPORTED CUresult cushionVirtualHostKernel(CUkernel *kernel, const struct host_kernel *description);

/* Whether kernels may use those bytes. A host kernel has no other guard. */
EXPORTED bool cushionVirtualIsMapped(const void *address, size_t size);

/* How many blocks the SM has finished for the current context and its green contexts: those of
 * kernels, copies, memsets and matrix products alike. */
EXPORTED CUresult cushionVirtualBlocksRun(uint64_t *blocks, unsigned sm);

#ifdef __cplusplus
}
#endif
