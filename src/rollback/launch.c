#include "rollback/launch.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "report/ledger.h"
#include "rollback/kernels.h"

enum {
    PARAMETER_LIMIT = 64
};

atomic_bool rollback_is_active;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t user; /* the process that has launched; the driver does not work in its children */

CUresult rollback_refuse(const char *what, const struct error *reason)
{
    struct error refusal = *reason;
    error_wrap(&refusal, "refused %.300s", what);
    ledger_refuse(&refusal);
    return CUDA_ERROR_NOT_PERMITTED;
}

static void note_deaths(void)
{
    if (user != getpid() || pthread_mutex_trylock(&lock) != 0)
        return;
    backups_note_deaths();
    pthread_mutex_unlock(&lock);
}

CUresult rollback_add_code(void *handle, bool is_library, const char *text)
{
    struct error error;
    const CUstreamCaptureMode mode = driver_relax_capture();
    pthread_mutex_lock(&lock);
    rollback_is_active = true;
    const bool added = kernels_add_code(handle, is_library, text, &error);
    pthread_mutex_unlock(&lock);
    driver_restore_capture(mode);
    return added ? CUDA_SUCCESS : rollback_refuse("a module with checkpoints", &error);
}

void rollback_forget(const void *module_or_library)
{
    if (!rollback_is_active)
        return;
    pthread_mutex_lock(&lock);
    kernels_forget_code(module_or_library);
    pthread_mutex_unlock(&lock);
}

/* The start of the allocation that an argument points into, or 0 if that is not known. */
static CUdeviceptr allocation_of(const struct kernel *kernel, const struct kernel_call *call,
                                 unsigned number)
{
    const char *argument = call->arguments ? call->arguments[number] : NULL;
    size_t offset;
    size_t size;
    for (void *const *extra = call->extra; !argument && extra && *extra != CU_LAUNCH_PARAM_END;
         extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[1] &&
            cuda.cuFuncGetParamInfo(kernel->function, number, &offset, &size) == CUDA_SUCCESS)
            argument = (const char *)extra[1] + offset;
    CUdeviceptr pointer = 0;
    CUdeviceptr start = 0;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_RANGE_START_ADDR;
    if (argument)
        memcpy(&pointer, argument, sizeof pointer);
    if (pointer)
        cuda.cuPointerGetAttributes(1, &attribute, (void *[]){&start}, pointer);
    return start;
}

/* A kernel may reach anywhere in an allocation, so two arguments are apart only in different ones.
 */
static bool may_overlap(const CUdeviceptr *allocations, uint64_t some, uint64_t others)
{
    for (uint64_t left = some; left; left &= left - 1) {
        const int one = __builtin_ctzll(left);
        for (uint64_t rest = others & ~(1ULL << one); rest; rest &= rest - 1) {
            const CUdeviceptr other = allocations[__builtin_ctzll(rest)];
            if (!other || !allocations[one] || other == allocations[one])
                return true;
        }
    }
    return false;
}

/* The program sets this limit on its own kernel, and without knowing of the block's state. */
static void follow_shared_limit(const struct kernel *kernel, CUfunction chosen, unsigned asked)
{
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0;
    int own = 0;
    if (asked > 0 && cuda.cuFuncGetAttribute(&own, limit, chosen) == CUDA_SUCCESS &&
        asked > (unsigned)own &&
        cuda.cuFuncGetAttribute(&allowed, limit, kernel->function) == CUDA_SUCCESS &&
        asked <= (unsigned)allowed + BLOCK_STATE_ROOM + ROLLS_BYTES)
        cuda.cuFuncSetAttribute(chosen, limit, (int)asked);
}

/* Returns the copy to run, or NULL. `is_final` is false if the arguments may yet change. */
static CUfunction choose(struct kernel *kernel, struct backups *backups,
                         const struct kernel_call *call, bool is_final, struct error *error)
{
    CUdeviceptr allocations[PARAMETER_LIMIT] = {0};
    for (uint64_t left = kernel->read | kernel->written | kernel->deferred; left; left &= left - 1)
        allocations[__builtin_ctzll(left)] =
            allocation_of(kernel, call, (unsigned)__builtin_ctzll(left));
    if (may_overlap(allocations, kernel->deferred, kernel->read | kernel->written)) {
        error_set(error,
                  "its atomics must wait for the commit, but may be in the same allocation as "
                  "other memory that it uses");
        if (kernel->unprotected)
            snprintf(kernel->record->remark, sizeof kernel->record->remark,
                     "some launches were not protected: %.200s", error->message);
        return kernel->unprotected;
    }
    const bool is_apart =
        is_final && kernel->unlogged && !may_overlap(allocations, kernel->written, kernel->read);
    const bool logs = kernel->logs != LOGS_NEVER && !(is_apart && kernel->logs == LOGS_IF_ALIASED);
    kernel->record->logged_launches += logs;
    kernel->record->thread_bytes =
        MAX(kernel->record->thread_bytes, kernel->thread_bytes[is_apart]);
    if (logs && !backups_add_spill(backups, error))
        return NULL;
    return is_apart ? kernel->unlogged : kernel->function;
}

static CUresult prepare_locked(CUfunction *function, const struct kernel_call *call, bool is_final,
                               CUcontext context)
{
    struct error error;
    struct backups *backups;
    if (!kernels_arm(&backups, &error)) {
        const CUresult fault = driver_context_fault(context);
        return fault != CUDA_SUCCESS ? fault : rollback_refuse("work with checkpoints", &error);
    }
    if (backups && !user &&
        atexit(note_deaths) == 0) /* now, so that it runs before the runtime's */
        user = getpid();
    struct kernel *kernel = call && call->function ? kernels_find(call->function) : NULL;
    if (!kernel)
        return CUDA_SUCCESS;
    kernel->record->launches++;
    if (kernel->status == KERNEL_UNPROTECTED || !backups)
        return CUDA_SUCCESS;
    error_set(&error, "%s", kernel->record->remark);
    CUfunction chosen =
        kernel->status == KERNEL_PROTECTED ? choose(kernel, backups, call, is_final, &error) : NULL;
    if (!chosen || (chosen != kernel->function && !function)) {
        char what[sizeof "kernel " + sizeof kernel->record->name];
        snprintf(what, sizeof what, "kernel %s", kernel->record->name);
        return rollback_refuse(what, &error);
    }
    follow_shared_limit(kernel, chosen, call->config->sharedMemBytes);
    if (chosen != kernel->function)
        *function = chosen;
    return CUDA_SUCCESS;
}

/* Without a context the program's own call will fail. */
static CUresult prepare(CUfunction *function, const struct kernel_call *call, bool is_final)
{
    CUcontext context = NULL;
    if (cuda.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context)
        return CUDA_SUCCESS;
    const CUstreamCaptureMode mode = driver_relax_capture();
    pthread_mutex_lock(&lock);
    const CUresult result = prepare_locked(function, call, is_final, context);
    pthread_mutex_unlock(&lock);
    driver_restore_capture(mode);
    return result;
}

CUresult rollback_prepare(CUfunction *function, const struct kernel_call *call, CUstream stream)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    cuda.cuStreamIsCapturing(stream, &capture);
    /* Calls from before CUDA 4 have set their arguments on the kernel itself. */
    const bool is_final =
        capture == CU_STREAM_CAPTURE_STATUS_NONE && (call->arguments || call->extra);
    return prepare(function, call, is_final);
}

CUresult rollback_prepare_node(const struct kernel_call *call)
{
    return prepare(NULL, call, false);
}

CUresult rollback_prepare_context(void)
{
    return prepare(NULL, NULL, false);
}
