/* `cushion energy plan`: prices a square product at each level of the stored profile. */
#include <stdio.h>

#include "base/macros.h"
#include "cli/energy.h"

enum {
    SIZE_LIMIT = 1000000
};

struct survey {
    struct terms terms;
    struct product_shape shape;
    struct plan nominal, best;
};

static struct plan row_at(const struct survey *survey, unsigned level)
{
    return level == 0 ? survey->nominal : plan_at_level(&survey->terms, &survey->shape, level);
}

static double saving_of(const struct survey *survey, const struct plan *plan)
{
    return 1 - plan->cost.joules / survey->nominal.cost.joules;
}

static const char *checks_of(const struct plan *plan)
{
    return plan->panels == 0 ? "none" : plan->panels == 1 ? "offline" : "online";
}

static json_object *describe_plan(const struct survey *survey, const struct plan *plan)
{
    json_object *object = energy_level_json(survey->terms.profile, plan->level);
    json_object_object_add(object, "checks", json_object_new_string(checks_of(plan)));
    json_object_object_add(object, "panels", json_object_new_uint64(plan->panels));
    json_object_object_add(object, "panel_size",
                           json_object_new_uint64(plan_panel_size(plan, &survey->shape)));
    json_object_object_add(object, "faults", energy_bounds_json(plan->faults));
    json_put_real(object, "seconds", plan->cost.seconds);
    json_put_real(object, "joules", plan->cost.joules);
    json_put_real(object, "saving", saving_of(survey, plan));
    return object;
}

static json_object *describe(const struct survey *survey)
{
    json_object *document = energy_document(survey->terms.profile), *rows = json_object_new_array();
    json_object_object_add(document, "size", json_object_new_uint64((uint64_t)survey->shape.n));
    json_object_object_add(document, "plan", describe_plan(survey, &survey->best));
    for (unsigned level = 0; level <= subject_vsafe(survey->terms.products); level++) {
        const struct plan row = row_at(survey, level);
        json_object_array_add(rows, describe_plan(survey, &row));
    }
    json_object_object_add(document, "levels", rows);
    return document;
}

static void print(const struct survey *survey)
{
    const struct profile *profile = survey->terms.profile;
    const struct plan *best = &survey->best;
    printf("%s with n = %.0f on %s%s\n\n", survey->terms.products->name, survey->shape.n,
           profile->uuid, nvml_is_virtual() ? " (a model)" : "");
    printf("  %-9s %9s  %-8s %6s %10s %11s %7s\n", "Level", "Faults", "Checks", "Panels", "Seconds",
           "Joules", "Saving");
    for (unsigned level = 0; level <= subject_vsafe(survey->terms.products); level++) {
        const struct plan row = row_at(survey, level);
        printf("%c %-9s %9.3g  %-8s %6u %10.4g %11.5g %6.1f%%\n", level == best->level ? '>' : ' ',
               profile_level_text(profile, level).text, row.faults.share, checks_of(&row),
               row.panels, row.cost.seconds, row.cost.joules, 100 * saving_of(survey, &row));
    }
    if (best->panels == 0) {
        puts("\nPlan: stay at nominal voltage, as no level repays its checks and switches.");
        return;
    }
    printf("\nPlan: %s, checked %s", profile_level_text(profile, best->level).text,
           checks_of(best));
    if (best->panels > 1)
        printf(" in panels of %u", plan_panel_size(best, &survey->shape));
    printf(", with %.3g faults expected (%.3g to %.3g). It saves %.1f%%.\n", best->faults.share,
           best->faults.low, best->faults.high, 100 * saving_of(survey, best));
}

static bool make_plan(struct energy_card *card, struct error *error)
{
    long size = 0;
    enum subject_kind kind;
    struct survey survey = {.terms = {&card->profile, .deepest = LEVEL_LIMIT}};
    if (!option_number(OPTION_SIZE, 1, SIZE_LIMIT, &size, error) ||
        (size == 0 && !error_set(error, "give the product's size, such as --size 10000")) ||
        !energy_read_precision(&kind, error) || !energy_read_scheme(&survey.terms.scheme, error) ||
        !energy_open_card(card, error) || !energy_load_profile(card, error))
        return false;
    if (!(survey.terms.products = profile_products(&card->profile, kind)))
        return error_set(error,
                         "%s has no finished profile of %s products; `cushion energy profile "
                         "--precision %s --apply` makes one",
                         card->gpu.uuid, subject_kind_names[kind], subject_kind_names[kind]);
    survey.shape = square_shape((double)size);
    survey.nominal = plan_price(&survey.terms, &survey.shape, 0, 0);
    survey.best = plan_choose(&survey.terms, &survey.shape);
    if (option_is_on(OPTION_JSON))
        energy_print_json(describe(&survey));
    else
        print(&survey);
    return command_flush(error);
}

static int plan_main(char **operands)
{
    static struct energy_card card;
    struct error error = {"plan takes no operands; write: cushion energy plan --size N"};
    return !operands[0] && make_plan(&card, &error) ? 0 : command_fail(EXIT_ERROR, &error);
}

static const enum option_id options[] = {OPTION_JSON, OPTION_PRECISION, OPTION_ROUTE, OPTION_SIZE,
                                         OPTION_VERIFY};

const struct command energy_plan_command = {
    .name = "plan",
    .summary = "Find the voltage level and the checks that give a product the least energy",
    .usage = "--size N",
    .details = "It reads the stored profile, and changes nothing. --verify all or online fixes the "
               "scheme. The exit status is 0, or 2 after an error.",
    .options = options,
    .option_count = COUNT_OF(options),
    .extends = &energy_common,
    .error_status = EXIT_ERROR,
    .main = plan_main,
};
