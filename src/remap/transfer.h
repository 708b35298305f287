/* Describes the driver's copies and memsets, and does them with a kernel of our own. */
#pragma once

#include "driver/driver.h"
#include "remap/transfer_shape.h"

struct transfer transfer_fill(CUdeviceptr to, size_t pitch, unsigned value, unsigned element,
                              size_t width, size_t height);
struct transfer transfer_copy(CUdeviceptr to, CUdeviceptr from, size_t size);

/* These take NULL too. */
struct transfer transfer_copy_2d(const CUDA_MEMCPY2D *copy);
struct transfer transfer_copy_3d(const CUDA_MEMCPY3D *copy);

enum transfer_path {
    TRANSFER_NEEDS_NO_SM, /* it is empty, or a copy engine takes it to or from the host */
    TRANSFER_BY_KERNEL,
    TRANSFER_BY_DRIVER, /* arrays, batches, other GPUs' memory, and bad arguments */
};
enum transfer_path transfer_path(const struct transfer *transfer, CUdevice device);

struct transfer_kernel {
    CUmodule module;
    CUfunction function;
};

/* Loads it into the current context. Returns its function, or NULL. */
CUfunction transfer_kernel_open(struct transfer_kernel *kernel, struct error *error);
void transfer_kernel_close(struct transfer_kernel *kernel);

/* The grid for it. Its one argument is the transfer. */
CUlaunchConfig transfer_grid(const struct transfer *transfer);
