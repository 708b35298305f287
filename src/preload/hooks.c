#include "preload/hooks.h"

#include <string.h>

#include "base/macros.h"
#include "preload/routes.h"
#include "preload/signature.h"
#include "preload/watched.h"

_Thread_local bool inside_hook;

#define DEFINE_HOOK(name, default_stream, route, pairs)                                            \
    static inline CUresult route_##name(PARAMETERS(pairs))                                         \
    {                                                                                              \
        __attribute__((unused)) CUstream null_stream = default_stream;                             \
        return ROUTE(#name, cuda.name(ARGUMENTS(pairs)), route);                                   \
    }                                                                                              \
    __attribute__((noinline)) static CUresult watch_##name(PARAMETERS(pairs))                      \
    {                                                                                              \
        return WATCHED(name, default_stream, route, pairs, route_##name(ARGUMENTS(pairs)));        \
    }                                                                                              \
    EXPORTED CUresult name(PARAMETERS(pairs))                                                      \
    {                                                                                              \
        if (inside_hook)                                                                           \
            return fence_after_stream_call(cuda_direct.name(ARGUMENTS(pairs)));                    \
        if (!driver_attach())                                                                      \
            return FORWARD_UNHOOKED(name, pairs, CUDA_ERROR_NOT_INITIALIZED);                      \
        const bool is_gated_ = !window_is_off;                                                     \
        if (is_gated_ && !window_enter())                                                          \
            return CUDA_ERROR_NOT_PERMITTED;                                                       \
        inside_hook = true;                                                                        \
        const CUresult outcome_ =                                                                  \
            watch_is_off ? route_##name(ARGUMENTS(pairs)) : watch_##name(ARGUMENTS(pairs));        \
        inside_hook = false;                                                                       \
        if (is_gated_)                                                                             \
            window_leave();                                                                        \
        return outcome_;                                                                           \
    }
#define USE(name)
#define HOOK(name, since, variants, route, pairs)                                                  \
    VARIANTS_##variants(DEFINE_HOOK, name, route, pairs)
#include "driver/calls.def"
#undef HOOK

static const struct hook hooks[] = {
#define LIST_HOOK(name, default_stream, since)                                                     \
    {#name, (void *)(name), offsetof(struct driver_calls, name), since, default_stream},
#define HOOK(name, since, variants, ...) VARIANTS_##variants(LIST_HOOK, name, since)
#include "driver/calls.def"
};

const struct hook *hook_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (strcmp(hooks[i].name, name) == 0)
            return &hooks[i];
    return NULL;
}

const struct hook *hook_for_version(const char *base_name, int version, bool per_thread)
{
    const size_t length = strlen(base_name);
    const struct hook *best = NULL;
    /* A call's per-thread twin comes after it in the table. */
    for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++)
        if (strcspn(hook->name, "_") == length && strncmp(hook->name, base_name, length) == 0 &&
            hook->since <= version && (per_thread || hook->null_stream == CU_STREAM_LEGACY) &&
            (!best || hook->since >= best->since))
            best = hook;
    return best;
}
