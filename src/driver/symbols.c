#include "driver/symbols.h"

#include <dlfcn.h>

dlsym_function *system_dlsym(void)
{
    /* Asking for a version passes over the unversioned dlsym of any preloaded library. */
    return (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
}
