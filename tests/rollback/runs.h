/* Runs under `cushion run`, each of which writes report.json. The right output is that of a run
 * with no fault and no checkpoint. */
#pragma once

#include "support/gpu.h"

struct outcome run_with(int status, const char *options, const char *command);

/* A number in the report's `checkpoint` object. */
unsigned long counted(const char *key);

/* Valid until it is asked about another command. */
const char *right_output(const char *command);

/* Returns what the run wrote to stderr. */
const char *assert_right(const char *options, const char *command);
void assert_corrupts(const char *fault, const char *command);
void assert_repaired(const char *protection, const char *fault, const char *command);
void assert_gives_up(const char *options, const char *command, const char *message);
