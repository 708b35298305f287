/* `cushion trace`: a run whose processes write down their calls and their work. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/command.h"
#include "cli/run.h"
#include "launch/launch.h"
#include "trace/file.h"

/* An earlier trace must not pass for this one, even if the program never uses CUDA. */
static bool prepare(struct error *error)
{
    const char *pattern = option_get(OPTION_OUTPUT) ? option_get(OPTION_OUTPUT) : "trace.json";
    struct trace_file file, other;
    if (!trace_request(pattern, error) || !trace_file_of(&file, 0, 0, error) ||
        !trace_file_of(&other, 1, 1, error))
        return error_wrap(error, "--output");
    const bool is_one_file = strcmp(file.path.text, other.path.text) == 0;
    return (!is_one_file || trace_file_join(&file, NULL, error)) &&
           option_set(OPTION_OUTPUT, "", error);
}

/* A process that was killed as it wrote has left half a line. */
static bool mend_file_of(const struct ledger_entry *process)
{
    struct trace_file file;
    struct error error;
    const bool mended = trace_file_of(&file, process->pid, process->rank, &error) &&
                        trace_file_add(&file, "", 0, &error);
    if (!mended)
        log_message("%s", error.message);
    return mended;
}

static bool conclude(const struct ledger *ledger)
{
    bool is_whole = true, has_work = false;
    uint64_t lost = 0;
    struct ledger_entry process;
    for (uint64_t cursor = 0; ledger_next(ledger, &cursor, &process);) {
        is_whole &= !process.trace_failed && (!process.is_traced || mend_file_of(&process));
        lost += process.lost_work;
        has_work |= process.traced_work > 0;
    }
    if (lost > 0)
        log_message("the trace lacks %" PRIu64
                    " kernels, copies or memsets: the program ended before they did, "
                    "or it started a profiler, such as torch.profiler, that took CUPTI",
                    lost);
    if (is_whole && !has_work)
        log_message("the trace has no GPU work: the program finished no kernel, copy or memset, or "
                    "was killed just after");
    return is_whole;
}

static int trace_main(char **operands)
{
    if (!operands[0]) {
        log_message("no program to trace; write: cushion trace -o FILE -- PROGRAM [ARGUMENT...]");
        return LAUNCH_REFUSED;
    }
    /* The checks' kernels would be taken for the program's. */
    struct error error;
    if (!option_get(OPTION_VERIFY) && !option_set(OPTION_VERIFY, "off", &error))
        return command_fail(LAUNCH_REFUSED, &error);
    return run_program(operands, &(struct run_extension){prepare, .conclude = conclude});
}

static const enum option_id options[] = {OPTION_OUTPUT};

const struct command trace_command = {
    .name = "trace",
    .summary = "Record a CUDA program's calls and GPU work, for Perfetto and `cushion simulate`",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .details = "The exit status is as for `cushion run`, and 125 if the trace is incomplete.",
    .options = options,
    .option_count = COUNT_OF(options),
    .extends = &run_command,
    .runs_program = true,
    .error_status = LAUNCH_REFUSED,
    .main = trace_main,
};
