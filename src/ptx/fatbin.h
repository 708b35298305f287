/* Finding the PTX in what a program hands to the driver: a fatbin, its wrapper, a cubin or text. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* For the driver's calls, which pass no size. The image's own headers are then trusted, and only
 * then is a wrapper followed, since it holds a pointer. */
#define IMAGE_SIZE_UNKNOWN SIZE_MAX

enum image_status {
    IMAGE_HAS_PTX,
    IMAGE_NO_PTX,  /* sound, but has only machine code, or PTX for other GPUs */
    IMAGE_INVALID, /* damaged, too large, or not an image */
};

enum image_wrapping {
    IMAGE_BARE,
    IMAGE_WRAPPED, /* by nvcc, for the runtime to register */
    IMAGE_WRAPPED_BY_LINKER,
};

/* For an image whose size is unknown. It reads no further than the wrapper. */
enum image_wrapping image_wrapping(const void *image);

struct image_ptx {
    char *text; /* malloc'ed, with a NUL after it */
    size_t size;
    bool is_superseded; /* by machine code for a newer target, whose source may differ */
};

/* The bytes of an image that the driver is given, by its own headers. */
uint64_t image_size(const void *image);

/* Unpacks the newest PTX that a GPU of `architecture` (90 for sm_90) can run. PTX text is copied
 * whatever its target. Every status but IMAGE_HAS_PTX sets `error`, and IMAGE_NO_PTX names the nvcc
 * flag that would help. */
enum image_status image_extract_ptx(const void *image, size_t size, unsigned architecture,
                                    struct image_ptx *ptx, struct error *error);
