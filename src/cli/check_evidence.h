/* `cushion check --evidence` */
#pragma once

#include "base/error.h"

/* Becomes the process that runs the saved product again. It returns only if that cannot start. */
void check_evidence(const char *path, struct error *error);
