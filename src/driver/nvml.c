#include "driver/nvml.h"

#include <dlfcn.h>
#include <signal.h>

#include "base/options.h"
#include "base/paths.h"

#define LIBRARY "libnvidia-ml.so.1"

struct nvml_calls nvml;

static void *library;
static bool is_virtual;

static nvmlReturn_t lacking(void)
{
    return NVML_ERROR_FUNCTION_NOT_FOUND;
}

void *nvml_symbol(const char *name)
{
    void *function = dlsym(library, name);
    return function ? function : (void *)lacking;
}

bool nvml_is_virtual(void)
{
    return is_virtual;
}

bool nvml_check(nvmlReturn_t result, const char *action, struct error *error)
{
    return result == NVML_SUCCESS ||
           error_set(error, "cannot %s: %s%s", action, nvml.nvmlErrorString(result),
                     result == NVML_ERROR_NO_PERMISSION ? "; that needs root"
                     : result == NVML_ERROR_GPU_IS_LOST ? "; the machine must be restarted"
                                                        : "");
}

/* Threads that NVML starts must not take the signals that the caller waits for. */
static nvmlReturn_t initialise(void)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const nvmlReturn_t result = nvml.nvmlInit_v2();
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return result;
}

bool nvml_load(struct error *error)
{
    static bool is_ready;
    if (is_ready)
        return true;
    struct path path = {LIBRARY};
    is_virtual = option_get(OPTION_VIRTUAL);
    if (is_virtual && !path_of_library(&path, "virtual/" LIBRARY, error))
        return false;
    if (!(library = dlopen(path.text, RTLD_NOW)))
        return error_set(error, "cannot load NVML: %s", dlerror());
#define USE(name) nvml.name = nvml_symbol(#name);
#include "driver/nvml.def"
    return is_ready = nvml_check(initialise(), "start NVML", error);
}
