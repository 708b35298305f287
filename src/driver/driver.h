/* The CUDA driver, opened at run time. */
#pragma once

/* Declares every version of each call under its exported name, with no renaming macros. */
#define __CUDA_API_VERSION_INTERNAL // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>

#include "base/error.h"

/* Expands `each(name, what a NULL stream means, ...)` for each variant of a row of calls.def. */
#define VARIANTS_ONE(each, name, ...) each(name, CU_STREAM_LEGACY, __VA_ARGS__)
#define VARIANTS_PTSZ(each, name, ...)                                                             \
    each(name, CU_STREAM_LEGACY, __VA_ARGS__) each(name##_ptsz, CU_STREAM_PER_THREAD, __VA_ARGS__)
#define VARIANTS_PTDS(each, name, ...)                                                             \
    each(name, CU_STREAM_LEGACY, __VA_ARGS__) each(name##_ptds, CU_STREAM_PER_THREAD, __VA_ARGS__)

/* A call that this driver lacks returns CUDA_ERROR_NOT_SUPPORTED. */
struct driver_calls {
#define USE(name, ...) __typeof__(name) *name;
#define HOOK(name, since, variants, ...) VARIANTS_##variants(USE, name)
#include "driver/calls.def"
#undef HOOK
#undef USE
};

/* What Cushion calls. In the user's process these lead through the user's own LD_PRELOAD. */
extern struct driver_calls cuda;

/* The driver's own functions. */
extern struct driver_calls cuda_direct;

/* Fills both tables. Thread-safe, and cheap after the first success. */
bool driver_load(struct error *error);

/* The same, but only if the process has the driver open already. */
bool driver_attach(void);

/* The driver's own function of this exported name, or as its cuGetProcAddress gives it. Or NULL. */
void *driver_symbol(const char *name);
void *driver_lookup(const char *base_name, int version, cuuint64_t flags);

bool driver_has(const void *function);
bool driver_is_virtual(void);

/* True for CUDA_SUCCESS; otherwise the error names the call and its result. */
bool driver_check(CUresult result, const char *call, struct error *error);
#define DRIVER_CALL(error, name, ...) driver_check(cuda.name(__VA_ARGS__), #name, error)

struct uuid_text {
    char text[sizeof "01234567-89ab-cdef-0123-456789abcdef"];
};
struct uuid_text driver_uuid_text(const CUuuid *uuid);

/* Between these, the thread's calls do not spoil a stream capture that is under way. */
CUstreamCaptureMode driver_relax_capture(void);
void driver_restore_capture(CUstreamCaptureMode mode);

/* Runs the calling thread in `context`, free of the limits of any stream capture under way, until
 * driver_leave. Cushion's own set-up happens inside such a visit. */
struct driver_visit {
    CUstreamCaptureMode capture_mode;
};
bool driver_enter(struct driver_visit *visit, CUcontext context, struct error *error);
void driver_leave(struct driver_visit *visit);

/* The error that every call in this context now fails with, after a fault in a kernel. */
CUresult driver_context_fault(CUcontext context);

/* Waits for all the work of a context that need not be current. */
CUresult driver_synchronize(CUcontext context);

/* Writes device memory without touching the program's streams or captures. */
bool driver_write(CUdeviceptr to, const void *from, size_t size, struct error *error);

/* Maps host memory for the current context's kernels. */
bool driver_share(void *memory, size_t size, uint64_t *address, struct error *error);

/* Unique for the life of the process, and 0 for memory that has been freed. */
unsigned long long driver_buffer_id(CUdeviceptr address);

/* A kernel as it is about to run. */
struct kernel_call {
    CUfunction function; /* or a CUkernel */
    const CUlaunchConfig *config;
    void **arguments;
    void **extra; /* the other way to give arguments */
};
