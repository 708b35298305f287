#include "energy/profiler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "campaign/outcome.h"
#include "campaign/scratch.h"
#include "energy/profile_file.h"
#include "energy/trial_mark.h"

/* A trial's products are long enough that the card, not their launches, sets the pace. */
#define LEAST_PRODUCT_SECONDS 0.01
#define POWER_STEP_SHARE 0.0125 /* about what 10 mV saves */
enum {
    OFFSET_STEP_MHZ = 15, /* the grain of NVIDIA's clocks */
    UNTIMED_SECONDS = 3600 * 24,
    SPARE_SECONDS = 5,
    TIMES_GOLDEN = 4,
    LEASE_SPARE_SECONDS = 15, /* a hung trial is to be killed, and counted, before the lease ends */
    SIGNALLED = 128,
};

struct load_command {
    char numbers[2][16];
    char *words[7];
};

/* A size of 0 times sizes. */
static void aim_load(struct profiler *profiler, struct load_command *command,
                     enum subject_kind kind, unsigned size, unsigned count)
{
    *command = (struct load_command){
        .words = {profiler->load.text, profiler->profile->uuid, (char *)subject_kind_names[kind],
                  command->numbers[0], command->numbers[1], profiler->figures_file.text}};
    snprintf(command->numbers[0], sizeof command->numbers[0], size ? "%u" : "time", size);
    snprintf(command->numbers[1], sizeof command->numbers[1], "%u", count);
    profiler->pool.trial.program = command->words;
    profiler->pool.trial.compared = &profiler->compared;
}

static bool take_figures(struct profiler *profiler, struct error *error)
{
    size_t size;
    char *data = file_read(profiler->figures_file.text, sizeof profiler->figures, &size, error);
    if (data)
        memcpy(&profiler->figures, data, size);
    free(data);
    unlink(profiler->figures_file.text);
    return data;
}

static enum verdict judge_nominal(void *context, unsigned index, const struct observation *seen,
                                  struct error *error)
{
    (void)index;
    struct profiler *profiler = context;
    profiler->golden = *seen;
    return outcome_check_golden(seen, profiler->pool.trial.compared, error) &&
                   (seen->status == 0 ||
                    error_set(error, "the run at nominal voltage failed with status %d: %s",
                              seen->status, observation_cause(seen)))
               ? TRIAL_DONE
               : TRIAL_FAILED;
}

static bool run_nominal(struct profiler *profiler, const char *label, struct error *error)
{
    profiler->pool.trial.timeout = profiler->timeout > 0 ? profiler->timeout : UNTIMED_SECONDS;
    const struct batch batch = {label, .count = 1, profiler, .judge = judge_nominal};
    return pool_run(&profiler->pool, &batch, error);
}

static bool run_load(struct profiler *profiler, const char *label, enum subject_kind kind,
                     unsigned size, unsigned count, struct error *error)
{
    static const struct compared none;
    struct load_command command;
    aim_load(profiler, &command, kind, size, count);
    profiler->pool.trial.compared = &none;
    return run_nominal(profiler, label, error) && take_figures(profiler, error);
}

/* Times the sizes, and picks one for trials. */
static bool size_trials(struct profiler *profiler, struct subject *subject, struct error *error)
{
    if (!run_load(profiler, "Timing products", subject->kind, 0, 0, error))
        return false;
    const struct load_figures *figures = &profiler->figures;
    memcpy(subject->timings, figures->timings, sizeof subject->timings);
    subject->timing_count = figures->timing_count;
    const struct timing *timing = subject->timings;
    while (timing->seconds < LEAST_PRODUCT_SECONDS &&
           timing < &subject->timings[subject->timing_count - 1])
        timing++;
    subject->size = timing->size;
    subject->repeats = 2 * (unsigned)fmax(round(profiler->trial_seconds / timing->seconds / 2), 1);
    return true;
}

