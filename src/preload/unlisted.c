#include "preload/unlisted.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "fence/fence.h"
#include "fence/graphs.h"
#include "preload/hooks.h"
#include "steer/lane.h"

/* The first match counts. */
static const struct {
    const char *pattern;
    enum reach reach;
} families[] = {
    {"cuLaunchHostFunc*", REACHES_STREAMS},
    {"cuGraphExecGet*", REACHES_NOTHING},
    {"cuLaunch*", REACHES_SMS},
    {"cuMemcpy*", REACHES_SMS},
    {"cuMemset*", REACHES_SMS},
    {"cuGraphLaunch*", REACHES_SMS},
    {"cuGraphExec*", REACHES_SMS},
    {"cuGetProcAddress*", REACHES_SMS},

    {"cuStreamGet*", REACHES_NOTHING},
    {"cuStreamCreate*", REACHES_NOTHING},
    {"cuStream*Captur*", REACHES_NOTHING},
    {"cuStreamQuery*", REACHES_NOTHING},
    {"cuStreamSynchronize*", REACHES_NOTHING},
    {"cuStream*", REACHES_STREAMS},
    {"cuEventRecord*", REACHES_STREAMS},
    {"cu*Async", REACHES_STREAMS},
    {"cu*Async_*", REACHES_STREAMS},
    {"cu*CtxWaitEvent*", REACHES_STREAMS},
    {"cu*CtxRecordEvent*", REACHES_STREAMS},
    {"cuGraphics*[Mm]apResources*", REACHES_STREAMS},
    {"cuGL*[Mm]apBufferObject*", REACHES_STREAMS},
    {"cuEGLStream*", REACHES_STREAMS},
};

/* Whether the driver has a version of this call that is newer than the headers we were built with.
 */
static bool is_newer_than_us(const char *name)
{
    int driver = 0;
    if (!driver_attach() || cuda_direct.cuDriverGetVersion(&driver) != CUDA_SUCCESS ||
        driver <= CUDA_VERSION)
        return false;
    char base[128];
    snprintf(base, sizeof base, "%.*s", (int)strcspn(name, "_"), name);
    return driver_lookup(base, driver, 0) != driver_lookup(base, CUDA_VERSION, 0);
}

enum reach unlisted_reach(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (fnmatch(families[i].pattern, name, 0) == 0)
            return families[i].reach;
    return is_newer_than_us(name) ? REACHES_STREAMS : REACHES_NOTHING;
}

enum {
    GUARD_LIMIT = 256
};

static struct guard {
    void *function;
    enum reach reach;
    char name[96];
} guards[GUARD_LIMIT];

static bool may_run(const struct guard *guard)
{
    const bool was_inside = inside_hook;
    inside_hook = true;
    cuda.cuInit(0); /* an unknown cuGetProcAddress comes before it, and would hide all the rest */
    const bool up = fence_is_up();
    inside_hook = was_inside;
    if (up)
        fence_refuse(guard->name, &(struct error){"Cushion does not know this entry point, or this "
                                                  "version of it, and cannot fence its work"});
    else
        graphs_distrust_copies();
    return !up;
}

/* More integers and floats than any call takes. Passing on too many is harmless. */
#define ANY_ARGUMENTS(word, real)                                                                  \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,        \
        word l, word m, word n, word o, word p, real w, real x, real y, real z
typedef CUresult any_function(ANY_ARGUMENTS(uintptr_t, double));

__attribute__((noinline)) static CUresult call_guarded(ANY_ARGUMENTS(uintptr_t, double),
                                                       const struct guard *guard)
{
    if (guard->reach == REACHES_SMS && !may_run(guard))
        return FENCE_REFUSED;
    return fence_after_stream_call(((any_function *)guard->function)(ANY_ARGUMENTS(, )));
}

#define DEFINE_GUARD(index)                                                                        \
    static CUresult guard_##index(ANY_ARGUMENTS(uintptr_t, double))                                \
    {                                                                                              \
        return call_guarded(ANY_ARGUMENTS(, ), &guards[index]);                                    \
    }
#define LIST_GUARD(index) guard_##index,
// clang-format off
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define SIXTY_FOUR(each, n) \
    EIGHT(each, n##0) EIGHT(each, n##1) EIGHT(each, n##2) EIGHT(each, n##3) \
    EIGHT(each, n##4) EIGHT(each, n##5) EIGHT(each, n##6) EIGHT(each, n##7)
#define EACH_OCTAL_INDEX(each) SIXTY_FOUR(each, 00) SIXTY_FOUR(each, 01) SIXTY_FOUR(each, 02) SIXTY_FOUR(each, 03)
// clang-format on

EACH_OCTAL_INDEX(DEFINE_GUARD)
static any_function *const guard_functions[GUARD_LIMIT] = {EACH_OCTAL_INDEX(LIST_GUARD)};

void *unlisted_guard(const char *name, void *function)
{
    const enum reach reach = unlisted_reach(name);
    if (reach == REACHES_NOTHING)
        return function;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct guard *guard = guards;
    while (guard < guards + GUARD_LIMIT && guard->function && guard->function != function)
        guard++;
    const bool has_room = guard < guards + GUARD_LIMIT;
    if (has_room && !guard->function) {
        snprintf(guard->name, sizeof guard->name, "%s", name);
        guard->reach = reach;
        guard->function = function;
    }
    pthread_mutex_unlock(&lock);
    if (has_room)
        return (void *)guard_functions[guard - guards];
    unlisted_note_import(name, "the program");
    return function;
}

void unlisted_note_import(const char *name, const char *importer)
{
    const enum reach reach = unlisted_reach(name);
    if (reach == REACHES_STREAMS)
        lanes_always_wait();
    if (reach == REACHES_SMS) {
        struct error error;
        error_set(&error,
                  "%s links to %s, an entry point that Cushion does not know and cannot fence",
                  importer, name);
        fence_break(&error);
    }
}

/* The tables that CUDA 13.0's runtime and libraries ask for. These submit work through the public
 * calls. Users of other tables, such as OptiX or the video codecs, may not. */
static const char *const familiar_tables[] = {
    "f8cff951-2146-8b4e-b9e2-fb469e7c0dd9", "6bd5fb6c-5bf4-e74a-8987-d93912fd9df9",
    "a094798c-2e74-2e74-93f2-0800200c0a66", "42d85a81-23f6-cb47-8298-f6e78a3aecdc",
    "c693336e-1121-df11-a8c3-68f355d89593", "263e8860-7cd2-6143-92f6-bbd5006dfa7e",
    "d4082055-bde6-704b-8d34-ba123c66e1f2", "69a28e9f-2449-8b47-b030-c5da330ea4e9",
    "21318c60-9714-3248-8ca6-41ff7324c8f2", "6e163fbe-b958-444d-835c-e182aff1991e",
    "1734dc26-800d-4745-8726-c0f1e7dd8bca", "da9151d3-3ae6-cc41-a5c0-4f26d533e328",
};

void unlisted_note_table(const CUuuid *id)
{
    for (size_t i = 0; id && i < COUNT_OF(familiar_tables); i++)
        if (strcmp(driver_uuid_text(id).text, familiar_tables[i]) == 0)
            return;
    lanes_always_wait();
}
