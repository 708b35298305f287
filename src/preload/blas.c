#include "preload/blas.h"

#include <string.h>

#include "base/macros.h"
#include "driver/blas.h"
#include "fence/fence.h"
#include "fence/work.h"
#include "preload/hooks.h"
#include "preload/signature.h"

/* The SM count target that `stream` calls for, or 0 to keep the present one, where 0 means all. */
static int lowered(int target, cudaStream_t stream)
{
    inside_hook = true;
    const int available = (int)work_sm_count(stream);
    inside_hook = false;
    return target == 0 || target > available ? available : 0;
}

static bool is_fencing(void)
{
    return fence_state == FENCE_UP && !inside_hook;
}

static void fit_handle(enum blas_version version, cublasHandle_t handle)
{
    cudaStream_t stream;
    int target;
    if (is_fencing() &&
        BLAS_DIRECT(version, cublasGetStream_v2)(handle, &stream) == CUBLAS_STATUS_SUCCESS &&
        BLAS_DIRECT(version, cublasGetSmCountTarget)(handle, &target) == CUBLAS_STATUS_SUCCESS &&
        (target = lowered(target, stream)) > 0)
        BLAS_DIRECT(version, cublasSetSmCountTarget)(handle, target);
}

static void fit_product(enum blas_version version, cublasLtMatmulDesc_t product, cudaStream_t stream)
{
    const cublasLtMatmulDescAttributes_t attribute = CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET;
    int32_t target;
    size_t written;
    if (is_fencing() && product &&
        BLAS_DIRECT(version, cublasLtMatmulDescGetAttribute)(
            product, attribute, &target, sizeof target, &written) == CUBLAS_STATUS_SUCCESS &&
        (target = lowered(target, stream)) > 0)
        BLAS_DIRECT(version, cublasLtMatmulDescSetAttribute)(product, attribute, &target, sizeof target);
}

/* The routes of driver/blas.def; see routes.h. */
#define ROUTE_AFTER(forward, handle)                                                               \
    ({                                                                                             \
        const cublasStatus_t status_ = (forward);                                                  \
        if (status_ == CUBLAS_STATUS_SUCCESS)                                                      \
            fit_handle(version, handle);                                                           \
        status_;                                                                                   \
    })
#define ROUTE_BLAS_CREATE(name, forward, ...) ROUTE_AFTER(forward, *handle)
#define ROUTE_BLAS_CONFIGURE(name, forward, ...) ROUTE_AFTER(forward, handle)
#define ROUTE_BLAS_PRODUCT(name, forward, stream, ...) (fit_product(version, product, stream), forward)

/* Like inside_hook, but the driver calls that cuBLAS makes meanwhile must still be fenced. */
static _Thread_local bool inside_blas_hook;

#define SYMBOL_VERSION_12(library) "@lib" #library ".so.12"
#define SYMBOL_VERSION_13(library) "@@lib" #library ".so.13"

#define DEFINE_HOOK(major, name, library, route, pairs)                                            \
    EXPORTED __typeof__(name) hook_##major##_##name;                                               \
    __asm__(".symver hook_" #major "_" #name ", " #name SYMBOL_VERSION_##major(library));          \
    cublasStatus_t hook_##major##_##name(PARAMETERS(pairs))                                        \
    {                                                                                              \
        const enum blas_version version = BLAS_##major;                                            \
        __typeof__(name) *next = blas_next(version, BLAS_CALL_##name);                             \
        if (!next)                                                                                 \
            return CUBLAS_STATUS_NOT_INITIALIZED;                                                  \
        if (inside_blas_hook)                                                                      \
            return BLAS_DIRECT(version, name)(ARGUMENTS(pairs));                                   \
        inside_blas_hook = true;                                                                   \
        const cublasStatus_t outcome_ = ROUTE(#name, next(ARGUMENTS(pairs)), route);               \
        inside_blas_hook = false;                                                                  \
        return outcome_;                                                                           \
    }
#define USE(...)
#define HOOK(...) BLAS_VERSIONS(DEFINE_HOOK, __VA_ARGS__)
#include "driver/blas.def"
#undef HOOK

static const struct {
    const char *name;
    void *function;
    enum blas_version version;
    enum blas_call call;
} hooks[] = {
#define LIST_HOOK(major, name) {#name, (void *)hook_##major##_##name, BLAS_##major, BLAS_CALL_##name},
#define HOOK(name, ...) BLAS_VERSIONS(LIST_HOOK, name)
#include "driver/blas.def"
};

bool blas_is_hooked(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (strcmp(hooks[i].name, name) == 0)
            return true;
    return false;
}

void *blas_intercept(const char *name, void *function)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (strcmp(hooks[i].name, name) == 0 &&
            function == blas_direct(hooks[i].version, hooks[i].call))
            return hooks[i].function;
    return function;
}
