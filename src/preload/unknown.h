/* Entry points that can put work on SMs but have no row in driver/calls.def: those of a newer driver,
 * and the 32-bit calls of CUDA 3.1. They work until a GPU has a bad SM, and are refused after. */
#pragma once

#include <stdbool.h>

/* Judged by its name. */
bool unknown_reaches_sms(const char *name);

/* A function to hand out in place of `function`, or NULL if there are too many. */
void *unknown_guard(const char *name, void *function);

/* A direct link to such an entry point cannot be guarded. If there is one while the fence is up,
 * all work is refused. */
void unknown_check_imports(void);
