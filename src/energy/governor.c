#include "energy/governor.h"

#include <sys/param.h>

#include "base/log.h"

enum {
    MARGIN_LEVELS = 2,      /* about 20 mV, which GreenMM gives as the effect of 30 degrees */
    CELSIUS_SLACK = 2,      /* the sensor's own jitter */
    CELSIUS_PER_LEVEL = 10, /* that figure would allow 15 */
};

void governor_start(struct governor *governor, enum scheme scheme, int program)
{
    governor->scheme = scheme;
    governor->program = program >= 0 ? &governor->profile.subjects[program] : NULL;
    governor->deepest = LEVEL_LIMIT;
}

/* That level, less what the card's heat takes from it. */
static unsigned cooled(struct governor *governor, const struct subject *subject, int level)
{
    const int profiled = subject->levels[level].celsius;
    const int excess = level > 0 ? governor->celsius - profiled - CELSIUS_SLACK : 0;
    if (excess > 0 && !governor->was_hot)
        log_message("%s is at %d C, and %s was profiled at up to %d C: backing off while it is hot",
                    governor->profile.uuid, governor->celsius,
                    profile_level_text(&governor->profile, (unsigned)level).text, profiled);
    governor->was_hot |= excess > 0;
    return (unsigned)MAX(level - howmany(MAX(excess, 0), CELSIUS_PER_LEVEL), 0);
}

/* A short program's trials can miss the rare faults that those of products have shown. */
unsigned governor_margin_level(const struct profile *profile, const struct subject *program)
{
    unsigned vmin = subject_vmin(program);
    for (enum subject_kind kind = 0; kind < SUBJECT_PROGRAM; kind++) {
        const struct subject *products = profile_products(profile, kind);
        if (products)
            vmin = MIN(vmin, subject_vmin(products));
    }
    return MAX(vmin, MARGIN_LEVELS) - MARGIN_LEVELS;
}

unsigned governor_base(struct governor *governor)
{
    /* Once the products have done worse than their profile, the program's is in doubt too. */
    if (!governor->program || governor->deepest < LEVEL_LIMIT)
        return 0;
    return cooled(governor, governor->program,
                  (int)governor_margin_level(&governor->profile, governor->program));
}

static bool find_terms(struct governor *governor, enum subject_kind kind, struct terms *terms)
{
    const struct subject *products = profile_products(&governor->profile, kind);
    if (!products)
        return false;
    const unsigned deepest = cooled(governor, products, (int)subject_vsafe(products));
    *terms = (struct terms){&governor->profile, products, governor->scheme, governor_base(governor),
                            MIN(deepest, governor->deepest)};
    return true;
}

double governor_least_work(struct governor *governor)
{
    double least = INFINITY;
    for (enum subject_kind kind = 0; kind < SUBJECT_PROGRAM; kind++) {
        const struct terms best_case = {&governor->profile,
                                        profile_products(&governor->profile, kind),
                                        governor->scheme, .deepest = LEVEL_LIMIT};
        if (best_case.products)
            least = fmin(least, plan_least_work(&best_case));
    }
    return least;
}

struct plan governor_plan(struct governor *governor, enum subject_kind kind,
                          const struct product_shape *shape)
{
    struct terms terms;
    return find_terms(governor, kind, &terms) ? plan_choose(&terms, shape) : (struct plan){0};
}

/* A cumulative sum that forgets good times, so that they cannot hide a card that goes bad later. */
void governor_note(struct governor *governor, const struct plan *plan, uint64_t faults)
{
    governor->faults += (double)faults;
    governor->allowed += plan->faults.high;
    if (governor->faults <= governor->allowed) {
        governor->faults = governor->allowed = 0;
    } else if (governor->faults > governor->allowed + 4 * sqrt(governor->allowed) + 4) {
        governor->deepest = plan->level - 1;
        log_message("%s made %.0f errors at %s, where its profile allows %.1f: backing off to %s",
                    governor->profile.uuid, governor->faults,
                    profile_level_text(&governor->profile, plan->level).text, governor->allowed,
                    profile_level_text(&governor->profile, governor->deepest).text);
        governor->faults = governor->allowed = 0;
    }
}

void governor_note_failure(struct governor *governor, const struct plan *plan)
{
    governor->deepest = 0;
    log_message("a product did not finish on %s at %s: the rest of the run is at nominal voltage",
                governor->profile.uuid, profile_level_text(&governor->profile, plan->level).text);
}
