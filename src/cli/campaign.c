/* `cushion campaign`: reads the options, runs the campaign and prints its result. */
#include <limits.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "campaign/scratch.h"
#include "campaign/summary.h"
#include "cli/command.h"

enum {
    DEFAULT_RUNS = 100,
    RUN_LIMIT = 100000,
    OWN_OPTIONS = 8,
};

/* The campaign's own come first. The rest reach every run through the environment. */
static const enum option_id options[] = {
    OPTION_CHART,
    OPTION_COMPARE,
    OPTION_INJECT,
    OPTION_JOBS,
    OPTION_JSON,
    OPTION_RUNS,
    OPTION_SEED,
    OPTION_TIMEOUT,

    OPTION_BAD_SM,
    OPTION_FENCE,
    OPTION_VERIFY,
    OPTION_VERIFY_BUDGET,
    OPTION_ON_FAULT,
    OPTION_GPU,
    OPTION_STATE_DIR,
    OPTION_VIRTUAL,
    OPTION_VIRTUAL_CARD,
    OPTION_VIRTUAL_GPUS,
    OPTION_VIRTUAL_SCHEDULER,
    OPTION_CHECKPOINT,
    OPTION_DETECT,
    OPTION_HOLD_LIMIT,
    OPTION_LOG_SPILL,
    OPTION_SLEEP_TIME,
    OPTION_EXPECTED_FAULTS,
};

static bool read_options(struct campaign *campaign, struct error *error)
{
    long runs = DEFAULT_RUNS;
    long jobs = JOB_LIMIT;
    long seed = 0;
    const char *chart = option_get(OPTION_CHART);
    campaign->is_virtual = option_get(OPTION_VIRTUAL) != NULL;
    const bool valid = option_number(OPTION_RUNS, 1, RUN_LIMIT, &runs, error) &&
                       option_number(OPTION_JOBS, 1, JOB_LIMIT, &jobs, error) &&
                       option_number(OPTION_SEED, 0, LONG_MAX, &seed, error) &&
                       command_seconds(OPTION_TIMEOUT, &campaign->timeout, error) &&
                       (!chart || command_check_chart(chart, error)) &&
                       fault_space_parse(&campaign->space, option_get(OPTION_INJECT),
                                         !campaign->is_virtual, error);
    campaign->runs = (unsigned)runs;
    campaign->jobs = (unsigned)jobs;
    campaign->space.seed = (uint64_t)seed;
    return valid;
}

static bool print_result(const struct campaign *campaign, struct error *error)
{
    const struct summary summary = {campaign, options + OWN_OPTIONS,
                                    COUNT_OF(options) - OWN_OPTIONS};
    const char *chart = option_get(OPTION_CHART);
    const bool drawn = !chart || summary_save_chart(&summary, chart, error);
    if (option_is_on(OPTION_JSON)) {
        json_object *document = summary_json(&summary);
        puts(json_text(document));
        json_object_put(document);
    } else {
        summary_print(&summary, stdout);
    }
    return command_flush(error) && drawn;
}

static int campaign_main(char **operands)
{
    if (!operands[0]) {
        log_message("no program to run; write: cushion campaign [OPTION...] -- PROGRAM "
                    "[ARGUMENT...]");
        return EXIT_ERROR;
    }
    struct error error = {"out of memory"};
    struct campaign campaign = {.program = operands};
    bool done = compared_from_option(&campaign.compared, &error) &&
                read_options(&campaign, &error) && campaign_run(&campaign, &error);
    struct error ignored;
    const bool any_ended = tally_runs(&campaign.total) > 0; /* a late error must not lose them */
    if (any_ended || (campaign.records && campaign.pool.interrupted))
        done &= print_result(&campaign, done ? &error : &ignored);
    campaign_free(&campaign);
    free(campaign.compared.names);
    return done ? 0 : command_fail(EXIT_ERROR, &error);
}

const struct command campaign_command = {
    .name = "campaign",
    .summary = "Run a program under many injected faults and count what survives",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .details = "Each run is compared with one without faults: its stdout, its exit status and the "
               "files of --compare. What --inject leaves open is drawn from --seed; without "
               "--inject, each run meets one transient fault. The exit status is 0, or 2 after an "
               "error or an interruption.",
    .options = options,
    .option_count = COUNT_OF(options),
    .runs_program = true,
    .error_status = EXIT_ERROR,
    .main = campaign_main,
};
