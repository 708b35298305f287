/* `cushion energy profile`: makes the trials that the stored profile lacks, and shows it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/user_text.h"
#include "campaign/scratch.h"
#include "cli/profile_view.h"
#include "energy/figures.h"
#include "energy/fingerprint.h"
#include "energy/fitness.h"
#include "energy/profiler.h"
#include "launch/launch.h"

enum {
    DEFAULT_RUNS = 100,
    RUN_LIMIT = 100000,
    DEFAULT_TRIAL_SECONDS = 5,
    TRIAL_SECONDS_LIMIT = 3600,
};

static struct energy_card card;
static struct profiler profiler = {.profile = &card.profile,
                                   .trial_seconds = DEFAULT_TRIAL_SECONDS};

static bool describe_subject(struct subject *wanted, char **program, struct error *error)
{
    struct path executable;
    if (!compared_from_option(&profiler.compared, error))
        return false;
    if (!program[0]) {
        if (!energy_read_precision(&wanted->kind, error))
            return false;
        snprintf(wanted->name, sizeof wanted->name, "%s products",
                 subject_kind_names[wanted->kind]);
        return profiler.compared.count == 0 || error_set(error, "--compare needs a program");
    }
    uint64_t protections;
    if (launch_find_program(program[0], &executable, error) != LAUNCH_OK ||
        !fingerprint_protections(&card.gpu, &protections, error))
        return false;
    profiler.program = program;
    wanted->kind = SUBJECT_PROGRAM;
    fingerprint_program(wanted, executable.text, program, protections, &profiler.compared);
    return true;
}

static bool read_options(struct subject *wanted, struct error *error)
{
    long runs = 0;
    const char *chart = option_get(OPTION_CHART);
    const bool is_read = option_number(OPTION_RUNS, 1, RUN_LIMIT, &runs, error) &&
                         command_seconds(OPTION_TIMEOUT, &profiler.timeout, error) &&
                         command_seconds(OPTION_TRIAL_TIME, &profiler.trial_seconds, error) &&
                         (!chart || command_check_chart(chart, error));
    wanted->runs = (unsigned)runs;
    return is_read &&
           ((profiler.trial_seconds >= METER_LEAST_SECONDS &&
             profiler.trial_seconds <= TRIAL_SECONDS_LIMIT) ||
            error_set(error, "--trial-time: it must be from 2s, which the energy counter "
                             "needs, to 1h"));
}

/* One that is stale says nothing of this card any more. A damaged one may hold hours of work. */
static bool load_profile(bool explains, struct error *error)
{
    struct profile *profile = &card.profile;
    const bool is_loaded = profile_load(card.profile_path.text, profile, error);
    const bool is_missing = !is_loaded && errno == ENOENT;
    if (is_loaded && profile_check_fresh(profile, card.gpu.uuid, card.route, error))
        return true;
    if (!is_loaded && !is_missing && !option_is_on(OPTION_FRESH))
        return error_wrap(error, "give --fresh to replace the damaged profile");
    if (!is_missing && explains)
        log_message("%s; a new one takes its place", error->message);
    memset(profile, 0, sizeof *profile);
    memcpy(profile->uuid, card.gpu.uuid, sizeof profile->uuid);
    profile->route = card.route;
    profile->level_limit = LEVEL_LIMIT;
    return meter_driver_version(profile->driver, error);
}

/* A program that has changed takes the place of its old self. */
static bool place_subject(const struct subject *wanted, struct error *error)
{
    struct profile *profile = &card.profile;
    struct subject *subject = profile->subjects, *end = subject + profile->subject_count;
    while (subject < end &&
           (subject->kind != wanted->kind || strcmp(subject->name, wanted->name) != 0))
        subject++;
    if (subject == profile->subjects + SUBJECT_LIMIT)
        return error_set(error, "%s holds %d subjects, which is the limit", card.profile_path.text,
                         SUBJECT_LIMIT);
    profile->subject_count += subject == end;
    if (subject == end || subject->fingerprint != wanted->fingerprint || option_is_on(OPTION_FRESH))
        *subject = *wanted;
    subject->runs = wanted->runs ?: subject->runs ?: DEFAULT_RUNS;
    profiler.subject = subject;
    return true;
}

