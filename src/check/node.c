#include "check/node.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/options.h"
#include "base/progress.h"
#include "base/quantity.h"
#include "faultmap/gpu_choice.h"
#include "faultmap/journal.h"
#include "inventory/inventory.h"
#include "launch/launch.h"
#include "report/ledger_host.h"

enum {
    TIMEOUTS_TO_LIST = 24, /* two minutes by default: the driver may have to wake every GPU */
};

struct examiner {
    const struct check_plan *plan;
    struct finding *finding;
    atomic_uint round;
    pthread_t thread;
    bool is_running;
};

struct listing {
    struct gpu_list list;
    struct error error;
    bool found;
};

static bool join_within(pthread_t thread, double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    const double sum = seconds + (double)until.tv_nsec / 1e9;
    until.tv_sec += (time_t)sum;
    until.tv_nsec = (long)((sum - (double)(time_t)sum) * 1e9);
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

static void *run_listing(void *argument)
{
    struct listing *listing = argument;
    listing->found = inventory_query(&listing->list, &listing->error);
    return NULL;
}

/* A sick GPU can keep the driver's first call from ever returning. */
static bool list_gpus(struct gpu_list *list, double seconds, struct error *error)
{
    static struct listing listing; /* the thread may outlast this call */
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_listing, &listing) != 0)
        return error_set(error, "cannot start a thread");
    if (!join_within(thread, seconds))
        return error_set(error, "the driver did not list the GPUs within %s",
                         quantity_format_duration(seconds).text);
    *list = listing.list;
    *error = listing.error;
    return listing.found;
}

static bool choose_gpus(struct node_report *report, struct error *error)
{
    struct gpu_list list = {0};
    if (!list_gpus(&list, TIMEOUTS_TO_LIST * report->plan.timeout, error) ||
        !launch_check_faults(&list, error))
        return false;
    const char *choice = option_get(OPTION_GPU);
    const struct gpu *chosen = choice ? gpu_choice_find(choice, &list, error) : NULL;
    if (choice && !chosen)
        return false;
    if (!(report->findings = calloc(list.count, sizeof *report->findings)))
        return error_set(error, "out of memory");
    for (unsigned i = 0; i < list.count; i++)
        if (!chosen || chosen == &list.gpus[i]) {
            report->findings[report->count].gpu = list.gpus[i];
            report->findings[report->count++].index = i;
        }
    return true;
}

/* Workers get Cushion's library only to be given a virtual GPU or faults. They are never fenced,
 * even inside a run, and each sees only its own GPU. */
static bool prepare_workers(struct error *error)
{
    setenv(option_table[OPTION_BAD_SM].variable, "", 1);
    return option_set(OPTION_FENCE, "off", error) && option_set(OPTION_GPU, "", error) &&
           ((!option_get(OPTION_VIRTUAL) && !option_get(OPTION_INJECT)) ||
            launch_prepare_environment(error));
}

static void *run_examiner(void *argument)
{
    struct examiner *examiner = argument;
    examine(examiner->plan, examiner->finding, &examiner->round);
    return NULL;
}

static void wait_for(struct examiner *examiner, struct progress *progress)
{
    const struct check_plan *plan = examiner->plan;
    while (examiner->is_running) {
        examiner->is_running = !join_within(examiner->thread, 0.1);
        const unsigned round = examiner->round;
        const double done = plan->seconds > 0
                                ? (clock_seconds() - progress->started) / plan->seconds
                                : (double)round / plan->rounds;
        char note[32];
        snprintf(note, sizeof note, "round %u", round + 1);
        progress_show(progress, fmin(done, 1), note);
    }
}

static void examine_all(struct node_report *report)
{
    struct examiner examiners[GPU_LIMIT] = {0};
    struct progress progress = progress_start("Checking");
    for (unsigned i = 0; i < report->count; i++) {
        struct examiner *examiner = &examiners[i];
        examiner->plan = &report->plan;
        examiner->finding = &report->findings[i];
        struct error cause = {"cannot start a thread"};
        examiner->is_running = journal_check_card(&examiner->finding->gpu, &cause) &&
                               pthread_create(&examiner->thread, NULL, run_examiner, examiner) == 0;
        if (!examiner->is_running)
            finding_note_gap(examiner->finding, &cause);
    }
    for (unsigned i = 0; i < report->count; i++)
        wait_for(&examiners[i], &progress);
    progress_clear(&progress);
}

/* A fault that went into no kernel would pass for one that the tests missed. */
static void check_injection(struct node_report *report, const struct ledger *ledger)
{
    const struct ledger_totals totals = ledger_add_up(ledger);
    struct error cause;
    error_set(&cause, "--inject: these faults apply to no test%s%.900s",
              totals.passed_over.message[0] ? ": " : "", totals.passed_over.message);
    for (unsigned i = 0; i < report->count && totals.instrumented == 0; i++)
        finding_note_gap(&report->findings[i], &cause);
}

static bool check_gpus(struct node_report *report, struct error *error)
{
    const bool injects = option_get(OPTION_INJECT);
    struct ledger ledger;
    if (!choose_gpus(report, error) || !prepare_workers(error) ||
        (injects && !ledger_create(&ledger, error)))
        return false;
    examine_all(report);
    if (injects) {
        check_injection(report, &ledger);
        ledger_close(&ledger);
    }
    return true;
}

void node_check(struct node_report *report)
{
    const double started = clock_seconds();
    struct error error;
    if (!check_gpus(report, &error)) {
        report->gap = error;
        report->count = 0;
    }
    report->seconds = clock_seconds() - started;
}

void node_report_free(struct node_report *report)
{
    free(report->findings);
}

enum verdict node_verdict(const struct node_report *report, bool allow_fenced)
{
    enum verdict worst = report->gap.message[0] ? VERDICT_INCOMPLETE : VERDICT_HEALTHY;
    for (unsigned i = 0; i < report->count; i++) {
        const struct finding *finding = &report->findings[i];
        const enum verdict verdict = finding_verdict(finding);
        if (verdict != VERDICT_HEALTHY && worst != VERDICT_FAULTY &&
            !(allow_fenced && finding_is_fenced(finding)))
            worst = verdict;
    }
    return worst;
}
