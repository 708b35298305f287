#include "campaign/campaign.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "campaign/scratch.h"

enum {
    GOLDEN_REPEATS = 2,
    ATTEMPT_LIMIT = 16, /* an attempt misses with probability 1/e, or more for stuck bits */
    /* Time-outs leave room for compiling, and for the virtual GPU to report a deadlock. */
    SPARE_SECONDS = 10,
    TIMES_GOLDEN = 20,
    TIMES_CENSUS = 3,
    CENSUS_TIMEOUTS = 10,
};

static enum verdict judge_golden(void *context, unsigned index, const struct observation *seen,
                                 struct error *error)
{
    (void)index;
    struct campaign *campaign = context;
    campaign->golden = *seen;
    return outcome_check_golden(seen, &campaign->compared, error) ? TRIAL_DONE : TRIAL_FAILED;
}

static enum verdict cannot_judge(const struct campaign *campaign, const char *difference,
                                 struct error *error)
{
    error_set(error,
              "%s differs between runs in which no fault fired, so runs cannot be judged; leave "
              "times and other changing text out of the result%s",
              difference,
              campaign->pool.jobs > 1 ? ", and give --jobs 1 if runs share a file" : "");
    return TRIAL_FAILED;
}

static enum verdict judge_repeat(void *context, unsigned index, const struct observation *seen,
                                 struct error *error)
{
    (void)index;
    struct campaign *campaign = context;
    campaign->golden.seconds = fmax(campaign->golden.seconds, seen->seconds);
    const char *difference = outcome_difference(&campaign->golden, seen, &campaign->compared);
    if (!outcome_check_golden(seen, &campaign->compared, error))
        return TRIAL_FAILED;
    return difference ? cannot_judge(campaign, difference, error) : TRIAL_DONE;
}

/* The repeats run side by side as later runs will, which shows whether they disturb each other. */
static bool find_golden(struct campaign *campaign, struct error *error)
{
    const struct batch first = {"Golden run", .count = 1, campaign, .judge = judge_golden};
    const struct batch repeats = {"Repeating it", .count = GOLDEN_REPEATS, campaign,
                                  .judge = judge_repeat};
    if (!pool_run(&campaign->pool, &first, error) || !pool_run(&campaign->pool, &repeats, error))
        return false;
    if (campaign->golden.status != 0)
        log_message("the program exits with status %d even without faults",
                    campaign->golden.status);
    if (campaign->golden.output.size == 0 && campaign->compared.count == 0)
        log_message("the program prints nothing, so only its exit status is compared; name its "
                    "output files with --compare");
    campaign->space.sms = campaign->golden.usable_sms;
    return true;
}

struct census {
    struct open_fault *fault;
    unsigned band;
    enum fault_unit units[UNIT_COUNT];
    double slowest;
    struct error refusal;
};

static void print_census(void *context, unsigned index, FILE *stream)
{
    const struct census *census = context;
    census_print(census->fault, census->units[index], census->band, stream);
}

static enum verdict judge_census(void *context, unsigned index, const struct observation *seen,
                                 struct error *error)
{
    struct census *census = context;
    const enum fault_unit unit = census->units[index];
    if (seen->timed_out) {
        error_set(error, "the run that counts the values of unit=%s took more than %s",
                  fault_unit_names[unit], quantity_format_duration(seen->seconds).text);
        return TRIAL_FAILED;
    }
    const bool is_refused = seen->status == TRIAL_REFUSED;
    if (is_refused && !census->refusal.message[0])
        error_set(&census->refusal, "%s", observation_cause(seen));
    census->fault->targets[unit][census->band] =
        is_refused ? (struct target){0} : (struct target){true, (seen->injected + 1) / 2};
    census->slowest = fmax(census->slowest, seen->seconds);
    return TRIAL_DONE;
}

static bool take_census(struct pool *pool, struct census *census, struct error *error)
{
    for (census->band = 0; census->band < BAND_COUNT; census->band++) {
        struct batch batch = {"Counting values", .context = census, print_census, judge_census};
        for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++)
            if (census_is_needed(census->fault, unit, census->band))
                census->units[batch.count++] = unit;
        if (!pool_run(pool, &batch, error))
            return false;
    }
    return fault_has_target(census->fault) || error_set(error, "%s", census->refusal.message);
}

static void print_run(void *context, unsigned index, FILE *stream)
{
    const struct campaign *campaign = context;
    fault_space_draw(&campaign->space, index, campaign->records[index].attempt, stream);
}

/* A real GPU's count of faults is lost with a kernel that crashes or hangs. */
static bool has_fired(const struct campaign *campaign, const struct observation *seen,
                      enum run_outcome outcome)
{
    const bool ended_badly = outcome == OUTCOME_CRASHED || outcome == OUTCOME_HUNG;
    return seen->injected > 0 || (ended_badly && (!campaign->is_virtual || !seen->has_report));
}

