/* `cushion check --evidence`: runs a saved product on every part of its GPU again. */
#pragma once

#include "gemm/replays.h"

/* Prints what it finds, and returns the exit status of `cushion check`. */
int retrial_run(const char *path, submit_function *submit);

/* The same, exported by the preloaded library, since only that can steer cuBLAS. */
int cushion_retry_evidence(const char *path);
