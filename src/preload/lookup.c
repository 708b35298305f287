#include "preload/lookup.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "preload/hooks.h"
#include "preload/imports.h"
#include "preload/library_hooks.h"
#include "preload/unlisted.h"

/* `direct` is the driver's own function, and `given` what the caller would have got without us.
 * They differ when the user's own LD_PRELOAD steps in, and then our hook must call that. */
static void *intercept(const struct hook *hook, const char *name, void *direct, void *given)
{
    if (!hook)
        return unlisted_guard(name, given);
    if (given != direct && given != hook->function)
        *hook_slot(hook, &cuda) = given;
    return hook->function;
}

/* By version and flags, since under a profiler the answers are not the driver's exported addresses.
 */
CUresult lookup_answer(const char *name, void **address, int version, cuuint64_t flags)
{
    if (!*address)
        return CUDA_SUCCESS;
    const struct hook *hook =
        hook_for_version(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    void *direct = hook ? driver_lookup(name, version, flags) : NULL;
    const bool is_newer =
        hook && version > CUDA_VERSION && direct != driver_lookup(name, CUDA_VERSION, flags);
    *address = intercept(is_newer ? NULL : hook, name, direct, *address);
    return CUDA_SUCCESS;
}

/* The next preloaded library's dlsym, or the C library's. */
BEFORE_SANITIZERS static dlsym_function *next_dlsym(void)
{
    static dlsym_function *_Atomic next;
    if (!next)
        next = (dlsym_function *)system_dlsym()(RTLD_NEXT, "dlsym");
    return next;
}

/* From here RTLD_DEFAULT has not the caller's scope, and it finds our own exports, which must not
 * make a program believe that it has CUDA. So these two look in the loaded library itself. */
static void *find_driver_call(void *handle, const char *name)
{
    const bool attached = driver_attach();
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) {
        void *direct = attached ? driver_symbol(name) : NULL;
        return direct ? intercept(hook_named(name), name, direct, direct)
                      : next_dlsym()(RTLD_NEXT, name);
    }
    void *direct = attached && driver_symbol(name) ? system_dlsym()(handle, name) : NULL;
    void *given = next_dlsym()(handle, name);
    return given && direct ? intercept(hook_named(name), name, direct, given) : given;
}

static void *find_library_call(void *handle, const char *name)
{
    handle = handle == RTLD_DEFAULT ? RTLD_NEXT : handle;
    void *given = next_dlsym()(handle, name);
    if (!given && handle != RTLD_NEXT)
        return NULL;
    void *hook = library_hook_for(name, given);
    return hook ? hook : next_dlsym()(RTLD_NEXT, name); /* again, to leave the reason in dlerror */
}

static bool is_preloaded(const void *code)
{
    Dl_info object;
    const char *list = getenv("LD_PRELOAD");
    return list && dladdr(code, &object) && strstr(list, basename(object.dli_fname));
}

/* OptiX is told by its one entry point and not by its library, which profilers load in any case.
 * They define that name themselves. */
static void note_optix(const char *name, const void *caller)
{
    if (strcmp(name, "optixQueryFunctionTable") != 0)
        return;
    if (!symbols_share_object(caller, symbol_behind_ours(name, caller)))
        imports_note_unfenceable("OptiX");
}

BEFORE_SANITIZERS dlsym_function *lookup_route(void *handle, const char *name, const void *caller)
{
    /* ASan looks up opendir and its like before it can run checked code. */
    if (name && name[0] == 'o' && name[1] == 'p' && name[2] == 't')
        note_optix(name, caller);
    /* RTLD_NEXT is how a preloaded library below us finds the real function. */
    if (!name || name[0] != 'c' || name[1] != 'u' || (handle == RTLD_NEXT && is_preloaded(caller)))
        return next_dlsym();
    if (is_driver_name(name))
        return hook_named(name) || unlisted_reach(name) != REACHES_NOTHING ? find_driver_call
                                                                           : next_dlsym();
    return handle != RTLD_NEXT && library_hook_exists(name) ? find_library_call : next_dlsym();
}
