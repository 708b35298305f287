#include "driver/blas.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "driver/symbols.h"

static const struct {
    const char *name;
    const char *library;
} calls[] = {
#define USE(name, library, ...) {#name, "lib" #library ".so"},
#define HOOK USE
#include "driver/blas.def"
};

#define MAJOR(major, ...) major,
static const int majors[] = {BLAS_VERSIONS(MAJOR)};

static void *_Atomic direct[BLAS_VERSION_COUNT][COUNT_OF(calls)];
static void *_Atomic next[BLAS_VERSION_COUNT][COUNT_OF(calls)];

void *blas_direct(enum blas_version version, enum blas_call call)
{
    if (direct[version][call])
        return direct[version][call];
    /* By name, since Python loads it where RTLD_NEXT does not look. It stays open for good. */
    char soname[64];
    snprintf(soname, sizeof soname, "%s.%d", calls[call].library, majors[version]);
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        direct[version][call] = system_dlsym()(library, calls[call].name);
    dlerror();
    return direct[version][call];
}

void *blas_next(enum blas_version version, enum blas_call call)
{
    if (next[version][call] || !blas_direct(version, call))
        return next[version][call];
    void *found = system_dlsym()(RTLD_NEXT, calls[call].name);
    dlerror();
    for (enum blas_version other = 0; other < BLAS_VERSION_COUNT; other++)
        if (found == blas_direct(other, call))
            found = NULL;
    return next[version][call] = found ? found : direct[version][call];
}
