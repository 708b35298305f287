/* A command of the tool. Each has a file of its own, and a row in main.c. */
#pragma once

#include <stddef.h>

#include "base/options.h"

enum {
    EXIT_ERROR = 2
}; /* of every command that does not pass on a program's status */

struct command {
    const char *name;
    const char *summary;
    const char *usage;   /* the operands; one form a line */
    const char *details; /* shown after the options */
    const enum option_id *options;
    size_t option_count;
    const struct command *extends; /* whose options it takes too, or NULL */
    bool runs_program;             /* the options end at the first operand */
    int error_status;
    int (*main)(char **operands);

    /* In place of options and `main`. It ends with NULL. */
    const struct command *const *subcommands;
};

extern const struct command campaign_command;
extern const struct command check_command;
extern const struct command energy_command;
extern const struct command map_command;
extern const struct command run_command;
extern const struct command simulate_command;
extern const struct command trace_command;

/* Stores the flags as options and returns the operands, which end with NULL. It exits after --help
 * and on a mistake. argv[0] is the command's whole name. */
char **command_parse(const struct command *command, int argc, char **argv);

/* Logs the error and returns `status`. */
int command_fail(int status, const struct error *error);

/* The value that an option had before the flags were read, or NULL. */
const char *command_inherited(enum option_id id);

/* Whether --chart can be written: a mistake in the name should not show only after hours. */
bool command_check_chart(const char *path, struct error *error);

/* A time above 0. It leaves *seconds alone when the option is not set. */
bool command_seconds(enum option_id id, double *seconds, struct error *error);

/* Fails if the result did not reach stdout. */
bool command_flush(struct error *error);
