/* `cushion check`: tests every SM, and records the bad ones. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/quantity.h"
#include "base/random.h"
#include "check/scheduler.h"
#include "cli/check_evidence.h"
#include "cli/check_view.h"
#include "cli/command.h"

enum {
    DEFAULT_ROUNDS = 8,
    FEWEST_DEFAULT_ROUNDS = 2, /* where each takes long */
    MOST_ROUNDS = 1000000,
    DEFAULT_TIMEOUT_SECONDS = 5,
};

static bool read_duration(enum option_id id, double *seconds, struct error *error)
{
    uint64_t nanoseconds;
    if (!option_get(id))
        return true;
    if (!quantity_duration(option_get(id), &nanoseconds, error))
        return error_wrap(error, "--%s", option_table[id].flag);
    *seconds = (double)nanoseconds / 1e9;
    return nanoseconds > 0 || error_set(error, "--%s: the time is 0", option_table[id].flag);
}

/* Each check brings new operands, so that a daily one finds what yesterday's missed. */
static long fresh_seed(void)
{
    return (long)(random_mix((uint64_t)time(NULL) << 24 ^ (uint64_t)getpid()) % 1000000000);
}

/* Strict, because a word that is meant as "no" must not pass a faulty card. */
static bool read_allow_fenced(bool *allows, struct error *error)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    int word = 0;
    const bool known = option_choice(OPTION_ALLOW_FENCED, words, COUNT_OF(words), &word, error);
    *allows = word % 2;
    return known;
}

static bool read_plan(struct check_plan *plan, struct error *error)
{
    long seed = fresh_seed();
    long rounds = option_get(OPTION_VIRTUAL) || option_get(OPTION_TIME) ? FEWEST_DEFAULT_ROUNDS
                                                                        : DEFAULT_ROUNDS;
    plan->timeout = DEFAULT_TIMEOUT_SECONDS;
    if (!option_number(OPTION_SEED, 0, INT64_MAX, &seed, error) ||
        !option_number(OPTION_ROUNDS, 1, MOST_ROUNDS, &rounds, error) ||
        !read_duration(OPTION_TIME, &plan->seconds, error) ||
        !read_duration(OPTION_TIMEOUT, &plan->timeout, error))
        return false;
    plan->seed = (uint64_t)seed;
    plan->rounds = (unsigned)rounds;
    return !option_is_on(OPTION_JSON) || !option_is_on(OPTION_BRIEF) ||
           error_set(error, "--json and --brief cannot both have the output");
}

static bool publish(struct node_report *report, struct error *error)
{
    const char *metrics = option_get(OPTION_METRICS);
    if (metrics && !check_save_metrics(report, metrics, error) && !report->gap.message[0])
        error_set(&report->gap, "--metrics: %.900s", error->message);
    if (option_is_on(OPTION_JSON))
        check_print_json(report);
    else if (option_is_on(OPTION_BRIEF))
        check_print_brief(report);
    else
        check_print_text(report);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_set(error, "cannot print the report: %s", strerror(errno));
}

static int test_sms(void)
{
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    struct error error;
    struct node_report report = {0};
    if (read_plan(&report.plan, &error) && read_allow_fenced(&report.allows_fenced, &error))
        node_check(&report);
    else
        report.gap = error;
    if (!publish(&report, &error)) {
        log_message("%s", error.message);
        report.gap = error;
    }
    const enum verdict verdict = node_verdict(&report, report.allows_fenced);
    node_report_free(&report);
    return (int)verdict;
}

static int check_main(char **operands)
{
    if (operands[0]) {
        log_message("check takes no operand, and got \"%s\"%s", operands[0],
                    option_get(OPTION_VIRTUAL) ? "; a number of SMs is written --virtual=N" : "");
        return VERDICT_INCOMPLETE;
    }
    struct error error;
    if (option_is_on(OPTION_SCHEDULER) &&
        (option_is_on(OPTION_BRIEF) || option_get(OPTION_METRICS))) {
        log_message("--scheduler tests no SM, so it has no verdict for --brief or --metrics");
        return VERDICT_INCOMPLETE;
    }
    if (option_is_on(OPTION_SCHEDULER))
        return scheduler_check(&error) ? 0 : command_fail(VERDICT_INCOMPLETE, &error);
    if (option_get(OPTION_EVIDENCE)) {
        check_evidence(option_get(OPTION_EVIDENCE), &error);
        return command_fail(VERDICT_INCOMPLETE, &error);
    }
    return test_sms();
}

static const enum option_id options[] = {
    OPTION_ALLOW_FENCED,
    OPTION_BRIEF,
    OPTION_EVIDENCE,
    OPTION_GPU,
    OPTION_INJECT,
    OPTION_JSON,
    OPTION_METRICS,
    OPTION_ROUNDS,
    OPTION_SCHEDULER,
    OPTION_SEED,
    OPTION_STATE_DIR,
    OPTION_TIME,
    OPTION_TIMEOUT,
    OPTION_VIRTUAL,
    OPTION_VIRTUAL_CARD,
    OPTION_VIRTUAL_GPUS,
    OPTION_VIRTUAL_SCHEDULER,
};

const struct command check_command = {
    .name = "check",
    .summary = "Test every SM, and record the bad ones in the fault map",
    .details =
        "It checks all visible GPUs at once, or the one that --gpu names. The exit status is "
        "0 if they are healthy, 1 if one is faulty, and 2 if the check is incomplete.",
    .options = options,
    .option_count = COUNT_OF(options),
    .error_status = VERDICT_INCOMPLETE,
    .main = check_main,
};
