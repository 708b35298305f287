/* A user's own LD_PRELOAD. It counts launches, and finds the real functions in both usual ways. */
#include <dlfcn.h>
#include <stdio.h>

#include "base/macros.h"
#include "driver/driver.h"

#define COUNTING_LAUNCH(name, library)                                                             \
    EXPORTED CUresult name(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,       \
                           unsigned by, unsigned bz, unsigned shared, CUstream stream,             \
                           void **arguments, void **extra)                                         \
    {                                                                                              \
        __typeof__(name) *real = dlsym(library, #name);                                            \
        fprintf(stderr, "user hook: " #name "\n");                                                 \
        return real(f, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra);                  \
    }
COUNTING_LAUNCH(cuLaunchKernel, RTLD_NEXT)
COUNTING_LAUNCH(cuLaunchKernel_ptsz, dlopen("libcuda.so.1", RTLD_NOW))

/* If RTLD_NEXT were resolved from Cushion's library, this would find itself and never return. */
EXPORTED int puts(const char *s)
{
    return ((__typeof__(puts) *)dlsym(RTLD_NEXT, "puts"))(s);
}

__attribute__((constructor)) static void greet(void)
{
    puts("user preload");
}
