/* Symbol lookup that is not fooled by the preloaded library's own dlsym. */
#pragma once

typedef void *dlsym_function(void *handle, const char *name);

/* The C library's dlsym. */
dlsym_function *system_dlsym(void);

/* Looks in the library that holds `code`, and in those that it needs. NULL for the program's code. */
void *symbol_in_scope_of(const char *name, const void *code);

/* What the code at `caller` would have bound `name` to if this library did not export it. NULL if
 * none. */
void *symbol_behind_ours(const char *name, const void *caller);

/* ASan calls dlsym before it has set itself up. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize_address))
