#include "campaign/draw.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WARP_SIZE = 32,
    SPEC_SIZE = 4096
};

static const unsigned band_starts[BAND_COUNT + 1] = {0, 8, 16, 32, 64};

/* The parser refuses a key that is given twice, so a pair that it accepts was open. */
static bool parse_with(const char *spec, const char *pairs, struct fault *fault,
                       struct error *error)
{
    char text[2 * SPEC_SIZE];
    struct fault_list list;
    snprintf(text, sizeof text, "%s,%s", spec, pairs);
    const bool parsed = faults_parse(&list, text, error);
    if (parsed)
        *fault = list.faults[0];
    return parsed;
}

static bool accepts(const char *spec, const char *pairs)
{
    struct fault fault;
    struct error ignored;
    return parse_with(spec, pairs, &fault, &ignored);
}

static bool is_transient(const struct fault *fault)
{
    return fault->count || fault->rate > 0;
}

static bool suits_real_card(enum fault_unit unit, struct error *error)
{
    const struct fault_list list = {.count = 1, .faults = {{.unit = unit}}};
    return faults_suit_real_card(&list, error);
}

static bool parse_open_fault(struct open_fault *fault, const char *spec, bool real_card,
                             struct error *error)
{
    if (strlen(spec) >= SPEC_SIZE)
        return error_set(error, "--inject: a fault is longer than %d bytes", SPEC_SIZE);
    fault->spec = spec;
    fault->unit_is_open = accepts(spec, "unit=int");
    char whole[SPEC_SIZE + 16];
    snprintf(whole, sizeof whole, "%s%s", spec, fault->unit_is_open ? ",unit=int" : "");
    const struct fault *given = &fault->given;
    if (!parse_with(whole, "", &fault->given, error) ||
        (real_card && !suits_real_card(given->unit, error)))
        return false;
    /* The place of a transient fault includes its SM and lane. */
    fault->sm_is_open = !is_transient(given) && accepts(whole, "sm=0");
    fault->lane_is_open = !is_transient(given) && accepts(whole, "lane=0");
    fault->bit_is_open = !given->mask;
    fault->seed_is_open = accepts(whole, "seed=0");
    fault->place_is_open = given->count && !given->pattern_mask && accepts(whole, "rate=1,after=0");
    for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++) {
        struct error ignored;
        snprintf(whole, sizeof whole, "unit=%s", fault_unit_names[unit]);
        fault->allows[unit] = (fault->unit_is_open ? accepts(spec, whole) : unit == given->unit) &&
                              (!real_card || suits_real_card(unit, &ignored));
    }
    return true;
}

bool fault_space_parse(struct fault_space *space, const char *specs, bool real_card,
                       struct error *error)
{
    char *rest = space->text = strdup(specs ? specs : "count=1");
    if (!rest)
        return error_set(error, "out of memory");
    while (rest) {
        const char *spec = strsep(&rest, ";\n");
        spec += strspn(spec, " \t\r,");
        if (!*spec)
            continue;
        if (space->count == FAULT_LIMIT)
            return error_set(error, "--inject: more than %d faults", FAULT_LIMIT);
        if (!parse_open_fault(&space->faults[space->count++], spec, real_card, error))
            return false;
    }
    return space->count > 0 || error_set(error, "--inject: no fault is given");
}

/* 0 for a unit whose values differ in width. */
static unsigned fixed_width(enum fault_unit unit)
{
    static const unsigned widths[UNIT_COUNT] = {
        [UNIT_FP16] = 16, [UNIT_FP32] = 32, [UNIT_FP64] = 64, [UNIT_BRANCH] = 1};
    return widths[unit];
}

static bool takes_census(const struct open_fault *fault)
{
    return fault->unit_is_open || fault->place_is_open ||
           (fault->bit_is_open && !fixed_width(fault->given.unit));
}

bool census_is_needed(const struct open_fault *fault, enum fault_unit unit, unsigned band)
{
    if (!fault->allows[unit] || !takes_census(fault))
        return false;
    return band == 0 ||
           (fault->bit_is_open && !fixed_width(unit) && fault->targets[unit][band - 1].values);
}

/* The second flip undoes the first. A permanent fault reaches only some of the registers, so that
 * unit gets the highest rate that is still a rate. */
void census_print(const struct open_fault *fault, enum fault_unit unit, unsigned band, FILE *stream)
{
    const struct fault *given = &fault->given;
    const struct smset lanes = {{given->lanes}};
    for (int i = 0; i < 2; i++) {
        fprintf(stream, "unit=%s,mask=%#" PRIx64 ",sm=%s,lane=%s%s%s%s;", fault_unit_names[unit],
                fault->bit_is_open ? (uint64_t)1 << band_starts[band] : given->mask,
                smset_format(&given->sms).text, smset_format(&lanes).text,
                unit == UNIT_REGISTER && is_transient(given) ? ",rate=0.9999999999" : "",
                given->kernel[0] ? ",kernel=" : "", given->kernel);
    }
}

