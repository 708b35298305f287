#include "driver/libraries.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "driver/symbols.h"

enum {
    MAJOR_LIMIT = 16
};

static const struct {
    const char *name;
    const char *library;
} calls[] = {
#define USE(name, library, ...) {#name, "lib" #library ".so"},
#define HOOK USE
#include "driver/libraries.def"
};

static void *_Atomic direct[COUNT_OF(calls)][MAJOR_LIMIT];
static void *_Atomic next[COUNT_OF(calls)][MAJOR_LIMIT];

void *library_direct(enum library_call call, int major)
{
    if (direct[call][major])
        return direct[call][major];
    /* By name, since Python loads it where RTLD_NEXT does not look. It stays open for good. */
    char soname[64];
    snprintf(soname, sizeof soname, "%s.%d", calls[call].library, major);
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        direct[call][major] = system_dlsym()(library, calls[call].name);
    dlerror();
    return direct[call][major];
}

void *library_next(enum library_call call, int major)
{
    if (next[call][major] || !library_direct(call, major))
        return next[call][major];
    void *found = system_dlsym()(RTLD_NEXT, calls[call].name);
    dlerror();
    /* Another version or part of the library is no wrapper. */
    Dl_info info;
    const size_t stem = strcspn(calls[call].library, ".");
    const bool is_wrapper = found && dladdr(found, &info) &&
                            strncmp(basename(info.dli_fname), calls[call].library, stem) != 0;
    void *chosen = is_wrapper ? found : library_direct(call, major);
    next[call][major] = chosen;
    return chosen;
}