/* The clock is locked where the card holds it under load: any higher would be an overclock. */
static bool lay_out_levels(struct profiler *profiler, struct error *error)
{
    struct profile *profile = profiler->profile;
    struct subject products = {.kind = SUBJECT_FP32};
    struct setting_range range;
    if (!meter_setting(&profiler->meter, profile->route, &range, error) ||
        !size_trials(profiler, &products, error) ||
        !run_load(profiler, "Finding the clock", products.kind, products.size, products.repeats,
                  error))
        return false;
    const struct reading spent = profiler->figures.spent;
    profile->clock_mhz = profiler->figures.clock_mhz;
    profile->power_limit_mw = meter_power_limit_mw(&profiler->meter);
    int last = range.most;
    profile->step = OFFSET_STEP_MHZ;
    if (profile->route == ROUTE_POWER_LIMIT) {
        profile->origin = (int)fmin(1e3 * spent.joules / spent.seconds, range.now);
        profile->step = -(int)fmax(profile->origin * POWER_STEP_SHARE, 1);
        last = range.least;
    }
    const int steps = (last - profile->origin) / profile->step;
    profile->level_limit = (unsigned)MIN(steps + 1, LEVEL_LIMIT);
    return steps > 0 || error_set(error, "the card's %s range leaves no room for a step",
                                  route_names[profile->route]);
}

static bool ask(struct profiler *profiler, enum request_kind kind, struct error *error)
{
    return hold_ask(&profiler->hold, &(struct request){.kind = kind}, error);
}

static bool time_products(struct profiler *profiler, struct error *error)
{
    struct subject *subject = profiler->subject;
    if (!size_trials(profiler, subject, error) || !ask(profiler, REQUEST_REHEARSE, error) ||
        !run_load(profiler, "Timing their checks", subject->kind, 0, subject->timing_count, error))
        return false;
    for (unsigned i = 0; i < subject->timing_count; i++)
        subject->timings[i].checked_seconds = profiler->figures.timings[i].seconds;
    return ask(profiler, REQUEST_NOMINAL, error);
}

static enum ending ending_of(const struct profiler *profiler, const struct observation *seen)
{
    const struct observation *golden = &profiler->golden;
    if (seen->timed_out)
        return ENDING_HANG;
    if (seen->status > SIGNALLED)
        return ENDING_CRASH;
    if (seen->status != golden->status || seen->symptoms & ~golden->symptoms)
        return ENDING_ERROR;
    /* A kernel that rolled back has met an error too. */
    return outcome_difference(golden, seen, &profiler->compared) || seen->repairs > golden->repairs
               ? ENDING_CORRUPT
               : ENDING_RIGHT;
}

/* Its trials count only once the watcher has confirmed that it held the level throughout. */
struct stint {
    struct profiler *profiler;
    unsigned level;
    struct level tally;
    struct reading last;
    bool met_fatal;
};

static bool read_trial(struct stint *stint, struct error *error)
{
    struct profiler *profiler = stint->profiler;
    struct load_figures *figures = &profiler->figures;
    if (!profiler->program)
        return take_figures(profiler, error);
    if (!meter_read_since(&profiler->meter, stint->last, &figures->spent, error))
        return false;
    stint->last.seconds += figures->spent.seconds;
    stint->last.joules += figures->spent.joules;
    return meter_celsius(&profiler->meter, &figures->celsius, error);
}

static enum verdict judge_trial(void *context, unsigned index, const struct observation *seen,
                                struct error *error)
{
    (void)index;
    struct stint *stint = context;
    struct profiler *profiler = stint->profiler;
    const enum ending ending = ending_of(profiler, seen);
    if (stint->level == 0 && ending != ENDING_RIGHT) {
        error_set(error,
                  "%s differs between runs at nominal voltage, so trials cannot be judged; leave "
                  "times and other changing text out of the result, and run `cushion check`",
                  outcome_difference(&profiler->golden, seen, &profiler->compared)
                      ?: "the outcome");
        return TRIAL_FAILED;
    }
    stint->tally.trials[ending]++;
    stint->met_fatal = ending > ENDING_CORRUPT;
    if (stint->met_fatal || !read_trial(stint, error))
        return TRIAL_FAILED;
    const struct load_figures *figures = &profiler->figures;
    stint->tally.spent.seconds += figures->spent.seconds;
    stint->tally.spent.joules += figures->spent.joules;
    stint->tally.celsius = MAX(stint->tally.celsius, figures->celsius);
    if (stint->level > 0 && !profiler->program)
        profiler->profile->switch_seconds = figures->switch_seconds;
    return TRIAL_DONE;
}

