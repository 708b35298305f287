/* `cushion run`: checks everything, starts the program, waits for it and reports. */
#include "cli/run.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/accusation.h"
#include "cli/command.h"
#include "faultmap/faultmap.h"
#include "faultmap/gpu_choice.h"
#include "faultmap/journal.h"
#include "faultmap/map.h"
#include "inventory/inventory.h"
#include "launch/launch.h"
#include "link/link.h"
#include "passes/checkpoint.h"
#include "passes/fault_spec.h"
#include "report/gemm_report.h"
#include "report/report.h"

/* The program may change its folder, its user and its HOME, and must still find the same maps. */
static bool pin_state_folder(struct error *error)
{
    struct path state;
    struct path here;
    struct path absolute;
    if (!path_of_state(&state, error))
        return false;
    if (state.text[0] == '/')
        return option_set(OPTION_STATE_DIR, state.text, error);
    if (!getcwd(here.text, sizeof here.text))
        return error_set(error, "cannot find the current folder: %s", strerror(errno));
    return path_format(&absolute, error, "%s/%s", here.text, state.text) &&
           option_set(OPTION_STATE_DIR, absolute.text, error);
}

static bool check_gpus(struct run_facts *facts, struct error *error)
{
    const char *choice = option_get(OPTION_GPU);
    struct fault_sources sources;
    if ((choice && !gpu_choice_find(choice, &facts->gpus, error)) ||
        !fault_sources_init(&sources, &facts->gpus, error) ||
        !launch_check_faults(&facts->gpus, error))
        return false;
    for (unsigned i = 0; i < facts->gpus.count; i++) {
        const struct gpu *gpu = &facts->gpus.gpus[i];
        const struct gpu card = fault_map_card(gpu);
        if (!journal_check_card(gpu, error) ||
            !fault_sources_read(&sources, gpu, &facts->bad_sms[i], error) ||
            (facts->fence.mode != FENCE_OFF &&
             !fault_map_check_some_left(&facts->bad_sms[i], &card, error)))
            return false;
    }
    /* The program may see the GPUs under other indices. */
    return !choice || option_set(OPTION_GPU, sources.only_on, error);
}

/* The cached list is good enough to accept a run, since the program's own process checks again. It
 * never refuses one, and never resolves an index: a card that drops off the bus shifts those. */
static bool find_gpus(struct run_facts *facts, struct error *error)
{
    const char *choice = option_get(OPTION_GPU);
    const bool by_index = choice && gpu_choice_is_index(choice);
    if (!by_index && inventory_recall(&facts->gpus) && check_gpus(facts, error))
        return true;
    return inventory_query(&facts->gpus, error) && check_gpus(facts, error);
}

/* There is one --gpu for all the SMs, so another would unfence those of the enclosing run. */
static bool check_nesting(struct error *error)
{
    const char *before = command_inherited(OPTION_GPU);
    const char *now = option_get(OPTION_GPU);
    if (!ledger_is_inherited() || !command_inherited(OPTION_BAD_SM) || !now ||
        (before && strcmp(before, now) == 0))
        return true;
    return error_set(error,
                     "--gpu: the enclosing run gave --bad-sm for %s; record the SMs of "
                     "different GPUs with `cushion map add`",
                     before ? before : "every GPU");
}

/* A run inside this one must not write the same file, so the option is not passed on. */
static bool open_report(struct output *report, struct error *error)
{
    const char *pattern = option_get(OPTION_REPORT);
    return !pattern ||
           (output_open(report, pattern, error) && option_set(OPTION_REPORT, "", error)) ||
           error_wrap(error, "--report");
}

/* A fault that applied to nothing would pass for one that the program survived. */
static bool check_injection(const struct ledger_totals *totals)
{
    const char *text = option_get(OPTION_INJECT);
    struct fault_list list;
    struct error ignored;
    if (!text || !faults_parse(&list, text, &ignored))
        return true;
    if (totals->instrumented == 0) {
        log_message("--inject: the program ran nothing that these faults apply to%s%s",
                    totals->passed_over.message[0] ? ": " : "", totals->passed_over.message);
        return false;
    }
    bool all_applied = true;
    for (unsigned i = 0; i < list.count; i++) {
        const struct fault *fault = &list.faults[i];
        if (totals->applied >> i & 1)
            continue;
        log_message("--inject: the program ran nothing that fault %u (unit=%s%s%s) applies to",
                    i + 1, fault_unit_names[fault->unit], fault->kernel[0] ? ",kernel=" : "",
                    fault->kernel);
        all_applied = false;
    }
    return all_applied;
}

static bool check_link(struct error *error)
{
    struct link link;
    if (!link_from_options(&link, error))
        return false;
    if (link_added_latency(&link) < 0)
        log_message("a real link cannot be made quicker, so its latency stays at about %s; "
                    "`cushion simulate` predicts quicker ones",
                    link_format_time(LINK_NATIVE_LATENCY_NS).text);
    return true;
}

