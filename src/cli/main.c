/* The `cushion` tool: picks the command and hands it the rest of the line. */
#include <argp.h>
#include <string.h>

#include "base/macros.h"
#include "cli/command.h"

EXPORTED const char *argp_program_version = "cushion " CUSHION_VERSION;

static const struct command *const commands[] = {&run_command,   &check_command,
                                                 &map_command,   &campaign_command,
                                                 &trace_command, &simulate_command};

struct choice {
    const struct command *command;
    int position;
};

static error_t parse_name(int key, char *word, struct argp_state *state)
{
    struct choice *choice = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_HELP | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i]->name) == 0)
            *choice = (struct choice){commands[i], state->next - 1};
    if (!choice->command)
        argp_error(state, "unknown command \"%s\"", word);
    state->next = state->argc;
    return 0;
}

int main(int argc, char **argv)
{
    struct argp_option rows[COUNT_OF(commands) + 3] = {{.doc = "Commands:"}};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        rows[i + 1] = (struct argp_option){.name = commands[i]->name,
                                           .flags = OPTION_DOC | OPTION_NO_USAGE,
                                           .doc = commands[i]->summary};
    rows[COUNT_OF(commands) + 1] = (struct argp_option){.doc = "Options:", .group = -1};
    const struct argp parser = {
        .options = rows,
        .parser = parse_name,
        .args_doc = "COMMAND [ARGUMENT...]",
        .doc = "Keep unmodified CUDA programs correct on imperfect GPUs."
               "\v`cushion COMMAND --help` describes a command.",
    };
    struct choice choice = {0};
    argp_err_exit_status = EXIT_ERROR;
    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &choice) != 0 || !choice.command)
        return EXIT_ERROR;
    const struct command *command = choice.command;
    return command->main(command_parse(command, argc - choice.position, argv + choice.position));
}
