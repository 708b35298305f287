/* Telling whether a command is the very program that was profiled: the same words, the same
 * executable, and the same contents in the files that its arguments name. */
#pragma once

#include "campaign/trial.h"
#include "energy/profile.h"

/* Fills in the name, outputs and fingerprint. Compared files are written by the program. */
void fingerprint_program(struct subject *subject, const char *executable, char *const *command,
                         const struct compared *compared);

/* The index of its finished profile, or -1. */
int fingerprint_find(const struct profile *profile, const char *executable, char *const *command);
