#include "preload/loading.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "fence/remapping.h"
#include "inject/modules.h"
#include "inject/unreached.h"
#include "passes/rewrite.h"
#include "rollback/discovery.h"
#include "rollback/launch.h"

enum {
    IMAGE_FILE_LIMIT = 1 << 30
};

/* By handle. The driver may keep pointing at the text. */
static struct pointer_map loaded;
static pthread_mutex_t loaded_lock = PTHREAD_MUTEX_INITIALIZER;

struct job {
    const void *image;
    size_t size;
    CUdevice device;
    unsigned other_architectures[GPU_LIMIT + 1];
    struct rewrite_options options;
    struct rewritten *rewritten;
};

static bool find_architecture(CUdevice device, unsigned *architecture, struct error *error)
{
    int major;
    int minor;
    if (!DRIVER_CALL(error, cuDeviceGetAttribute, &major,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ||
        !DRIVER_CALL(error, cuDeviceGetAttribute, &minor,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        return false;
    *architecture = (unsigned)(10 * major + minor);
    return true;
}

/* One library serves every GPU, and they may differ. */
static bool find_architectures(struct job *job, struct error *error)
{
    int count;
    if (cuda.cuCtxGetDevice(&job->device) != CUDA_SUCCESS)
        job->device = 0;
    if (!find_architecture(job->device, &job->options.architecture, error) ||
        !DRIVER_CALL(error, cuDeviceGetCount, &count))
        return false;
    job->options.other_architectures = job->other_architectures;
    unsigned *next = job->other_architectures;
    for (CUdevice device = 0; device < count && device < GPU_LIMIT; device++) {
        if (!find_architecture(device, next, error))
            return false;
        next += *next != job->options.architecture;
    }
    *next = 0;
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

/* Keeps the text that it had, unless there is a new one. */
static enum pass_result rewrite(struct job *job, struct error *error)
{
    struct image_ptx ptx;
    const enum pass_result result =
        rewrite_module(job->image, job->size, &job->options, &ptx, error);
    if (result == PASS_CHANGED) {
        free(job->rewritten->text);
        job->rewritten->text = ptx.text;
    }
    return result;
}

/* A kernel that gained registers might no longer launch, so the passes are told what each had. */
static bool rewrite_within_registers(struct job *job, struct error *error)
{
    CUlibrary *original = &job->rewritten->original;
    unsigned *count = &job->options.kernel_count;
    if (!DRIVER_CALL(error, cuLibraryLoadData, original, job->image, NULL, NULL, 0, NULL, NULL,
                     0) ||
        !DRIVER_CALL(error, cuLibraryGetKernelCount, count, *original))
        return false;
    struct kernel_registers *list = calloc(*count + 1, sizeof *list);
    job->options.kernels = list;
    const bool done = list_registers(*original, job->device, list, *count, error) &&
                      rewrite(job, error) == PASS_CHANGED;
    free(list);
    return done;
}

static void pass_over(const struct job *job, const struct error *reason)
{
    ledger_own_entry()->passed_over = *reason;
    struct image_ptx ptx;
    struct error lack;
    if (image_extract_ptx(job->image, job->size, job->options.architecture, &ptx, &lack) ==
        IMAGE_NO_PTX)
        inject_note_unreached(job->image, &lack);
    free(ptx.text);
}

static bool must_be_loaded(const struct rewritten *rewritten)
{
    return rewritten->has_faults || rewritten->is_marked;
}

/* False if a module with marks cannot be given its checkpoints. */
static bool add_checkpoints_to(struct job *job, struct error *error)
{
    struct checkpointing *wanted = &job->options.checkpointing;
    const enum marking marking =
        rollback_find_marks(job->image, job->size, job->options.architecture, error);
    job->rewritten->is_marked = marking != UNMARKED;
    const bool tries =
        marking == MARKED || (marking == UNMARKED && wanted->scope == CHECKPOINT_AUTO);
    if (tries && rewrite(job, error) == PASS_CHANGED)
        return true;
    *wanted = (struct checkpointing){0};
    return marking == UNMARKED;
}

/* False if checkpoints or faults could not be added. What cannot be remapped is left to the
 * partition. */
static bool run_passes(struct job *job, const struct injector *injector, bool remaps,
                       struct error *error)
{
    struct rewritten *rewritten = job->rewritten;
    if (!find_architectures(job, error))
        return !injector;
    if (job->options.checkpointing.scope != CHECKPOINT_OFF && !add_checkpoints_to(job, error))
        return false;
    if (injector) {
        job->options.injection =
            (struct injection){.faults = &injector->faults, .real_card = injector->real_card};
        const enum pass_result result = rewrite(job, error);
        if (result == PASS_FAILED)
            return false;
        rewritten->has_faults = result == PASS_CHANGED && strstr(rewritten->text, INJECTION_SYMBOL);
        if (result == PASS_CHANGED && !rewritten->has_faults)
            error_set(error, "they apply to none of the module's kernels");
        if (rewritten->has_faults) {
            ledger_own_entry()->applied |= inject_faults_in(rewritten->text);
        } else {
            pass_over(job, error);
            job->options.injection = (struct injection){0};
        }
    }
    job->options.remaps = remaps;
    job->options.remaps = remaps && rewrite(job, error) == PASS_CHANGED;
    /* Only now, because most modules stay as they are and need not be loaded twice. */
    if (!rewritten->text || driver_is_virtual() || rewrite_within_registers(job, error))
        return true;
    if (must_be_loaded(rewritten))
        return false;
    loading_release(rewritten);
    return true;
}

CUresult loading_begin(const void *image, const char *path, struct rewritten *rewritten)
{
    const struct injector *injector = injector_get();
    if (injector && !injector->in_kernels)
        injector = NULL;
    const bool remaps = remapping_is_foreseen();
    *rewritten = (struct rewritten){0};
    struct job job = {.size = IMAGE_SIZE_UNKNOWN, .rewritten = rewritten};
    const struct checkpointing *checkpointing = rollback_options();
    if (checkpointing->scope == CHECKPOINT_AUTO)
        rollback_is_active = true;
    if (checkpointing->scope == CHECKPOINT_AUTO || rollback_may_be_marked(image))
        job.options.checkpointing = *checkpointing;
    if (!injector && !remaps && job.options.checkpointing.scope == CHECKPOINT_OFF)
        return CUDA_SUCCESS;
    struct error error;
    char *file = path ? file_read(path, IMAGE_FILE_LIMIT, &job.size, &error) : NULL;
    job.image = file ? file : image;
    if (!job.image)
        return CUDA_SUCCESS; /* the driver will say what is wrong */
    const CUstreamCaptureMode mode = driver_relax_capture();
    const bool done = run_passes(&job, injector, remaps, &error);
    driver_restore_capture(mode);
    free(file);
    if (done)
        return CUDA_SUCCESS;
    const bool is_marked = rewritten->is_marked;
    loading_release(rewritten);
    return is_marked ? rollback_refuse("a module with checkpoints", &error)
                     : injector_refuse(&error);
}

static CUresult remember(const void *handle, const struct rewritten *rewritten)
{
    struct rewritten dead = loading_detach(handle); /* it ended with its context */
    loading_release(&dead);
    struct rewritten *kept = malloc(sizeof *kept);
    if (kept)
        *kept = *rewritten;
    pthread_mutex_lock(&loaded_lock);
    const bool added = kept && pointer_map_add(&loaded, handle, kept);
    pthread_mutex_unlock(&loaded_lock);
    if (!added)
        free(kept);
    return added ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* The driver may be too old for the PTX. Without faults or marks, the machine code will do. */
static CUresult give_up(CUresult result, struct rewritten *rewritten)
{
    const bool stands = must_be_loaded(rewritten);
    struct error error;
    if (rewritten->is_marked && !driver_check(result, "loading its rewritten PTX", &error))
        rollback_refuse("a module with checkpoints", &error);
    loading_release(rewritten);
    return stands ? result : CUDA_SUCCESS;
}

CUresult loading_end_module(CUresult result, const CUmodule *module, struct rewritten *rewritten)
{
    if (result != CUDA_SUCCESS)
        return give_up(result, rewritten);
    result = remember(*module, rewritten);
    if (result == CUDA_SUCCESS && strstr(rewritten->text, NOTES_MARK))
        result = rollback_add_code(*module, false, rewritten->text);
    return result == CUDA_SUCCESS && rewritten->has_faults ? inject_add_module(*module) : result;
}

/* A library is compiled at its first use, when it would be too late to turn back. */
static CUresult compile_now(CUlibrary library)
{
    CUdevice device = 0;
    CUkernel kernel;
    int registers;
    cuda.cuCtxGetDevice(&device);
    const CUresult result = cuda.cuLibraryEnumerateKernels(&kernel, 1, library);
    return result != CUDA_SUCCESS
               ? result
               : cuda.cuKernelGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel, device);
}

CUresult loading_end_library(CUresult result, const CUlibrary *library, struct rewritten *rewritten)
{
    if (result == CUDA_SUCCESS && !rewritten->has_faults) {
        const CUstreamCaptureMode mode = driver_relax_capture();
        if ((result = compile_now(*library)) != CUDA_SUCCESS)
            cuda.cuLibraryUnload(*library);
        driver_restore_capture(mode);
    }
    if (result != CUDA_SUCCESS)
        return give_up(result, rewritten);
    result = remember(*library, rewritten);
    if (result == CUDA_SUCCESS && strstr(rewritten->text, NOTES_MARK))
        result = rollback_add_code(*library, true, rewritten->text);
    return result == CUDA_SUCCESS && rewritten->has_faults ? inject_add_library(*library) : result;
}

struct rewritten loading_detach(const void *module_or_library)
{
    pthread_mutex_lock(&loaded_lock);
    struct rewritten *kept = pointer_map_take(&loaded, module_or_library);
    pthread_mutex_unlock(&loaded_lock);
    const struct rewritten rewritten = kept ? *kept : (struct rewritten){0};
    free(kept);
    rollback_forget(module_or_library);
    if (rewritten.has_faults)
        inject_forget(module_or_library);
    return rewritten;
}

void loading_release(struct rewritten *rewritten)
{
    if (rewritten->original)
        cuda.cuLibraryUnload(rewritten->original);
    free(rewritten->text);
    *rewritten = (struct rewritten){0};
}
