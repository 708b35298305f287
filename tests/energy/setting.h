/* What the tests of undervolting share. Every command names the virtual GPU. */
#pragma once

#include "card/rig.h"

#define ENERGY(command) "cushion energy " command " --virtual "
#define ENERGY_RUN ENERGY("run") "--apply --measurement run.json "

/* The paper's card, one step at a time. */
enum {
    PAPER_VMIN = 11,
    PAPER_VSAFE = 15,
};

/* Group set-up and tear-down: the paper's card is profiled once. */
int profile_once(void **state);
int forget_profile(void **state);

/* Gives the test's state folder that profile, and the test that card. */
void use_profile(const char *spec);

/* STATE/energy/UUID.KIND. Valid until the next call. */
const char *energy_file(const char *kind);

double number_at(const char *path, const char *pointer_format, ...)
    __attribute__((format(printf, 2, 3)));

/* Waits a while for the default settings, reached in a safe order, and for the journal to go. */
void assert_restored(void);

/* How often to repeat a seeded test: the variable TRIALS, which the benchmark sets, or else
 * `quick`. */
unsigned trial_count(unsigned quick);
