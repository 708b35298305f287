/* Where Cushion keeps things. */
#pragma once

#include <limits.h>

#include "base/error.h"

#define SYSTEM_STATE_DIR "/var/lib/cushion"

struct path {
    char text[PATH_MAX];
};

bool path_format(struct path *path, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* --state-dir, or else SYSTEM_STATE_DIR for root and $XDG_STATE_HOME/cushion for other users. */
bool path_of_state(struct path *path, struct error *error);

/* The file `name` in the state's cache folder, which this creates. Anything there may be deleted.
 */
bool path_of_cache(struct path *path, const char *name, struct error *error);

/* `name` in lib/cushion beside the bin folder of the running tool, or beside a helper that runs
 * from there. */
bool path_of_library(struct path *path, const char *name, struct error *error);
