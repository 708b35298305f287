/* `cushion check --scheduler`: how each GPU places blocks on its SMs. */
#pragma once

#include "base/error.h"

/* Probes the GPU that --gpu names, or else each, and prints the findings as text or as --json. It
 * loads the driver into this process. */
bool scheduler_check(struct error *error);
