/* A loaded module, as the rest of the engine sees it. */
#pragma once

#include <pthread.h>

#include "vgpu/engine/code.h"

/* Generic addresses of the spaces that are not the host's memory. No host pointer is this high. */
#define WINDOW_SIZE (UINT64_C(1) << 32)
#define SHARED_WINDOW UINT64_C(0x810000000000)
#define LOCAL_WINDOW UINT64_C(0x820000000000)
#define PARAM_WINDOW UINT64_C(0x830000000000)
#define CODE_WINDOW UINT64_C(0x840000000000)

enum {
    FUNCTION_SPACING = 16 /* between function addresses */
};

static inline uint64_t window_of(enum ptx_space space)
{
    switch (space) {
    case PTX_SPACE_SHARED:
    case PTX_SPACE_SHARED_CLUSTER:
        return SHARED_WINDOW;
    case PTX_SPACE_LOCAL:
        return LOCAL_WINDOW;
    case PTX_SPACE_PARAM:
        return PARAM_WINDOW;
    default:
        return 0;
    }
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}

static inline uint64_t function_address(const struct ptx_function *function)
{
    return CODE_WINDOW + (uint64_t)function->index * FUNCTION_SPACING;
}

struct vgpu_kernel {
    struct function *function;
    struct vgpu_kernel_info info; /* complete once the function is translated */
    uint32_t dynamic_shared_start;
};

struct vgpu_module {
    struct ptx_module *source;
    enum vgpu_vectors vectors;
    pthread_mutex_t lock;       /* held to translate */
    struct function *functions; /* by index */
    struct vgpu_kernel *kernels;
    unsigned kernel_count;
    unsigned *kernel_of; /* by function index */
    /* By variable index: its address in its space. That of a function's local or parameter counts
     * from the frame, and that of a module's shared variable holds while a kernel is translated. */
    uint64_t *addresses;
    bool *is_common;     /* by variable index: shared, and named by a function that is no kernel */
    uint64_t common_end; /* those come first, at the same place in every kernel that calls */
    size_t constant_bytes, variable_bytes;
};

/* Translates the function if this is its first use. False if memory ran out. */
bool function_prepare(struct function *function);

/* The function at that address, or NULL. */
struct function *module_function_at(struct vgpu_module *module, uint64_t address);

/* layout.c: gives variables their addresses. */
bool layout_module(struct vgpu_module *module, struct error *error);
void layout_release(struct vgpu_module *module);
void layout_frame(struct function *function);
bool layout_kernel(struct vgpu_kernel *kernel);
bool module_holds_constant(const struct vgpu_module *module, uint64_t address);

/* translate.c */
void translate(struct function *function);
void translation_free(struct function *function);
