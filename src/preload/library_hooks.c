#include "preload/library_hooks.h"

#include <dlfcn.h>
#include <string.h>

#include "base/macros.h"
#include "energy/tally.h"
#include "energy/window.h"
#include "fence/blas.h"
#include "fence/dnn.h"
#include "fence/fence.h"
#include "gemm/retrial.h"
#include "gemm/verifier.h"
#include "inject/gemm.h"
#include "preload/hooks.h"
#include "preload/signature.h"

/* Our own hook, as if the library had made this launch. */
static CUresult launch_like_library(CUfunction function, unsigned grid_x, unsigned grid_y,
                                    unsigned grid_z, unsigned block_x, unsigned block_y,
                                    unsigned block_z, unsigned shared, CUstream stream,
                                    void **arguments, void **extra)
{
    inside_hook = false;
    const CUresult result = cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y,
                                           block_z, shared, stream, arguments, extra);
    inside_hook = true;
    return result;
}

/* The routes of driver/libraries.def; see routes.h. */

#define AS_CUSHION(...)                                                                            \
    ({                                                                                             \
        if (!inside_hook) {                                                                        \
            inside_hook = true;                                                                    \
            __VA_ARGS__;                                                                           \
            inside_hook = false;                                                                   \
        }                                                                                          \
    })
#define IF_FENCING(action) (fence_state == FENCE_UP ? AS_CUSHION(action) : (void)0)
#define AFTER_SUCCESS(forward, ...)                                                                \
    ({                                                                                             \
        const cublasStatus_t status_ = (forward);                                                  \
        if (status_ == CUBLAS_STATUS_SUCCESS)                                                      \
            __VA_ARGS__;                                                                           \
        status_;                                                                                   \
    })
#define ROUTE_BLAS_CREATE(name, forward, ...)                                                      \
    AFTER_SUCCESS(forward, IF_FENCING(blas_fit_handle(major_version, *handle)))
#define ROUTE_BLAS_CONFIGURE(name, forward, ...)                                                   \
    AFTER_SUCCESS(forward, IF_FENCING(blas_fit_handle(major_version, handle)))
#define ROUTE_PRODUCT(name, forward, entry, type, listed, pairs)                                   \
    (!products_are_watched() ? (forward) : ({                                                      \
        struct gemm_call into_ = gemm_call_of(entry, major_version, name, type, listed);           \
        STORE_ARGUMENTS(pairs);                                                                    \
        route_product(&into_, __builtin_return_address(0));                                        \
    }))
#define ROUTE_PRODUCT_IN_cublas(name, forward, entry, type, listed, pairs, ...)                    \
    (IF_FENCING(blas_fit_handle(major_version, handle)),                                           \
     ROUTE_PRODUCT(name, forward, entry, type, listed, pairs))
#define ROUTE_PRODUCT_IN_cublasLt(name, forward, entry, type, listed, pairs, ...)                  \
    (IF_FENCING(blas_fit_product(major_version, product, stream)),                                 \
     ROUTE_PRODUCT(name, forward, entry, type, listed, pairs))
#define ROUTE_MATMUL_PLAN(name, forward, ...)                                                      \
    (IF_FENCING(blas_fit_product(major_version, product, NULL)), forward)
#define ROUTE_DNN_SET(name, forward, ...)                                                          \
    ({                                                                                             \
        cudnn_descriptor config_;                                                                  \
        if (attribute == CUDNN_PLAN_ENGINE_CONFIG && count == 1 && values &&                       \
            fence_state == FENCE_UP) {                                                             \
            config_ =                                                                              \
                dnn_fit_config(major_version, descriptor, *(const cudnn_descriptor *)values);      \
            values = &config_;                                                                     \
        }                                                                                          \
        forward;                                                                                   \
    })
#define ROUTE_DNN_GET(name, forward, ...)                                                          \
    ({                                                                                             \
        const int status_ = (forward);                                                             \
        if (status_ == CUDNN_SUCCESS && attribute == CUDNN_CONFIG_WORKSPACE_SIZE && room > 0 &&    \
            values)                                                                                \
            dnn_fit_workspace(major_version, descriptor, values);                                  \
        status_;                                                                                   \
    })
#define ROUTE_DNN_DESTROY(name, forward, ...)                                                      \
    ({                                                                                             \
        struct dnn_config *made_ = fence_state == FENCE_UP ? dnn_detach(descriptor) : NULL;        \
        const int status_ = (forward);                                                             \
        dnn_release(made_);                                                                        \
        status_;                                                                                   \
    })

