/* Finds the modules that have checkpoints, without unpacking those that cannot have any. */
#pragma once

#include "passes/checkpoint.h"

/* The run's options. */
const struct checkpointing *rollback_options(void);

enum marking {
    UNMARKED,
    MARKED,
    MARKED_WITHOUT_PTX, /* `error` says why it has none */
};

/* False for what a program or library built without the public header registers with the runtime.
 */
bool rollback_may_be_marked(const void *image);

enum marking rollback_find_marks(const void *image, size_t size, unsigned architecture,
                                 struct error *error);
