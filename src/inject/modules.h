/* Puts the faults into modules and libraries as they load. */
#pragma once

#include "inject/injector.h"

/* `image` or `path` is what the program is loading. `*text` becomes the PTX to load in its place,
 * or NULL. After success, call the matching `end` with the driver's result; it takes the text. */
CUresult inject_load_begin(const void *image, const char *path, char **text);
CUresult inject_module_end(CUresult result, const CUmodule *module, char *text);
CUresult inject_library_end(CUresult result, const CUlibrary *library, char *text);

/* Before kernels run in the current context. A library has its own globals in each one. */
CUresult inject_arm_libraries(void);

/* Before it is unloaded. Returns its rewritten text, if any, to be freed afterwards. */
char *inject_detach(const void *module_or_library);