static bool go_to_level(struct profiler *profiler, struct errand errand, struct error *error)
{
    const struct profile *profile = profiler->profile;
    const struct trial_mark mark = {
        profile->route, (unsigned)(profiler->subject - profile->subjects), errand.level};
    const struct request request = {
        .kind = profiler->program ? REQUEST_SET : REQUEST_OFFER,
        .setting = profile_setting(profile, errand.level),
        .lease_seconds = (profiler->pool.trial.timeout + LEASE_SPARE_SECONDS) *
                         (profiler->program ? errand.trials : 1),
    };
    return errand.level == 0 || (trial_mark_save(profile->uuid, &mark, error) &&
                                 hold_ask(&profiler->hold, &request, error));
}

static bool run_errand(struct profiler *profiler, struct errand errand, struct error *error)
{
    struct subject *subject = profiler->subject;
    struct stint stint = {profiler, errand.level, .tally = subject->levels[errand.level]};
    char label[48], note[64];
    snprintf(label, sizeof label, "At %s",
             profile_level_text(profiler->profile, errand.level).text);
    snprintf(note, sizeof note, ", after %u trials of which %u were right",
             level_trials(&stint.tally), stint.tally.trials[ENDING_RIGHT]);
    const struct batch batch = {label, note, errand.trials, &stint, .judge = judge_trial};
    if (!go_to_level(profiler, errand, error) ||
        !meter_read(&profiler->meter, &stint.last, error) ||
        !(pool_run(&profiler->pool, &batch, error) || stint.met_fatal) ||
        !ask(profiler, REQUEST_NOMINAL, error))
        return false;
    subject->levels[errand.level] = stint.tally;
    subject->level_count = MAX(subject->level_count, errand.level + 1);
    if (!profile_save(profiler->profile, error))
        return false;
    trial_mark_remove(profiler->profile->uuid);
    return true;
}

static bool run_trials(struct profiler *profiler, struct error *error)
{
    struct subject *subject = profiler->subject;
    struct load_command command;
    aim_load(profiler, &command, subject->kind, subject->size, subject->repeats);
    if (profiler->program)
        profiler->pool.trial.program = profiler->program;
    if (!run_nominal(profiler, "Golden run", error))
        return false;
    if (profiler->golden.output.size == 0 && profiler->compared.count == 0)
        return error_set(error, "the program prints nothing, so corruption would go unseen; name "
                                "its output files with --compare");
    if (profiler->timeout == 0)
        profiler->pool.trial.timeout = SPARE_SECONDS + TIMES_GOLDEN * profiler->golden.seconds;
    for (;;) {
        const struct errand errand = subject_next_errand(subject, profiler->profile->level_limit);
        if (errand.trials == 0)
            return true;
        if (!run_errand(profiler, errand, error))
            return false;
    }
}

static bool take_card(struct profiler *profiler, struct error *error)
{
    const struct profile *profile = profiler->profile;
    if (!profile->clock_mhz && !lay_out_levels(profiler, error))
        return false;
    const struct request request = request_to_take(profile);
    return hold_ask(&profiler->hold, &request, error) &&
           (profiler->program || profiler->subject->size || time_products(profiler, error));
}

bool profiler_run(struct profiler *profiler, struct error *error)
{
    pool_open(&profiler->pool, 1, false);
    if (!path_of_library(&profiler->load, LOAD_PROGRAM, error) ||
        !path_of_energy(&profiler->figures_file, profiler->profile->uuid, "load", error) ||
        !take_card(profiler, error) || !compared_set_aside(&profiler->compared, error))
        return false;
    const bool is_finished = run_trials(profiler, error);
    compared_put_back(&profiler->compared);
    unlink(profiler->figures_file.text);
    return is_finished;
}
