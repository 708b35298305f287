/* Modules that faults cannot be injected into. */
#pragma once

#include "base/error.h"

/* Notes one for the warning at the end of the run, unless one of NVIDIA's libraries is loading it.
 */
void inject_note_unreached(const void *image, const struct error *reason);
