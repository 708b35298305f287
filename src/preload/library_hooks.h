/* The calls of cuBLAS and cuDNN that this library exports in their place. */
#pragma once

#include <stdbool.h>

bool library_hook_exists(const char *name);

/* The hook that stands in for this function, or else the function itself. Given NULL, it is the
 * hook for whichever version of the library is loaded, if any. */
void *library_hook_for(const char *name, void *function);
