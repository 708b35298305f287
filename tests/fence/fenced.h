/* Runs the programs of programs/ with and without the fence, on the virtual or on a real GPU. */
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

/* 1, 2, 8 and half of the SMs, with the first and the last among them. */
enum {
    ONE_BAD,
    TWO_BAD,
    EIGHT_BAD,
    HALF_BAD,
    FENCE_SIZES
};
const char *bad_sms(int size);

/* `cushion run` with these options, and a fault injected in these SMs. */
struct outcome run_faulty(int status, const char *faulty, const char *options, const char *command);

/* Each case is right with those SMs fenced, and corrupted with the fence off. `cases` is a list of
 * names with spaces. */
void assert_fenced(const char *program, const char *cases, const char *faulty);

/* The case is refused with this message, and corrupted with the fence off. */
void assert_refused(const char *program, const char *name, const char *faulty, const char *message);
