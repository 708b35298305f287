/* `cushion energy measure`: a run between two readings of the energy counter. */
#include "base/log.h"
#include "base/macros.h"
#include "cli/energy.h"
#include "cli/measurement.h"
#include "cli/run.h"
#include "launch/launch.h"

static bool conclude(const struct ledger *ledger)
{
    struct error error;
    const bool is_shown = measurement_stop(&error) && measurement_show(ledger, false, &error);
    if (!is_shown)
        log_message("%s", error.message);
    return is_shown;
}

static int measure_main(char **operands)
{
    struct error error = {"no program to measure; write: cushion energy measure -- PROGRAM "
                          "[ARGUMENT...]"};
    if (!operands[0] || !energy_begin(&(bool){false}, &error) || !measurement_open(NULL, &error))
        return command_fail(LAUNCH_REFUSED, &error);
    return run_program(operands, &(struct run_extension){measurement_start, conclude, true});
}

static const enum option_id options[] = {OPTION_JSON, OPTION_MEASUREMENT};

const struct command energy_measure_command = {
    .name = "measure",
    .summary = "Run a program, and give the energy that its GPUs took",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .details =
        "It only reads the cards, and needs no root. The result goes to stderr, or with --json "
        "to stdout after the program's own output. The exit status is as for `cushion run`.",
    .options = options,
    .option_count = COUNT_OF(options),
    .extends = &run_command,
    .runs_program = true,
    .error_status = LAUNCH_REFUSED,
    .main = measure_main,
};
