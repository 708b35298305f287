/* Rewrites modules and libraries as they load, to add checkpoints, to inject faults and to remap
 * blocks. */
#pragma once

#include "driver/driver.h"

struct rewritten {
    char *text; /* the PTX to load in place of the program's image, or NULL */
    bool has_faults;
    bool is_marked;     /* with checkpoints, so it may not run without them */
    CUlibrary original; /* unloading waits for the GPU and spoils a capture, so this waits too */
};

/* `image` or `path` is what the program is loading. */
CUresult loading_begin(const void *image, const char *path, struct rewritten *rewritten);

/* Take the driver's result for `rewritten.text`, and take `rewritten` over. When they succeed but
 * leave its `text` NULL, the program's own image is to be loaded after all. */
CUresult loading_end_module(CUresult result, const CUmodule *module, struct rewritten *rewritten);
CUresult loading_end_library(CUresult result, const CUlibrary *library,
                             struct rewritten *rewritten);

/* Before and after a module or library is unloaded. */
struct rewritten loading_detach(const void *module_or_library);
void loading_release(struct rewritten *rewritten);
