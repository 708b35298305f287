/* Symbol lookup that is not fooled by the preloaded library's own dlsym. */
#pragma once

#include <stdbool.h>

typedef void *dlsym_function(void *handle, const char *name);

/* The C library's dlsym. */
dlsym_function *system_dlsym(void);

/* Likewise. A profiler's dlopen may hand out a stand-in, whose functions lead back to our hooks. */
typedef void *dlopen_function(const char *path, int flags);
dlopen_function *system_dlopen(void);

/* Whether one library or program holds both. */
bool symbols_share_object(const void *one, const void *other);

/* What the code at `caller` would have bound `name` to if this library did not export it. NULL if
 * none. */
void *symbol_behind_ours(const char *name, const void *caller);

/* A sanitizer calls dlsym before it has set itself up. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread")))
