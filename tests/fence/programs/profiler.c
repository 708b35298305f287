/* Does as Nsight Compute does: whoever opens the driver gets the library that defines dlopen,
 * except for this library itself, which it knows by the return address. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static int is_starting;

EXPORTED void *dlopen(const char *file, int mode)
{
    __typeof__(dlopen) *real = (__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen");
    Dl_info caller;
    Dl_info here;
    Dl_info definer;
    if (!file || strcmp(file, "libcuda.so.1") != 0 ||
        !dladdr(__builtin_return_address(0), &caller) || !dladdr(&is_starting, &here) ||
        caller.dli_fbase == here.dli_fbase)
        return real(file, mode);
    if (is_starting)
        abort(); /* the real one deadlocks */
    return dladdr((void *)dlopen, &definer) ? real(definer.dli_fname, mode) : NULL;
}

__attribute__((constructor)) static void start(void)
{
    void *(*volatile by_name)(const char *, int) = dlopen;
    is_starting = 1;
    is_starting = !by_name("libcuda.so.1", RTLD_NOW);
}
