/* Symbol lookup that is not fooled by the preloaded library's own dlsym. */
#pragma once

typedef void *dlsym_function(void *handle, const char *name);

/* The C library's dlsym. */
dlsym_function *system_dlsym(void);
