#include "inject/modules.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/pointer_map.h"
#include "passes/rewrite.h"
#include "report/ledger.h"

enum {
    IMAGE_FILE_LIMIT = 1 << 30
};

struct loaded {
    CUlibrary library;    /* NULL for a module */
    unsigned long serial; /* a site has armed those up to its `libraries_armed` */
    struct rewritten rewritten; /* the driver may keep pointing at the text */
};

static struct pointer_map all_loaded;
static unsigned long last_serial;

static bool find_architecture(CUdevice *device, unsigned *architecture, struct error *error)
{
    int major;
    int minor;
    if (cuda.cuCtxGetDevice(device) != CUDA_SUCCESS)
        *device = 0;
    if (!DRIVER_CALL(error, cuDeviceGetAttribute, &major,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, *device) ||
        !DRIVER_CALL(error, cuDeviceGetAttribute, &minor,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, *device))
        return false;
    *architecture = (unsigned)(10 * major + minor);
    return true;
}

static bool list_registers(CUlibrary library, CUdevice device, struct kernel_registers *list,
                           unsigned count, struct error *error)
{
    CUkernel *kernels = calloc(count + 1, sizeof(CUkernel));
    bool listed = kernels && list
                      ? DRIVER_CALL(error, cuLibraryEnumerateKernels, kernels, count, library)
                      : error_set(error, "out of memory");
    for (unsigned i = 0; listed && i < count; i++)
        listed = DRIVER_CALL(error, cuKernelGetName, &list[i].kernel, kernels[i]) &&
                 DRIVER_CALL(error, cuKernelGetAttribute, (int *)&list[i].registers,
                             CU_FUNC_ATTRIBUTE_NUM_REGS, kernels[i], device);
    free(kernels);
    return listed;
}

/* A kernel that gained registers might no longer launch, so the pass is told what each had. */
static enum pass_result rewrite_within_registers(const void *image, size_t size, CUdevice device, struct rewrite_options *options,
                                                 CUlibrary *original, struct image_ptx *ptx, struct error *error)
{
    unsigned *count = &options->injection.kernel_count;
    if (!DRIVER_CALL(error, cuLibraryLoadData, original, image, NULL, NULL, 0, NULL, NULL, 0) ||
        !DRIVER_CALL(error, cuLibraryGetKernelCount, count, *original))
        return PASS_FAILED;
    struct kernel_registers *list = calloc(*count + 1, sizeof *list);
    options->injection.kernels = list;
    const enum pass_result result = list_registers(*original, device, list, *count, error)
                                        ? rewrite_module(image, size, options, ptx, error)
                                        : PASS_FAILED;
    free(list);
    return result;
}

static enum pass_result rewrite(const struct injector *injector, const void *image, size_t size,
                                struct rewritten *rewritten, struct error *error)
{
    CUdevice device;
    struct image_ptx ptx;
    struct rewrite_options options = {.injection = {.faults = &injector->faults, .real_card = injector->real_card}};
    if (!find_architecture(&device, &options.architecture, error))
        return PASS_FAILED;
    enum pass_result result = rewrite_module(image, size, &options, &ptx, error);
    /* Only now, because most modules have nothing to instrument and need not be loaded twice. */
    if (result == PASS_CHANGED && injector->real_card) {
        free(ptx.text);
        result = rewrite_within_registers(image, size, device, &options, &rewritten->original, &ptx, error);
    }
    rewritten->text = result == PASS_CHANGED ? ptx.text : NULL;
    return result;
}

CUresult inject_load_begin(const void *image, const char *path, struct rewritten *rewritten)
{
    const struct injector *injector = injector_get();
    *rewritten = (struct rewritten){0};
    if (!injector || !injector->in_kernels)
        return CUDA_SUCCESS;
    struct error error;
    size_t size = IMAGE_SIZE_UNKNOWN;
    char *file = path ? file_read(path, IMAGE_FILE_LIMIT, &size, &error) : NULL;
    if (!image && !file)
        return CUDA_SUCCESS; /* the driver will say what is wrong */
    CUstreamCaptureMode mode = driver_relax_capture();
    const enum pass_result result = rewrite(injector, file ? file : image, size, rewritten, &error);
    driver_restore_capture(mode);
    free(file);
    if (result == PASS_CHANGED)
        return CUDA_SUCCESS;
    inject_release(rewritten);
    if (result == PASS_FAILED)
        return injector_refuse(&error);
    ledger_own_entry()->passed_over = error;
    return CUDA_SUCCESS;
}