/* Like inside_hook, but the driver calls that the library makes meanwhile must still be fenced. */
static _Thread_local bool inside_library_hook;

/* The product as this GPU computes it, which includes the faults that are injected. */
static cublasStatus_t submit_product(const struct gemm_call *call)
{
    const bool was_inside = inside_library_hook;
    inside_library_hook = true;
    const cublasStatus_t status = AFTER_SUCCESS(
        gemm_call_issue(call), AS_CUSHION(inject_into_product(call, launch_like_library)));
    inside_library_hook = was_inside;
    return status;
}

/* Its other routines call cublasLtMatmul too, with descriptors that may mean more than they show.
 */
static bool is_inside_cublas(enum library_call entry, const void *caller)
{
    static _Atomic uintptr_t known[61]; /* a caller, and in its low bit the answer */
    if (entry != CALL_cublasLtMatmul)
        return false;
    _Atomic uintptr_t *slot = &known[(uintptr_t)caller % COUNT_OF(known)];
    uintptr_t answer = *slot;
    Dl_info info;
    if (answer >> 1 != (uintptr_t)caller)
        *slot = answer = (uintptr_t)caller << 1 |
                         (dladdr(caller, &info) && strstr(basename(info.dli_fname), "libcublas"));
    return answer & 1;
}

static bool products_are_watched(void)
{
    return verifier_is_on() || inject_wants_products() || tally_is_on() || !window_is_off;
}

static cublasStatus_t submit_verified(const struct gemm_call *call)
{
    return verifier_is_on() ? verifier_submit(call, submit_product) : submit_product(call);
}

static cublasStatus_t route_product(const struct gemm_call *call, const void *caller)
{
    if (is_inside_cublas(call->entry, caller))
        return submit_product(call);
    /* A fault is injected by a kernel of our own, which must not run undervolted. */
    const cublasStatus_t status = window_is_off || inject_wants_products()
                                      ? submit_verified(call)
                                      : window_submit(call, submit_product, submit_verified);
    if (status == CUBLAS_STATUS_SUCCESS && tally_is_on())
        tally_product(call);
    return status;
}

EXPORTED int cushion_retry_evidence(const char *path)
{
    return retrial_run(path, submit_product);
}

enum {
    LIBRARY_NOT_LOADED = CUBLAS_STATUS_NOT_INITIALIZED
}; /* a failure in each of them */

#define DEFINE_HOOK(major, at, name, library, route, pairs)                                        \
    EXPORTED __typeof__(name) hook_##major##_##name;                                               \
    __asm__(".symver hook_" #major "_" #name ", " #name at "lib" #library ".so." #major);          \
    RESULT_##library hook_##major##_##name(PARAMETERS(pairs))                                      \
    {                                                                                              \
        const int major_version = major;                                                           \
        __typeof__(name) *next = library_next(CALL_##name, major_version);                         \
        if (!next)                                                                                 \
            return FORWARD_UNHOOKED(name, pairs, (RESULT_##library)LIBRARY_NOT_LOADED);            \
        if (inside_library_hook)                                                                   \
            return LIBRARY_CALL(major, name, ARGUMENTS(pairs));                                    \
        inside_library_hook = true;                                                                \
        const RESULT_##library outcome_ = ROUTE(#name, next(ARGUMENTS(pairs)), route);             \
        inside_library_hook = false;                                                               \
        return outcome_;                                                                           \
    }
#define RESULT_cublas cublasStatus_t
#define RESULT_cublasLt cublasStatus_t
#define RESULT_cudnn int
#define USE(...)
#define HOOK(name, library, ...) VERSIONS_##library(DEFINE_HOOK, name, library, __VA_ARGS__)
#include "driver/libraries.def"
#undef HOOK

static const struct {
    const char *name;
    void *function;
    enum library_call call;
    int major;
} hooks[] = {
#define LIST_HOOK(major, at, name) {#name, (void *)hook_##major##_##name, CALL_##name, major},
#define HOOK(name, library, ...) VERSIONS_##library(LIST_HOOK, name)
#include "driver/libraries.def"
};

bool library_hook_exists(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (strcmp(hooks[i].name, name) == 0)
            return true;
    return false;
}

void *library_hook_for(const char *name, void *function)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        void *direct =
            strcmp(hooks[i].name, name) == 0 ? library_direct(hooks[i].call, hooks[i].major) : NULL;
        if (direct && (!function || function == direct))
            return hooks[i].function;
    }
    return function;
}
