#include "driver/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>

#include "base/macros.h"
#include "driver/symbols.h"

#define DRIVER_LIBRARY "libcuda.so.1"

struct driver_calls cuda;
struct driver_calls cuda_direct;

static void *_Atomic handle;

static const char *const names[] = {
#define USE(name, ...) #name,
#define HOOK(name, since, variants, ...) VARIANTS_##variants(USE, name)
#include "driver/calls.def"
};

static CUresult missing_call(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* It takes no lock: a library's constructor may call CUDA while it holds the loader's, and threads
 * that race here store the same values. */
static bool open_driver(int flags)
{
    if (atomic_load_explicit(&handle, memory_order_acquire))
        return true;
    void *library = system_dlopen()(DRIVER_LIBRARY, RTLD_LAZY | flags);
    if (!library)
        return false;

    dlsym_function *find = system_dlsym();
    void *_Atomic *direct_slots = (void *_Atomic *)&cuda_direct;
    void *_Atomic *slots = (void *_Atomic *)&cuda;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        void *direct = find(library, names[i]);
        void *next = direct ? find(RTLD_NEXT, names[i]) : NULL;
        direct_slots[i] = direct ? direct : (void *)missing_call;
        slots[i] = next ? next : direct_slots[i];
    }
    dlerror(); /* the program must not find our failed lookups there */
    atomic_store_explicit(&handle, library, memory_order_release);
    return true;
}

bool driver_load(struct error *error)
{
    return open_driver(0) ||
           error_set(error, "no GPU: cannot load the NVIDIA driver: %s", dlerror());
}

bool driver_attach(void)
{
    return open_driver(RTLD_NOLOAD);
}

void *driver_symbol(const char *name)
{
    return system_dlsym()(handle, name);
}

void *driver_lookup(const char *base_name, int version, cuuint64_t flags)
{
    void *address = NULL;
    cuda_direct.cuGetProcAddress(base_name, &address, version, flags);
    return address;
}

bool driver_has(const void *function)
{
    return function != (const void *)missing_call;
}

bool driver_is_virtual(void)
{
    const bool found = driver_symbol("cushionVirtualHostKernel") != NULL;
    dlerror();
    return found;
}

bool driver_check(CUresult result, const char *call, struct error *error)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    cuda.cuGetErrorName(result, &name);
    return error_set(error, "%s failed with %s (%d)", call, name ? name : "an unknown error",
                     (int)result);
}

struct uuid_text driver_uuid_text(const CUuuid *uuid)
{
    struct uuid_text out;
    char *at = out.text;
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        const bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        at += sprintf(at, starts_group ? "-%02x" : "%02x", (unsigned char)uuid->bytes[i]);
    }
    return out;
}

CUstreamCaptureMode driver_relax_capture(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void driver_restore_capture(CUstreamCaptureMode mode)
{
    cuda.cuThreadExchangeStreamCaptureMode(&mode);
}

bool driver_enter(struct driver_visit *visit, CUcontext context, struct error *error)
{
    if (!DRIVER_CALL(error, cuCtxPushCurrent_v2, context))
        return false;
    visit->capture_mode = driver_relax_capture();
    return true;
}

void driver_leave(struct driver_visit *visit)
{
    CUcontext left;
    driver_restore_capture(visit->capture_mode);
    cuda.cuCtxPopCurrent_v2(&left);
}

CUresult driver_context_fault(CUcontext context)
{
    struct driver_visit visit;
    struct error ignored;
    if (!driver_enter(&visit, context, &ignored))
        return CUDA_SUCCESS;
    CUevent event;
    const CUresult fault = cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (fault == CUDA_SUCCESS)
        cuda.cuEventDestroy_v2(event);
    driver_leave(&visit);
    return fault;
}

CUresult driver_synchronize(CUcontext context)
{
    struct driver_visit visit;
    struct error ignored;
    if (!driver_enter(&visit, context, &ignored))
        return CUDA_ERROR_INVALID_CONTEXT;
    const CUresult result = cuda.cuCtxSynchronize();
    driver_leave(&visit);
    return result;
}

bool driver_write(CUdeviceptr to, const void *from, size_t size, struct error *error)
{
    CUstream stream;
    if (!DRIVER_CALL(error, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
        return false;
    const bool written = DRIVER_CALL(error, cuMemcpyHtoDAsync_v2, to, from, size, stream) &&
                         DRIVER_CALL(error, cuStreamSynchronize, stream);
    cuda.cuStreamDestroy_v2(stream);
    return written;
}

bool driver_share(void *memory, size_t size, uint64_t *address, struct error *error)
{
    return DRIVER_CALL(error, cuMemHostRegister_v2, memory, size, CU_MEMHOSTREGISTER_DEVICEMAP) &&
           DRIVER_CALL(error, cuMemHostGetDevicePointer_v2, (CUdeviceptr *)address, memory, 0);
}

unsigned long long driver_buffer_id(CUdeviceptr address)
{
    unsigned long long id = 0;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    cuda.cuPointerGetAttributes(1, &attribute, (void *[]){&id}, address);
    return id;
}
