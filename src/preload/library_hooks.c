#include "preload/library_hooks.h"

#include <string.h>

#include "base/macros.h"
#include "fence/blas.h"
#include "fence/dnn.h"
#include "fence/fence.h"
#include "preload/hooks.h"
#include "preload/signature.h"

/* The routes of driver/libraries.def; see routes.h. */

#define IF_FENCING(action)                                                                         \
    ({                                                                                             \
        if (fence_state == FENCE_UP && !inside_hook) {                                             \
            inside_hook = true;                                                                    \
            action;                                                                                \
            inside_hook = false;                                                                   \
        }                                                                                          \
    })
#define THEN_FIT(forward, handle)                                                                  \
    ({                                                                                             \
        const cublasStatus_t status_ = (forward);                                                  \
        if (status_ == CUBLAS_STATUS_SUCCESS)                                                      \
            IF_FENCING(blas_fit_handle(major_version, handle));                                    \
        status_;                                                                                   \
    })
#define ROUTE_BLAS_CREATE(name, forward, ...) THEN_FIT(forward, *handle)
#define ROUTE_BLAS_CONFIGURE(name, forward, ...) THEN_FIT(forward, handle)
#define ROUTE_BLAS_PRODUCT(name, forward, stream, ...)                                             \
    (IF_FENCING(blas_fit_product(major_version, product, stream)), forward)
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
#define ROUTE_DNN_DESTROY(name, forward, ...)                                                      \
    ({                                                                                             \
        struct dnn_config *made_ = fence_state == FENCE_UP ? dnn_detach(descriptor) : NULL;        \
        const int status_ = (forward);                                                             \
        dnn_release(made_);                                                                        \
        status_;                                                                                   \
    })

/* Like inside_hook, but the driver calls that the library makes meanwhile must still be fenced. */
static _Thread_local bool inside_library_hook;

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
            return (RESULT_##library)LIBRARY_NOT_LOADED;                                           \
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
