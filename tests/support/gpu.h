/* For tests that run on the virtual GPU and, given --real, on a real one. */
#pragma once

#include <stdbool.h>

#include "support/test.h"

/* Set by --real. */
extern bool on_real_gpu;

/* Options that pick the GPU, for `cushion run` and `cushion map`. */
extern const char *gpu_options;

void choose_gpu(int argc, char **argv);
unsigned gpu_sm_count(void);

/* Skips the test on the other kind of GPU. */
void needs_real_gpu(void);
void needs_virtual_gpu(void);
