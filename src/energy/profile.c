#include "energy/profile.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    ERRAND_TRIALS = 10 /* also those of a level on the way down */
};

const char *const ending_names[ENDING_COUNT] = {"right", "corrupt", "error", "crash", "hang"};
const char *const subject_kind_names[SUBJECT_KIND_COUNT] = {"fp32", "fp64", "program"};

struct level_text profile_level_text(const struct profile *profile, unsigned level)
{
    struct level_text result = {"nominal"};
    const int setting = profile_setting(profile, level);
    if (level > 0 && profile->route == ROUTE_OFFSET)
        snprintf(result.text, sizeof result.text, "%+d MHz", setting);
    else if (level > 0)
        snprintf(result.text, sizeof result.text, "%.1f W", setting / 1e3);
    return result;
}

const struct subject *profile_products(const struct profile *profile, enum subject_kind kind)
{
    for (unsigned i = 0; i < profile->subject_count; i++) {
        const struct subject *subject = &profile->subjects[i];
        if (subject->kind == kind && !subject_next_errand(subject, profile->level_limit).trials)
            return subject;
    }
    return NULL;
}

static unsigned trials_from(const struct level *level, enum ending first)
{
    unsigned count = 0;
    for (enum ending ending = first; ending < ENDING_COUNT; ending++)
        count += level->trials[ending];
    return count;
}

unsigned level_trials(const struct level *level)
{
    return trials_from(level, ENDING_RIGHT);
}

struct proportion level_failures(const struct level *level)
{
    return proportion_of(trials_from(level, ENDING_CORRUPT), level_trials(level));
}

double level_seconds(const struct level *level)
{
    const unsigned ended = level->trials[ENDING_RIGHT] + level->trials[ENDING_CORRUPT];
    return ended ? level->spent.seconds / ended : 0;
}

double level_watts(const struct level *level)
{
    return level->spent.seconds > 0 ? level->spent.joules / level->spent.seconds : 0;
}

struct proportion subject_rate(const struct subject *subject, unsigned level)
{
    const struct proportion failures = level_failures(&subject->levels[level]);
    const double own = level_seconds(&subject->levels[level]);
    const double seconds = fmax(own > 0 ? own : level_seconds(&subject->levels[0]), 1e-9);
    return (struct proportion){-log1p(-failures.share) / seconds, -log1p(-failures.low) / seconds,
                               -log1p(-failures.high) / seconds};
}

/* The first level at which a trial ended that badly, or the number of levels. */
static unsigned first_level_with(const struct subject *subject, enum ending ending)
{
    unsigned level = 0;
    while (level < subject->level_count && trials_from(&subject->levels[level], ending) == 0)
        level++;
    return level;
}

unsigned subject_vmin(const struct subject *subject)
{
    return MAX(first_level_with(subject, ENDING_CORRUPT), 1) - 1;
}

unsigned subject_vsafe(const struct subject *subject)
{
    return MAX(first_level_with(subject, ENDING_ERROR), 1) - 1;
}

/* A few trials a level find the fatal one. Then the levels from VsafeMin up to Vmin get all theirs,
 * and a failure among those moves either limit up. */
struct errand subject_next_errand(const struct subject *subject, unsigned level_limit)
{
    const unsigned fatal = first_level_with(subject, ENDING_ERROR);
    const unsigned end = fatal < subject->level_count ? fatal : level_limit;
    const unsigned few = MIN(subject->runs, ERRAND_TRIALS);
    for (unsigned level = 0; level < end; level++) {
        const unsigned made = level_trials(&subject->levels[level]);
        if (made < few)
            return (struct errand){level, few - made};
    }
    for (unsigned level = end; level-- > subject_vmin(subject);) {
        const unsigned made = level_trials(&subject->levels[level]);
        if (made < subject->runs)
            return (struct errand){level, MIN(subject->runs - made, ERRAND_TRIALS)};
    }
    return (struct errand){0};
}

struct sums {
    double count, x, y, xx, xy;
};

static void add_point(struct sums *sums, double x, double y)
{
    *sums = (struct sums){sums->count + 1, sums->x + x, sums->y + y, sums->xx + x * x,
                          sums->xy + x * y};
}

/* Least squares, with neither coefficient below 0. */
static void fit_line(const struct sums *sums, double *slope, double *intercept)
{
    const double spread = sums->count * sums->xx - sums->x * sums->x;
    *slope = spread > 0 ? fmax((sums->count * sums->xy - sums->x * sums->y) / spread, 0) : 0;
    *intercept = sums->count > 0 ? (sums->y - *slope * sums->x) / sums->count : 0;
    if (*intercept < 0) {
        *slope = fmax(sums->xy / sums->xx, 0);
        *intercept = 0;
    }
}

struct time_model subject_time_model(const struct subject *subject)
{
    struct sums products = {0}, checks = {0};
    for (unsigned i = 0; i < subject->timing_count; i++) {
        const struct timing *timing = &subject->timings[i];
        const double n = timing->size;
        add_point(&products, n * n * n, timing->seconds);
        add_point(&checks, 3 * n * n, timing->checked_seconds - timing->seconds);
    }
    struct time_model model;
    fit_line(&products, &model.a, &model.b);
    fit_line(&checks, &model.c, &model.d);
    return model;
}
