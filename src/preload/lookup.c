#include "preload/lookup.h"

#include <dlfcn.h>
#include <string.h>

#include "preload/blas.h"
#include "preload/hooks.h"
#include "preload/unknown.h"

/* `direct` is the driver's own function, and `given` what the caller would have got without us.
 * They differ when the user's own LD_PRELOAD steps in, and then our hook must call that. */
static void *intercept(const struct hook *hook, const char *name, void *direct, void *given)
{
    if (!hook)
        return unknown_guard(name, given);
    if (given != direct && given != hook->function)
        *hook_slot(hook, &cuda) = given;
    return hook->function;
}

static void *ask_driver(const char *name, int version, cuuint64_t flags)
{
    void *address = NULL;
    cuda_direct.cuGetProcAddress(name, &address, version, flags);
    return address;
}

/* By version and flags, since under a profiler the answers are not the driver's exported addresses. */
CUresult lookup_answer(const char *name, void **address, int version, cuuint64_t flags)
{
    if (!*address)
        return CUDA_SUCCESS;
    const struct hook *hook =
        hook_for_version(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (!hook && !unknown_reaches_sms(name))
        return CUDA_SUCCESS;
    void *direct = ask_driver(name, version, flags);
    if (version > CUDA_VERSION && direct != ask_driver(name, CUDA_VERSION, flags))
        *address = unknown_guard(name, *address); /* a version of the call that is newer than ours */
    else
        *address = intercept(hook, name, direct, *address);
    return CUDA_SUCCESS;
}

/* ASan calls dlsym before it has set itself up. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize_address))

/* The next preloaded library's dlsym, or the C library's. */
BEFORE_SANITIZERS static dlsym_function *next_dlsym(void)
{
    static dlsym_function *_Atomic next;
    if (!next)
        next = (dlsym_function *)system_dlsym()(RTLD_NEXT, "dlsym");
    return next;
}

static void *find_driver_call(void *handle, const char *name)
{
    const struct hook *hook = hook_named(name);
    /* Our own export must not make a program believe that it has a driver. */
    if (handle == RTLD_DEFAULT && hook) {
        if (driver_attach() && driver_has(*hook_slot(hook, &cuda_direct)))
            return hook->function;
        handle = RTLD_NEXT;
    }
    void *given = next_dlsym()(handle, name);
    if (!given || !driver_attach() || (hook && !driver_has(*hook_slot(hook, &cuda_direct))))
        return given;
    return intercept(hook, name, system_dlsym()(handle, name), given);
}

static void *find_blas_call(void *handle, const char *name)
{
    void *given = next_dlsym()(handle == RTLD_DEFAULT ? RTLD_NEXT : handle, name);
    return given ? blas_intercept(name, given) : NULL;
}

BEFORE_SANITIZERS dlsym_function *lookup_route(void *handle, const char *name)
{
    /* RTLD_NEXT is how a library below us finds the real function, so it is never redirected. */
    if (handle == RTLD_NEXT || !name || name[0] != 'c' || name[1] != 'u')
        return next_dlsym();
    if (hook_named(name) || unknown_reaches_sms(name))
        return find_driver_call;
    return blas_is_hooked(name) ? find_blas_call : next_dlsym();
}