/* Without a context there is nothing to arm, and the program's own call will fail. */
static CUresult with_site(bool (*arm)(struct injection_site *, void *, struct error *),
                          void *argument)
{
    CUcontext context = NULL;
    struct driver_visit visit;
    struct error error;
    if (cuda.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context ||
        !driver_enter(&visit, context, &error))
        return CUDA_SUCCESS;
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
           injector_write(symbol, &site->state, sizeof site->state, error);
}

struct arming {
    const struct injection_site *site;
    struct error *error;
};

static bool arm_library(void *value, void *argument)
{
    const struct loaded *loaded = value;
    const struct arming *arming = argument;
    CUdeviceptr symbol;
    return !loaded->library || loaded->serial <= arming->site->libraries_armed ||
           (DRIVER_CALL(arming->error, cuLibraryGetGlobal, &symbol, NULL, loaded->library,
                        INJECTION_SYMBOL) &&
            injector_write(symbol, &arming->site->state, sizeof(CUdeviceptr), arming->error));
}

static bool arm_libraries(struct injection_site *site, void *unused, struct error *error)
{
    (void)unused;
    if (site->libraries_armed != last_serial &&
        !pointer_map_all(&all_loaded, arm_library, &(struct arming){site, error}))
        return false;
    site->libraries_armed = last_serial;
    return true;
}

static CUresult remember(CUresult result, const void *handle, CUlibrary library, struct rewritten *rewritten)
{
    if (result != CUDA_SUCCESS) {
        inject_release(rewritten);
        return result;
    }
    struct loaded *loaded = malloc(sizeof *loaded);
    injector_lock();
    struct loaded *dead = pointer_map_take(&all_loaded, handle); /* it ended with its context */
    const bool added = loaded && pointer_map_add(&all_loaded, handle, loaded);
    if (added)
        *loaded = (struct loaded){library, ++last_serial, *rewritten};
    injector_unlock();
    if (dead)
        inject_release(&dead->rewritten);
    free(dead);
    if (added) {
        ledger_own_entry()->instrumented++;
        return CUDA_SUCCESS;
    }
    free(loaded);
    return injector_refuse(&(struct error){"out of memory"});
}

CUresult inject_module_end(CUresult result, const CUmodule *module, struct rewritten *rewritten)
{
    if (!rewritten->text)
        return result;
    result = remember(result, result == CUDA_SUCCESS ? *module : NULL, NULL, rewritten);
    return result == CUDA_SUCCESS ? with_site(arm_module, *module) : result;
}

CUresult inject_library_end(CUresult result, const CUlibrary *library, struct rewritten *rewritten)
{
    CUlibrary handle = result == CUDA_SUCCESS ? *library : NULL;
    return rewritten->text ? remember(result, handle, handle, rewritten) : result;
}

CUresult inject_arm_libraries(void)
{
    return injector_get() ? with_site(arm_libraries, NULL) : CUDA_SUCCESS;
}

struct rewritten inject_detach(const void *module_or_library)
{
    if (!injector_get())
        return (struct rewritten){0};
    injector_lock();
    struct loaded *loaded = pointer_map_take(&all_loaded, module_or_library);
    injector_unlock();
    const struct rewritten rewritten = loaded ? loaded->rewritten : (struct rewritten){0};
    free(loaded);
    return rewritten;
}

void inject_release(struct rewritten *rewritten)
{
    if (rewritten->original)
        cuda.cuLibraryUnload(rewritten->original);
    free(rewritten->text);
    *rewritten = (struct rewritten){0};
}
