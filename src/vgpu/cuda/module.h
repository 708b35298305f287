/* Code. A module is PTX loaded into one context, with its functions. A library is PTX that becomes
 * a module in each context that uses it; its kernels name a function in every one of those. */
#pragma once

#include "vgpu/cuda/work.h"
#include "vgpu/extensions.h"

enum {
    ARCHITECTURE = 10 * VGPU_CAPABILITY_MAJOR + VGPU_CAPABILITY_MINOR
};

/* The attributes that the program has set. */
struct settings {
    int values[CU_FUNC_ATTRIBUTE_MAX];
    bool given[CU_FUNC_ATTRIBUTE_MAX];
};

struct CUfunc_st {
    struct object object;
    CUmodule module;
    unsigned index;           /* in the module */
    struct vgpu_kernel *code; /* NULL for a host kernel */
    struct settings settings;
    struct staged_launch *staged; /* by the calls that came before cuLaunchKernel */
};

struct CUmod_st {
    struct object object;
    CUcontext context; /* a full one */
    struct vgpu_module *code;
    CUlibrary library;
    CUmodule next_of_library;
    struct object *owned;
    CUfunction *functions;
    unsigned function_count;
};

struct CUkern_st {
    struct object object;
    CUlibrary library;
    unsigned index;
    char *name;
    struct settings *settings[DEVICE_LIMIT]; /* each made when first set */
};

struct CUlib_st {
    struct object object;
    char *ptx;
    size_t ptx_size;
    CUmodule modules;
    struct object *owned;
    CUkernel *kernels; /* NULL until one is asked for */
    unsigned kernel_count;
    CUcontext managed_in; /* whose copy of its managed variables the host uses */

    const struct host_kernel *host; /* instead of PTX */
    struct vgpu_parameter host_parameter;
    struct vgpu_kernel_info host_info;
};

extern const struct object_type module_type, function_type, library_type, kernel_type;

/* Finds the PTX in an image of known size or IMAGE_SIZE_UNKNOWN, or in a file. */
struct image_ptx;
CUresult ptx_from_image(const void *image, size_t size, struct image_ptx *ptx);
CUresult ptx_from_file(const char *path, struct image_ptx *ptx);

void log_load_failure(const struct error *error);

/* Leaves the logs that the options ask for empty: messages go to stderr. */
CUresult jit_clear_logs(unsigned count, const CUjit_option *options, void **values);

/* With no PTX, the module has one function, for a host kernel. */
CUresult module_create(CUcontext context, const char *ptx, size_t size, CUmodule *module);

/* The function that a CUfunction or CUkernel stands for in the context. */
CUresult function_get(const void *handle, CUcontext context, CUfunction *function);

/* The same in any context, for questions about the code. */
CUresult kernel_any_function(CUkernel kernel, CUfunction *function);

/* The library's kernel for the function, or NULL. */
CUkernel function_kernel(CUfunction function);

const struct vgpu_kernel_info *function_info(CUfunction function);
const char *function_name(CUfunction function);
int function_attribute(CUfunction function, CUfunction_attribute attribute);

/* The cluster that a launch with these options has: zeros if none. */
CUresult function_cluster(CUfunction function, struct vgpu_dim asked, struct vgpu_dim *cluster);
unsigned function_largest_cluster(CUfunction function, CUcontext context);

CUresult launch_option_set(struct launch_options *options, CUlaunchAttributeID id,
                           const CUlaunchAttributeValue *value);
CUlaunchAttributeValue launch_option_get(const struct launch_options *options,
                                         CUlaunchAttributeID id);
CUresult launch_options_read(struct launch_options *options, const CUlaunchConfig *config);

static inline uint64_t volume(struct vgpu_dim dim)
{
    return (uint64_t)dim.x * dim.y * dim.z;
}