static bool preview(struct error *error)
{
    const struct subject *subject = profiler.subject;
    if (!energy_preview(&card, error))
        return false;
    printf("Would journal %s, lock its clock where it holds it under load, and %s.\n",
           card.gpu.uuid,
           card.route == ROUTE_OFFSET ? "raise its clock offset in steps"
                                      : "lower its power limit in steps");
    printf("Would %s ", subject->level_count ? "go on with the trials of" : "try");
    user_text_print(subject->name, stdout);
    printf(", up to %u times a level, until a trial ends in an error, a crash or a hang.\n"
           "That can take hours, and bring the machine down.\n"
           "Nothing was changed. Give --apply to do so.\n",
           subject->runs);
    return true;
}

/* Trials run on this card alone, and show their errors as they are. */
static bool prepare_trials(struct error *error)
{
    return option_set(OPTION_GPU, "", error) && option_set(OPTION_VERIFY, "off", error) &&
           option_set(OPTION_INJECT, "", error) &&
           (setenv("CUDA_VISIBLE_DEVICES", card.gpu.uuid, 1) == 0 ||
            error_set(error, "out of memory"));
}

/* The profile is read again once it is ours, and the watcher has entered any fatal trial. */
static bool make_trials(const struct subject *wanted, struct error *error)
{
    struct setting_range range;
    struct error unrestored;
    if (!fitness_check_build(error) || !hold_start(&profiler.hold, card.gpu.uuid, error))
        return false;
    profiler.meter = card.meter;
    const bool is_made =
        load_profile(false, error) && place_subject(wanted, error) &&
        fitness_check_card(&card.meter, card.route, card.profile.power_limit_mw, &range, error) &&
        profiler_run(&profiler, error);
    if (hold_release(&profiler.hold, &unrestored))
        return is_made;
    *error = unrestored;
    return false;
}

static bool show(struct error *error)
{
    const char *chart = option_get(OPTION_CHART);
    if (option_is_on(OPTION_JSON))
        energy_print_json(profile_view_json(&card.profile, profiler.subject));
    else
        profile_view_print(&card.profile, profiler.subject);
    return !chart || figures_save(&card.profile, profiler.subject, chart, error);
}

static bool make_profile(char **program, struct error *error)
{
    struct subject wanted = {0};
    if (!read_options(&wanted, error) || !energy_open_card(&card, error) ||
        !prepare_trials(error) || !describe_subject(&wanted, program, error) ||
        !load_profile(true, error) || !place_subject(&wanted, error))
        return false;
    if (subject_next_errand(profiler.subject, card.profile.level_limit).trials == 0)
        return show(error);
    if (!(card.applies ? make_trials(&wanted, error) : preview(error)))
        return error_wrap(error, "%s", card.gpu.uuid);
    return !card.applies || show(error);
}

static int profile_main(char **operands)
{
    struct error error;
    return make_profile(operands, &error) && command_flush(&error)
               ? 0
               : command_fail(EXIT_ERROR, &error);
}

static const enum option_id options[] = {
    OPTION_APPLY,     OPTION_CHART, OPTION_COMPARE, OPTION_FRESH,   OPTION_JSON,
    OPTION_PRECISION, OPTION_ROUTE, OPTION_RUNS,    OPTION_TIMEOUT, OPTION_TRIAL_TIME,
};

const struct command energy_profile_command = {
    .name = "profile",
    .summary = "Find how far the voltage can go down, for cuBLAS's products or for a program",
    .usage = "[[--] PROGRAM [ARGUMENT...]]",
    .details = "It goes on from where an earlier call stopped, and only shows a profile that is "
               "finished. A program's stdout, exit status and the files of --compare must be the "
               "same in every run. The exit status is 0, or 2 after an error or an interruption.",
    .options = options,
    .option_count = COUNT_OF(options),
    .extends = &energy_common,
    .runs_program = true,
    .error_status = EXIT_ERROR,
    .main = profile_main,
};
