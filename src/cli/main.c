/* The `cushion` tool: picks the command and hands it the rest of the line. */
#include <argp.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "cli/command.h"

EXPORTED const char *argp_program_version = "cushion " CUSHION_VERSION;

enum {
    SUBCOMMAND_LIMIT = 16
};

static const struct command tool = {
    .name = "cushion",
    .summary = "Keep unmodified CUDA programs correct on imperfect GPUs",
    .subcommands = (const struct command *const[]){&run_command, &check_command, &map_command,
                                                   &campaign_command, &energy_command,
                                                   &trace_command, &simulate_command, NULL},
};

struct choice {
    const struct command *group, *command;
    int position;
};

static error_t parse_name(int key, char *word, struct argp_state *state)
{
    struct choice *choice = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_HELP | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    for (const struct command *const *each = choice->group->subcommands; *each; each++)
        if (strcmp(word, (*each)->name) == 0)
            *choice = (struct choice){choice->group, *each, state->next - 1};
    if (!choice->command)
        argp_error(state, "unknown command \"%s\"", word);
    state->next = state->argc;
    return 0;
}

/* It exits after --help and on a mistake. */
static struct choice choose(const struct command *group, int argc, char **argv)
{
    struct argp_option rows[SUBCOMMAND_LIMIT + 3] = {{.doc = "Commands:"}}, *row = rows + 1;
    for (const struct command *const *each = group->subcommands; *each; each++)
        *row++ = (struct argp_option){
            .name = (*each)->name, .flags = OPTION_DOC | OPTION_NO_USAGE, .doc = (*each)->summary};
    *row = (struct argp_option){.doc = "Options:", .group = -1};
    char help[256];
    snprintf(help, sizeof help, "%s.\v`%s COMMAND --help` describes a command.", group->summary,
             argv[0]);
    const struct argp parser = {
        .options = rows, .parser = parse_name, .args_doc = "COMMAND [ARGUMENT...]", .doc = help};
    struct choice choice = {.group = group};
    argp_err_exit_status = EXIT_ERROR;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &choice);
    return choice;
}

int main(int argc, char **argv)
{
    static char name[64] = "cushion";
    const struct command *command = &tool;
    for (argv[0] = name; !command->main; argv[0] = name) {
        const struct choice choice = choose(command, argc, argv);
        if (!(command = choice.command))
            return EXIT_ERROR;
        snprintf(name + strlen(name), sizeof name - strlen(name), " %s", command->name);
        argc -= choice.position;
        argv += choice.position;
    }
    return command->main(command_parse(command, argc, argv));
}
