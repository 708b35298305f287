/* Does as Nsight Compute does: whoever opens the driver gets the library that defines dlopen. */
#include <dlfcn.h>
#include <string.h>

#include "base/macros.h"

EXPORTED void *dlopen(const char *file, int mode)
{
    __typeof__(dlopen) *real = (__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen");
    Dl_info own;
    if (file && strcmp(file, "libcuda.so.1") == 0 && dladdr((void *)dlopen, &own))
        return real(own.dli_fname, mode);
    return real(file, mode);
}
