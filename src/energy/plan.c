#include "energy/plan.h"

#include <sys/param.h>

enum {
    PANEL_LIMIT = 256,
    PANEL_STEP = 64,
    FAULTS_PER_PANEL = 2,
    LARGEST_SIZE = 1 << 20,
};

struct product_shape square_shape(double size)
{
    return (struct product_shape){size, size, size, 1, (unsigned)fmax(size / PANEL_STEP, 1), false};
}

unsigned plan_panel_size(const struct plan *plan, const struct product_shape *shape)
{
    const double steps = ceil(shape->k / MAX(plan->panels, 1) / PANEL_STEP);
    return (unsigned)fmin(steps * PANEL_STEP, shape->k);
}

/* Every panel weighs the output. One that adds to C also copies and weighs that. */
static double checked_elements(const struct product_shape *shape, unsigned panels)
{
    const double output_passes = panels + 3.0 * (panels - !shape->reads_c);
    return shape->batch * ((shape->m + shape->n) * shape->k + output_passes * shape->m * shape->n);
}

/* A panel with any fault reads A again, and computes each crossing of a bad row and a bad column.
 */
static double repaired_elements(const struct product_shape *shape, unsigned panels, double faults)
{
    const double each = faults / (panels * shape->batch);
    const double crossings = fmin(each * each + each, shape->m * shape->n);
    return shape->batch * shape->k * (-expm1(-each) * shape->m + 2 * crossings);
}

struct plan plan_price(const struct terms *terms, const struct product_shape *shape, unsigned level,
                       unsigned panels)
{
    const struct level *nominal = &terms->products->levels[0],
                       *at = &terms->products->levels[level];
    const struct time_model time = subject_time_model(terms->products);
    const double slowdown = level_seconds(nominal) > 0 && level_seconds(at) > 0
                                ? level_seconds(at) / level_seconds(nominal)
                                : 1;
    const double seconds = slowdown * (time.a * shape->m * shape->n * shape->k * shape->batch +
                                       time.b * MAX(panels, 1));
    const struct proportion rate = subject_rate(terms->products, level);
    struct plan plan = {level,
                        panels,
                        seconds,
                        {rate.share * seconds, rate.low * seconds, rate.high * seconds},
                        {seconds, seconds * level_watts(at)}};
    if (panels == 0)
        return plan;

    const unsigned switches = 2 * panels + (terms->base > 0 ? 2 : 0);
    const double at_nominal = time.c * (checked_elements(shape, panels) +
                                        repaired_elements(shape, panels, plan.faults.share)) +
                              time.d * panels + terms->profile->switch_seconds * switches;
    plan.cost.seconds += at_nominal;
    plan.cost.joules += at_nominal * level_watts(nominal);
    return plan;
}

struct plan plan_at_level(const struct terms *terms, const struct product_shape *shape,
                          unsigned level)
{
    const unsigned most = MIN(shape->most_panels, PANEL_LIMIT);
    struct plan best = plan_price(terms, shape, level, 1);
    if (terms->scheme == SCHEME_ONLINE) {
        const double wanted = fmax(ceil(best.faults.share / FAULTS_PER_PANEL), 1);
        return plan_price(terms, shape, level, (unsigned)fmin(wanted, most));
    }
    /* More panels cost more checks and less repair, so the cost falls and then rises. */
    for (unsigned panels = 2; terms->scheme == SCHEME_BEST && panels <= most; panels++) {
        const struct plan plan = plan_price(terms, shape, level, panels);
        if (!(plan.cost.joules < best.cost.joules))
            break;
        best = plan;
    }
    return best;
}

struct plan plan_choose(const struct terms *terms, const struct product_shape *shape)
{
    const unsigned vsafe = subject_vsafe(terms->products);
    /* The products' power is not known below VsafeMin. */
    struct plan best = plan_price(terms, shape, MIN(terms->base, vsafe), 0);
    for (unsigned level = terms->base + 1; level <= MIN(terms->deepest, vsafe); level++) {
        /* Where every trial failed, nothing bounds the faults. */
        if (isinf(subject_rate(terms->products, level).high))
            break;
        const struct plan plan = plan_at_level(terms, shape, level);
        if (plan.cost.joules < best.cost.joules)
            best = plan;
    }
    return best;
}

double plan_least_work(const struct terms *terms)
{
    for (unsigned size = 1; size <= LARGEST_SIZE; size *= 2) {
        const struct product_shape shape = square_shape(size);
        if (plan_choose(terms, &shape).panels > 0)
            return pow(size / 2.0, 3);
    }
    return INFINITY;
}
