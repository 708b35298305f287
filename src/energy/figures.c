#include "energy/figures.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/chart.h"
#include "base/macros.h"
#include "energy/plan.h"

enum {
    FIGURE_COUNT = 6,
    SIZE_STEPS = 32,
    PAPER_SIZE = 10000,
    LARGEST_SIZE = 100000,
};

/* Okabe and Ito's, which colour-blind readers can tell apart. */
static const unsigned colours[PANEL_CURVE_LIMIT] = {0x0072b2, 0xd55e00, 0x009e73,
                                                    0xcc79a7, 0xe69f00, 0x56b4e9};

struct figure {
    struct chart_curve curves[PANEL_CURVE_LIMIT];
    struct chart_point points[PANEL_CURVE_LIMIT][LEVEL_LIMIT];
    struct level_text names[PANEL_CURVE_LIMIT];
};

struct drawing {
    const struct profile *profile;
    struct chart_panel panels[FIGURE_COUNT];
    struct figure figures[FIGURE_COUNT];
    size_t count;
};

static void add_figure(struct drawing *drawing, const char *title, const char *x_axis)
{
    const size_t i = drawing->count++;
    const char *levels = drawing->profile->route == ROUTE_OFFSET ? "Clock offset (MHz)"
                                                                 : "Power limit below the load (W)";
    drawing->panels[i] =
        (struct chart_panel){title, x_axis ? x_axis : levels, drawing->figures[i].curves, 0};
}

static void add_curve(struct drawing *drawing, const char *name, bool dashed)
{
    struct figure *figure = &drawing->figures[drawing->count - 1];
    const size_t i = drawing->panels[drawing->count - 1].curve_count++;
    figure->curves[i] = (struct chart_curve){{name, colours[i], dashed}, {figure->points[i], 0}};
}

static void add_point(struct drawing *drawing, double x, double y)
{
    struct figure *figure = &drawing->figures[drawing->count - 1];
    const size_t i = drawing->panels[drawing->count - 1].curve_count - 1;
    if (isfinite(y))
        figure->points[i][figure->curves[i].line.point_count++] = (struct chart_point){x, y};
}

static void add_level_point(struct drawing *drawing, unsigned level, double y)
{
    const struct profile *profile = drawing->profile;
    add_point(drawing, level * abs(profile->step) / (profile->route == ROUTE_OFFSET ? 1 : 1e3), y);
}

static void draw_endings(struct drawing *drawing, const struct subject *subject)
{
    add_figure(drawing, "1. How trials end (%)", NULL);
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++) {
        add_curve(drawing, ending_names[ending], false);
        for (unsigned i = 0; i < subject->level_count; i++)
            add_level_point(drawing, i,
                            100.0 * subject->levels[i].trials[ending] /
                                level_trials(&subject->levels[i]));
    }
}

/* `own` comes first, so that it is among those that fit. */
static void draw_subjects(struct drawing *drawing, const struct subject *own, bool as_rate)
{
    const struct profile *profile = drawing->profile;
    add_figure(drawing, as_rate ? "3. Failures a minute" : "2. Probability of failure", NULL);
    for (unsigned i = 0; i < MIN(profile->subject_count, PANEL_CURVE_LIMIT); i++) {
        const struct subject *subject =
            &profile->subjects[((size_t)(own - profile->subjects) + i) % profile->subject_count];
        add_curve(drawing, subject->name, false);
        for (unsigned level = 0; level < subject->level_count; level++)
            add_level_point(drawing, level,
                            as_rate ? 60 * subject_rate(subject, level).share
                                    : level_failures(&subject->levels[level]).share);
    }
}

static struct plan plan_of(const struct terms *terms, double size, unsigned level)
{
    const struct product_shape shape = square_shape(size);
    return plan_price(terms, &shape, level, 0);
}

static void draw_times(struct drawing *drawing, const struct terms *terms)
{
    const struct subject *products = terms->products;
    double largest = 0;
    add_figure(drawing, "7. Time of a product (s)", "n (thousands)");
    add_curve(drawing, "measured", false);
    for (unsigned i = 0; i < products->timing_count; i++) {
        largest = products->timings[i].size;
        add_point(drawing, largest / 1e3, products->timings[i].seconds);
    }
    add_curve(drawing, "a n\u00b3 + b", true);
    for (int i = 0; i <= SIZE_STEPS; i++) {
        const double size = 2 * largest * i / SIZE_STEPS;
        add_point(drawing, size / 1e3, plan_of(terms, size, 0).exposed_seconds);
    }
}

static void draw_faults_by_size(struct drawing *drawing, const struct terms *terms)
{
    const unsigned vmin = subject_vmin(terms->products), vsafe = subject_vsafe(terms->products);
    add_figure(drawing, "8. Faults in a product", "n (thousands)");
    struct level_text *names = drawing->figures[drawing->count - 1].names;
    for (unsigned i = 0; i < MIN(vsafe - vmin + 1, PANEL_CURVE_LIMIT); i++) {
        names[i] = profile_level_text(drawing->profile, vsafe - i);
        add_curve(drawing, names[i].text, false);
        for (int step = 0; step <= SIZE_STEPS; step++) {
            const double size = (double)LARGEST_SIZE * step / SIZE_STEPS;
            add_point(drawing, size / 1e3, plan_of(terms, size, vsafe - i).faults.share);
        }
    }
}

static void draw_faults_by_level(struct drawing *drawing, const struct terms *terms)
{
    static const char *const names[] = {"expected", "upper 95% bound", "lower 95% bound"};
    add_figure(drawing, "9. Faults at n = 10,000", NULL);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        add_curve(drawing, names[i], i > 0);
        for (unsigned level = subject_vmin(terms->products);
             level <= subject_vsafe(terms->products); level++) {
            const struct proportion faults = plan_of(terms, PAPER_SIZE, level).faults;
            add_level_point(drawing, level, (double[]){faults.share, faults.high, faults.low}[i]);
        }
    }
}

bool figures_save(const struct profile *profile, const struct subject *subject, const char *path,
                  struct error *error)
{
    struct drawing drawing = {.profile = profile};
    draw_endings(&drawing, subject);
    draw_subjects(&drawing, subject, false);
    draw_subjects(&drawing, subject, true);
    const struct terms terms = {profile, .products = subject->kind != SUBJECT_PROGRAM
                                                         ? subject
                                                         : profile_products(profile, SUBJECT_FP32)};
    if (terms.products) {
        draw_times(&drawing, &terms);
        draw_faults_by_size(&drawing, &terms);
        draw_faults_by_level(&drawing, &terms);
    }
    char title[sizeof subject->name + 16], subtitle[256];
    snprintf(title, sizeof title, "Undervolting %s", subject->name);
    snprintf(subtitle, sizeof subtitle, "%s%s at %u MHz",
             nvml_is_virtual() ? "A model: virtual " : "", profile->uuid, profile->clock_mhz);
    return chart_save_panels(&(struct panel_chart){title, subtitle, drawing.panels, drawing.count},
                             path, error);
}
