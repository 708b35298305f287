/* Telling whether a command is the very program that was profiled: the same words, the same
 * executable, the same contents in the files that its arguments name, and the same protections. */
#pragma once

#include "campaign/trial.h"
#include "energy/profile.h"

/* Of the options and the bad SMs that add kernels to a run on that GPU, or change its own. Those
 * have a Vmin too. */
bool fingerprint_protections(const struct gpu *gpu, uint64_t *protections, struct error *error);

/* Fills in the name, outputs and fingerprint. Compared files are written by the program. */
void fingerprint_program(struct subject *subject, const char *executable, char *const *command,
                         uint64_t protections, const struct compared *compared);

/* The index of its finished profile, or -1. */
int fingerprint_find(const struct profile *profile, const char *executable, char *const *command,
                     uint64_t protections);