static int settle(struct run_facts *facts, const struct ledger *ledger, const struct output *report,
                  const struct run_extension *extension, struct accusation *accusation)
{
    const struct ledger_totals totals = ledger_add_up(ledger);
    const uint64_t refused = totals.refused;
    if (totals.instrumented > 0 && totals.unreached > 0)
        log_message("--inject: %" PRIu64 " of the program's modules got no faults: %s",
                    totals.unreached, totals.why_unreached.message);
    const bool missed = refused == 0 && !check_injection(&totals);
    facts->exit_status = refused > 0 || missed ? LAUNCH_REFUSED : facts->program_status;
    if (extension && !extension->conclude(ledger) && facts->exit_status == 0)
        facts->exit_status = LAUNCH_REFUSED;
    if (refused == 0 && gemm_spoiled_run(ledger))
        facts->exit_status = STATUS_UNTRUSTWORTHY;
    if (refused == 0 && rollback_spoiled_run(ledger, accusation))
        facts->exit_status = STATUS_UNTRUSTWORTHY;
    if (refused > 0)
        log_message("%" PRIu64 " of the program's calls %s refused, so its results are incomplete",
                    refused, refused == 1 ? "was" : "were");
    struct error error;
    if (report->pattern.text[0] && !report_write(report, facts, ledger, &error))
        return command_fail(facts->exit_status ? facts->exit_status : LAUNCH_REFUSED, &error);
    return facts->exit_status;
}

static int supervise(struct run_facts *facts, const struct path *program,
                     const struct output *report, const struct run_extension *extension)
{
    struct error error;
    struct ledger ledger;
    struct child child;
    if (!launch_prepare_environment(&error) || (extension && !extension->prepare(&error)) ||
        !ledger_create(&ledger, &error))
        return command_fail(LAUNCH_REFUSED, &error);
    if (launch_start(&child, program, facts->command, &error) != LAUNCH_OK) {
        ledger_close(&ledger);
        return command_fail(LAUNCH_REFUSED, &error);
    }
    if (!extension || !extension->keeps_descriptors)
        launch_release_descriptors();
    facts->pid = child.pid;
    facts->program_status = launch_wait(&child);
    struct accusation accusation = {0};
    const int status = settle(facts, &ledger, report, extension, &accusation);
    ledger_close(&ledger);
    if (accusation.uuid[0])
        accusation_try(&accusation);
    if (status == facts->program_status)
        launch_repeat_fatal_signal(&child);
    return status;
}

int run_program(char **operands, const struct run_extension *extension)
{
    struct error error;
    struct path program;
    const enum launch_status found = launch_find_program(operands[0], &program, &error);
    if (found != LAUNCH_OK)
        return command_fail((int)found, &error);

    struct run_facts facts = {.command = operands};
    struct output report = {0};
    struct checkpointing checkpointing;
    const bool ready = checkpointing_read(&checkpointing, &error) &&
                       fence_options_read(&facts.fence, &error) &&
                       verify_options_read(&facts.verify, &error) && check_link(&error) &&
                       pin_state_folder(&error) && open_report(&report, &error) &&
                       find_gpus(&facts, &error) && check_nesting(&error);
    const int status = ready ? supervise(&facts, &program, &report, extension)
                             : command_fail(LAUNCH_REFUSED, &error);
    output_close(&report);
    return status;
}

static int run_main(char **operands)
{
    if (operands[0])
        return run_program(operands, NULL);
    log_message("no program to run; write: cushion run [OPTION...] -- PROGRAM [ARGUMENT...]");
    return LAUNCH_REFUSED;
}

static const enum option_id options[] = {
    OPTION_BAD_SM,       OPTION_FENCE,         OPTION_HOLD_LIMIT,        OPTION_SLEEP_TIME,
    OPTION_VERIFY,       OPTION_VERIFY_BUDGET, OPTION_EXPECTED_FAULTS,   OPTION_ON_FAULT,
    OPTION_CHECKPOINT,   OPTION_DETECT,        OPTION_LOG_SPILL,         OPTION_GPU,
    OPTION_INJECT,       OPTION_LINK,          OPTION_LATENCY,           OPTION_BANDWIDTH,
    OPTION_PROTOCOL,     OPTION_REPORT,        OPTION_STATE_DIR,         OPTION_VIRTUAL,
    OPTION_VIRTUAL_CARD, OPTION_VIRTUAL_GPUS,  OPTION_VIRTUAL_SCHEDULER,
};

const struct command run_command = {
    .name = "run",
    .summary = "Run a CUDA program with its work kept off bad SMs",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .details = "The exit status is the program's own, or 75 if a fault spoiled its results, 125 if "
               "Cushion failed or refused some of "
               "its work, 126 if it is not executable, or 127 if it was not found.",
    .options = options,
    .option_count = COUNT_OF(options),
    .runs_program = true,
    .error_status = LAUNCH_REFUSED,
    .main = run_main,
};
