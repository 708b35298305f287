/* Tells when a graph that a check was captured into can run no more: when it, its clones and its
 * executables are all gone, and their launches have ended. */
#pragma once

#include "driver/driver.h"

struct lifeline;

/* For the graph that the stream is capturing. NULL if that fails, and such a one never ends. */
struct lifeline *lifeline_tie(CUstream stream);

bool lifeline_has_ended(const struct lifeline *lifeline);
void lifeline_drop(struct lifeline *lifeline);

/* The program sets a kernel node's parameters, perhaps to a check's, and no lifeline follows those.
 * From now on none ends. */
void lifelines_distrust(void);
