/* Builds a command's argp parser from its rows of base/options.def. */
#include "cli/command.h"

#include <argp.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/quantity.h"
#include "vgpu/card/spec.h"

enum {
    FIRST_KEY = 256
}; /* above the characters, which are for short forms */

static const char *inherited[OPTION_COUNT];

/* What a flag stands for when its [argument] is left out. A switch stands for "1". */
static const char *const bare_values[OPTION_COUNT] = {[OPTION_VIRTUAL] = "16"};

static const char short_forms[OPTION_COUNT] = {[OPTION_OUTPUT] = 'o'};

static int key_of(enum option_id id)
{
    return short_forms[id] ? short_forms[id] : FIRST_KEY + (int)id;
}

const char *command_inherited(enum option_id id)
{
    return inherited[id];
}

int command_fail(int status, const struct error *error)
{
    log_message("%s", error->message);
    return status;
}

bool command_check_chart(const char *path, struct error *error)
{
    struct stat file;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    if (path[strlen(path) - 1] == '/' || (lstat(path, &file) == 0 && !S_ISREG(file.st_mode)))
        return error_set(error, "--chart: %s is not a plain file", path);
    return access(dirname(folder), W_OK | X_OK) == 0 ||
           error_set(error, "--chart: cannot write %s: %s", path, strerror(errno));
}

bool command_seconds(enum option_id id, double *seconds, struct error *error)
{
    const char *text = option_get(id), *flag = option_table[id].flag;
    uint64_t nanoseconds = 0;
    if (!text)
        return true;
    if (!quantity_duration(text, &nanoseconds, error))
        return error_wrap(error, "--%s: \"%s\"", flag, text);
    *seconds = (double)nanoseconds / 1e9;
    return nanoseconds > 0 || error_set(error, "--%s: it must be more than 0", flag);
}

bool command_flush(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_set(error, "cannot write the result: %s", strerror(errno));
}

/* An empty value would count as no value, and `--bad-sm "$UNSET"` must not run unfenced. */
static bool store(enum option_id id, const char *value, struct error *error)
{
    if (!value)
        value = bare_values[id] ? bare_values[id] : "1";
    if (!value[strspn(value, " \t\r\n")])
        return error_set(error, "--%s: the value is empty", option_table[id].flag);
    return option_set(id, value, error);
}

/* Left alone, these would run on the real GPU what was meant for the virtual one. */
static bool check_virtual(struct error *error)
{
    for (enum option_id id = OPTION_VIRTUAL_CARD; id <= OPTION_VIRTUAL_SCHEDULER; id++)
        if (option_get(id) != inherited[id] && !option_get(OPTION_VIRTUAL))
            return error_set(error, "--%s needs --virtual", option_table[id].flag);
    struct card_spec spec;
    return !option_get(OPTION_VIRTUAL) || card_spec_from_option(&spec, error);
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    struct error error;
    if (key == ARGP_KEY_ARGS) {
        *(char ***)state->input = state->argv + state->next;
    } else if (key == ARGP_KEY_END) {
        if (!check_virtual(&error))
            argp_error(state, "%s", error.message);
    } else {
        enum option_id id = 0;
        while (id < OPTION_COUNT && key_of(id) != key)
            id++;
        if (id == OPTION_COUNT)
            return ARGP_ERR_UNKNOWN;
        if (!store(id, value, &error))
            argp_error(state, "%s", error.message);
    }
    return 0;
}

struct flags {
    size_t count;
    struct argp_option rows[OPTION_COUNT + 1];
    char arguments[OPTION_COUNT][32];
};

static void describe_flags(struct flags *flags, const struct command *command)
{
    if (command->extends)
        describe_flags(flags, command->extends);
    for (size_t own = 0; own < command->option_count; own++) {
        const size_t i = flags->count++;
        const enum option_id id = command->options[own];
        const struct option_info *option = &option_table[id];
        struct argp_option *row = &flags->rows[i];
        *row = (struct argp_option){
            .name = option->flag, .key = key_of(id), .arg = option->argument, .doc = option->help};
        if (option->argument && option->argument[0] == '[') {
            snprintf(flags->arguments[i], sizeof flags->arguments[i], "%.*s",
                     (int)strlen(option->argument) - 2, option->argument + 1);
            row->arg = flags->arguments[i];
            row->flags = OPTION_ARG_OPTIONAL;
        }
    }
}

char **command_parse(const struct command *command, int argc, char **argv)
{
    unsetenv(option_table[OPTION_APPLY].variable); /* leave to change a card is never inherited */
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        inherited[id] = option_get(id);

    char help[2048];
    snprintf(help, sizeof help,
             "%s.\v%s\n\nOptions are also variables: --state-dir is CUSHION_STATE_DIR.",
             command->summary, command->details);
    struct flags flags = {0};
    describe_flags(&flags, command);

    const struct argp parser = {
        .options = flags.rows, .parser = parse_flag, .args_doc = command->usage, .doc = help};
    char **operands = argv + argc;
    argp_err_exit_status = command->error_status;
    argp_parse(&parser, argc, argv, command->runs_program ? ARGP_IN_ORDER : 0, NULL, &operands);
    return operands;
}
