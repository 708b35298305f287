#include "inject/modules.h"

#include <stdlib.h>

#include "base/pointer_map.h"
#include "report/ledger.h"

struct library {
    CUlibrary handle;
    unsigned long serial; /* a site has armed those up to its `libraries_armed` */
};

static struct pointer_map libraries;
static unsigned long last_serial;

/* Without a context there is nothing to arm, and the program's own call will fail. */
static CUresult with_site(bool (*arm)(struct injection_site *, void *, struct error *),
                          void *argument)
{
    CUcontext context = NULL;
    struct driver_visit visit;
    struct error error;
    if (cuda.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context)
        return CUDA_SUCCESS;
    if (!driver_enter(&visit, context, &error))
        return injector_refuse(&error);
    injector_lock();
    struct injection_site *site = injector_site(&error);
    const bool armed = site && (!site->state || arm(site, argument, &error));
    injector_unlock();
    driver_leave(&visit);
    if (armed)
        return CUDA_SUCCESS;
    const CUresult fault = driver_context_fault(context);
    return fault != CUDA_SUCCESS ? fault : injector_refuse(&error);
}

static bool arm_module(struct injection_site *site, void *module, struct error *error)
{
    CUdeviceptr symbol;
    return DRIVER_CALL(error, cuModuleGetGlobal_v2, &symbol, NULL, module, INJECTION_SYMBOL) &&
           driver_write(symbol, &site->state, sizeof site->state, error);
}

struct arming {
    const struct injection_site *site;
    struct error *error;
};

static bool arm_library(void *value, void *argument)
{
    const struct library *library = value;
    const struct arming *arming = argument;
    CUdeviceptr symbol;
    return library->serial <= arming->site->libraries_armed ||
           (DRIVER_CALL(arming->error, cuLibraryGetGlobal, &symbol, NULL, library->handle,
                        INJECTION_SYMBOL) &&
            driver_write(symbol, &arming->site->state, sizeof(CUdeviceptr), arming->error));
}

static bool arm_libraries(struct injection_site *site, void *unused, struct error *error)
{
    (void)unused;
    if (site->libraries_armed != last_serial &&
        !pointer_map_all(&libraries, arm_library, &(struct arming){site, error}))
        return false;
    site->libraries_armed = last_serial;
    return true;
}

CUresult inject_add_module(CUmodule module)
{
    ledger_own_entry()->instrumented++;
    return with_site(arm_module, module);
}

CUresult inject_add_library(CUlibrary handle)
{
    struct library *library = malloc(sizeof *library);
    injector_lock();
    const bool added = library && pointer_map_add(&libraries, handle, library);
    if (added)
        *library = (struct library){handle, ++last_serial};
    injector_unlock();
    if (!added) {
        free(library);
        return injector_refuse(&(struct error){"out of memory"});
    }
    ledger_own_entry()->instrumented++;
    return CUDA_SUCCESS;
}

void inject_forget(const void *module_or_library)
{
    injector_lock();
    free(pointer_map_take(&libraries, module_or_library));
    injector_unlock();
}

CUresult inject_arm_libraries(void)
{
    return injector_get() ? with_site(arm_libraries, NULL) : CUDA_SUCCESS;
}
