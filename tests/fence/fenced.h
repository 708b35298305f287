/* Runs the programs of programs/ with and without the fence, on the virtual or on a real GPU. */
#pragma once

#include "support/gpu.h"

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
