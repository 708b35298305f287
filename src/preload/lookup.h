/* Gives programs our hooks when they look the driver's functions up at run time. */
#pragma once

#include "driver/driver.h"
#include "driver/symbols.h"

/* After cuGetProcAddress has answered: replaces *address if Cushion intercepts that function. */
CUresult lookup_answer(const char *name, void **address, int version, cuuint64_t flags);

/* The function to which dlsym (trampolines.S) jumps for these arguments. */
dlsym_function *lookup_route(void *handle, const char *name, const void *caller);
