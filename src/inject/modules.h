/* Puts the faults into modules and libraries as they load. */
#pragma once

#include "inject/injector.h"

struct rewritten {
    char *text;         /* the PTX to load in place of the program's image, or NULL */
    CUlibrary original; /* unloading waits for the GPU and spoils a capture, so this waits too */
};

/* `image` or `path` is what the program is loading. After success, call the matching `end` with the
 * driver's result; it takes over `rewritten`. */
CUresult inject_load_begin(const void *image, const char *path, struct rewritten *rewritten);
CUresult inject_module_end(CUresult result, const CUmodule *module, struct rewritten *rewritten);
CUresult inject_library_end(CUresult result, const CUlibrary *library, struct rewritten *rewritten);

/* Before kernels run in the current context. A library has its own globals in each one. */
CUresult inject_arm_libraries(void);

/* Before and after a module or library is unloaded. */
struct rewritten inject_detach(const void *module_or_library);
void inject_release(struct rewritten *rewritten);
