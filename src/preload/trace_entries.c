/* The entry points of tracing and of an imposed link that are not CUDA's. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "driver/symbols.h"
#include "trace/impose.h"
#include "trace/recorder.h"

/* For a program that tries several links in one process: see docs/tracing.md. */
EXPORTED int cushion_link_reload(void);
int cushion_link_reload(void)
{
    return impose_reload() ? 0 : -1;
}

static __typeof__(_exit) *next_exit;

/* Found early, since _exit is called after vfork and in signal handlers. */
__attribute__((constructor)) static void find_next_exit(void)
{
    next_exit = (__typeof__(_exit) *)system_dlsym()(RTLD_NEXT, "_exit");
}

/* The workers of Python's multiprocessing leave this way, and run no exit handlers. */
EXPORTED void _exit(int status)
{
    recorder_leave();
    if (!next_exit)
        find_next_exit();
    next_exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}