static enum verdict judge_run(void *context, unsigned index, const struct observation *seen,
                              struct error *error)
{
    struct campaign *campaign = context;
    struct run_record *record = &campaign->records[index];
    const struct draw draw = fault_space_draw(&campaign->space, index, record->attempt, NULL);
    enum run_outcome outcome = outcome_of(&campaign->golden, seen, &campaign->compared);
    if (!has_fired(campaign, seen, outcome)) {
        const char *difference = outcome_difference(&campaign->golden, seen, &campaign->compared);
        if (seen->timed_out && !record->has_stalled) { /* a busy machine must not end it all */
            record->has_stalled = true;
            return TRIAL_AGAIN;
        }
        if (seen->timed_out || seen->status == TRIAL_REFUSED) {
            error_set(error, "run %u: %s", index + 1,
                      seen->timed_out ? "it timed out before a fault fired; give a longer --timeout"
                                      : observation_cause(seen));
            return TRIAL_FAILED;
        }
        if (difference)
            return cannot_judge(campaign, difference, error);
        if (draw.may_miss && record->attempt + 1 < ATTEMPT_LIMIT) {
            record->attempt++;
            return TRIAL_AGAIN;
        }
        outcome = OUTCOME_NOT_FIRED;
    }
    record->is_done = true;
    record->outcome = outcome;
    record->status = seen->status;
    record->injected = seen->injected;
    campaign->total.counts[outcome]++;
    campaign->by_unit[draw.unit].counts[outcome]++;
    snprintf(campaign->progress_note, sizeof campaign->progress_note, ", %u silently wrong",
             campaign->total.counts[OUTCOME_SILENTLY_WRONG]);
    return TRIAL_DONE;
}

static bool run_phases(struct campaign *campaign, struct error *error)
{
    struct pool *pool = &campaign->pool;
    const bool has_timeout = campaign->timeout > 0;
    pool->trial.timeout = has_timeout ? campaign->timeout : INFINITY;
    if (!find_golden(campaign, error))
        return false;

    double timeout = SPARE_SECONDS + TIMES_GOLDEN * campaign->golden.seconds;
    pool->trial.timeout = CENSUS_TIMEOUTS * fmax(timeout, campaign->timeout);
    for (unsigned i = 0; i < campaign->space.count; i++) {
        struct census census = {.fault = &campaign->space.faults[i]};
        if (!take_census(pool, &census, error))
            return false;
        timeout = fmax(timeout, SPARE_SECONDS + TIMES_CENSUS * census.slowest);
    }

    pool->trial.timeout = campaign->timeout = has_timeout ? campaign->timeout : timeout;
    campaign->records = calloc(campaign->runs, sizeof *campaign->records);
    const struct batch runs = {
        "Injecting", campaign->progress_note, campaign->runs, campaign, print_run, judge_run};
    return campaign->records ? pool_run(pool, &runs, error) : error_set(error, "out of memory");
}

static enum verdict judge_last(void *context, unsigned index, const struct observation *seen,
                               struct error *error)
{
    (void)index;
    const struct campaign *campaign = context;
    const char *difference = outcome_difference(&campaign->golden, seen, &campaign->compared);
    if (!difference)
        return TRIAL_DONE;
    error_set(error,
              "%s differs in a last run without faults, so the tally is in doubt: a faulty run may "
              "have damaged a file that the program reads",
              difference);
    return TRIAL_FAILED;
}

/* Whatever files the program writes are left as a run without faults writes them. */
static bool leave_right_results(struct campaign *campaign, struct error *error)
{
    const struct batch last = {"Last run, without faults", .count = 1, campaign,
                               .judge = judge_last};
    const bool left = !campaign->pool.interrupted && pool_run(&campaign->pool, &last, error);
    if (campaign->pool.interrupted)
        log_message("files that the program writes may hold a faulty run's results, except those "
                    "of --compare; run it once more without faults");
    return left;
}

bool campaign_run(struct campaign *campaign, struct error *error)
{
    campaign->pool.trial =
        (struct trial){.program = campaign->program, .compared = &campaign->compared};
    /* On one core, the virtual GPU runs its warps in the same order every time. */
    pool_open(&campaign->pool, campaign->compared.count ? 1 : campaign->jobs, campaign->is_virtual);
    if (!compared_set_aside(&campaign->compared, error))
        return false;
    bool finished = run_phases(campaign, error);
    struct error ignored;
    if (campaign->records)
        finished &= leave_right_results(campaign, finished ? error : &ignored);
    compared_put_back(&campaign->compared);
    return finished;
}

void campaign_free(struct campaign *campaign)
{
    free(campaign->records);
    free(campaign->space.text);
}