bool fault_has_target(const struct open_fault *fault)
{
    bool found = !takes_census(fault);
    for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++)
        found |= fault->targets[unit][0].is_instrumented;
    return found;
}

/* Each run has dice of its own, so the order in which runs end changes nothing. */
struct dice {
    struct fault source; /* only its seed counts */
    uint64_t place;
};

static uint64_t roll(struct dice *dice)
{
    return fault_random(&dice->source, dice->place++);
}

/* An index, in proportion to its weight; 0 if all are 0. */
static unsigned roll_weighted(struct dice *dice, const double *weights, unsigned count)
{
    double total = 0;
    for (unsigned i = 0; i < count; i++)
        total += weights[i];
    double left = ldexp((double)(roll(dice) >> 11), -53) * total;
    unsigned chosen = 0;
    for (unsigned i = 0; i < count && left >= 0; i++) {
        chosen = weights[i] > 0 ? i : chosen;
        left -= weights[i];
    }
    return chosen;
}

/* Behind a fence nothing is computed, and then any unit in the program's code will do. */
static enum fault_unit roll_unit(struct dice *dice, const struct open_fault *fault)
{
    bool any_is_used = false;
    for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++)
        any_is_used |= fault->targets[unit][0].values > 0;
    double weights[UNIT_COUNT];
    for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++) {
        const struct target *target = &fault->targets[unit][0];
        weights[unit] = any_is_used ? target->values > 0 : target->is_instrumented;
    }
    return roll_weighted(dice, weights, UNIT_COUNT);
}

/* Every bit of every value is as likely as the next. Leaves *target at those with that bit. */
static unsigned roll_bit(struct dice *dice, enum fault_unit unit, const struct target **target)
{
    if (fixed_width(unit))
        return (unsigned)(roll(dice) % fixed_width(unit));
    double weights[BAND_COUNT];
    for (unsigned i = 0; i < BAND_COUNT; i++)
        weights[i] = (double)(*target)[i].values * (band_starts[i + 1] - band_starts[i]);
    const unsigned band = roll_weighted(dice, weights, BAND_COUNT);
    *target += band;
    return band_starts[band] + (unsigned)(roll(dice) % (band_starts[band + 1] - band_starts[band]));
}

static unsigned roll_sm(struct dice *dice, const struct smset *sms)
{
    double weights[SM_LIMIT];
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        weights[sm] = smset_has(sms, sm);
    return roll_weighted(dice, weights, SM_LIMIT);
}

static struct draw draw_fault(const struct fault_space *space, const struct open_fault *fault,
                              struct dice *dice, unsigned attempt, FILE *stream)
{
    const enum fault_unit unit = fault->unit_is_open ? roll_unit(dice, fault) : fault->given.unit;
    const struct target *target = fault->targets[unit];
    const unsigned bit = fault->bit_is_open ? roll_bit(dice, unit, &target) : 0;
    const bool is_spread = fault->place_is_open && target->values > fault->given.count;
    const struct draw draw = {unit, is_spread && fault->seed_is_open};
    if (!stream)
        return draw;
    fputs(fault->spec, stream);
    if (fault->unit_is_open)
        fprintf(stream, ",unit=%s", fault_unit_names[unit]);
    if (fault->sm_is_open)
        fprintf(stream, ",sm=%u", roll_sm(dice, &space->sms));
    if (fault->lane_is_open)
        fprintf(stream, ",lane=%u", (unsigned)(roll(dice) % WARP_SIZE));
    if (fault->bit_is_open)
        fprintf(stream, ",bit=%u", bit);
    if (is_spread)
        fprintf(stream, ",rate=%.3g", (double)fault->given.count / (double)target->values);
    if (fault->seed_is_open)
        fprintf(stream, ",seed=%" PRIu32, (uint32_t)roll(dice) + attempt);
    return draw;
}

struct draw fault_space_draw(const struct fault_space *space, unsigned run, unsigned attempt,
                             FILE *stream)
{
    struct draw all = {0};
    for (unsigned i = 0; i < space->count; i++) {
        struct dice dice = {.source.seed = space->seed, .place = (uint64_t)run << 32 | i << 16};
        if (stream && i > 0)
            fputc(';', stream);
        const struct draw draw = draw_fault(space, &space->faults[i], &dice, attempt, stream);
        all.unit = i == 0 ? draw.unit : all.unit;
        all.may_miss |= draw.may_miss;
    }
    return all;
}
