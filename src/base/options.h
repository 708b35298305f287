/* Option values. The environment is their one store, so every child process sees them. */
#pragma once

#include "base/error.h"

enum option_id {
#define OPTION(id, ...) OPTION_##id,
#include "base/options.def"
#undef OPTION
    OPTION_COUNT
};

struct option_info {
    const char *variable;
    const char *flag;
    const char *argument;
    const char *separator;
    const char *help;
};

extern const struct option_info option_table[OPTION_COUNT];

/* Copies the CUSHION_* variables, which then still count if the program removes them from its
 * environment. Call it before there are threads; later calls do nothing. */
void options_remember(void);

/* The value of a CUSHION_* variable, or NULL when it is not set, or set to nothing. */
const char *options_variable(const char *name);

/* NULL when the option is not set, or set to nothing. */
const char *option_get(enum option_id id);

/* Replaces the value, or adds to it if the option may be repeated. */
bool option_set(enum option_id id, const char *value, struct error *error);

/* A switch is on unless it is unset, 0, false, no or off. */
bool option_is_on(enum option_id id);

/* These leave *result alone when the option is not set. Letter case and blanks do not matter. */
bool option_number(enum option_id id, long min, long max, long *result, struct error *error);
bool option_choice(enum option_id id, const char *const *choices, int count, int *result,
                   struct error *error);
