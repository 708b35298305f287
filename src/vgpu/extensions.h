/* What the virtual libcuda exports beyond NVIDIA's interface. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "base/macros.h"

/* The silent faults that a modelled card has in one launch. The seed says where they fall. */
struct host_faults {
    unsigned count;
    uint64_t seed;
};

/* A kernel written in host C, which is how the virtual cuBLAS computes. It is launched, captured
 * and steered like any other CUkernel. */
struct host_kernel {
    const char *name;
    size_t argument_size; /* it has one parameter, aligned to at most 16 bytes */

    /* Runs one block of the grid, numbered with x fastest, on the thread of that SM. An error is a
     * fault of the context, as from any kernel. */
    CUresult (*run)(const void *argument, struct host_faults faults, uint64_t block, unsigned sm);

    /* The work of a whole launch, in multiply-adds of fp32. A modelled card times it by that. */
    double (*multiply_adds)(const void *argument);
};

/* A kernel, a copy or a memset that has run. It is valid during the call that is given it. */
struct finished_work {
    const CUgraphNodeParams *params;
    const char *name;      /* of a kernel */
    uint64_t bytes;        /* of the others */
    CUmemorytype to, from; /* of a copy; 0 for pageable memory */
    uint32_t mark;         /* what `submitted` gave for it */
    unsigned device;
    uint64_t graph_node; /* 0 outside a graph */
    uint64_t start_ns, end_ns;
};

/* How the virtual CUPTI sees work. Both run under the driver's lock, and must not call CUDA. */
struct work_observer {
    uint32_t (*submitted)(void); /* on the thread that submits it; never gives 0 */
    void (*finished)(const struct finished_work *work);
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

EXPORTED void cushionVirtualObserve(const struct work_observer *observer);

#ifdef __cplusplus
}
#endif
