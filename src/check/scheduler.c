#include "check/scheduler.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/options.h"
#include "base/user_text.h"
#include "check/scheduler_survey.h"
#include "faultmap/gpu_choice.h"
#include "inventory/inventory.h"

enum {
    OUTPUT_VERSION = 1
};

static void print_row(const char *part, unsigned grid_blocks, const struct policy_finding *finding)
{
    printf("  %-13s%6u  %-10s%7.1f%%%12u", part, grid_blocks, block_policy_name(finding->policy),
           100 * finding->repeat, finding->distinct);
    for (unsigned rule = 0; rule < POLICY_RULE_COUNT; rule++)
        printf("%10.1f%%", 100 * finding->match[rule]);
    putchar('\n');
}

static void print_survey(const struct scheduler_survey *survey, int index, const struct gpu *gpu)
{
    static const char *const meanings[] = {
        [POLICY_ORDER] = "each round takes the SMs in order",
        [POLICY_EVEN_ODD] = "each round takes the even SMs, then the odd ones",
        [POLICY_EQUATION_2] = "EvenOdd, but Order in the last round of a grid that fits at once",
        [POLICY_LEARNED] = "it repeats, but is neither Order nor EvenOdd",
        [POLICY_RANDOM] = "it does not repeat",
    };
    printf("GPU %d: ", index);
    user_text_print(gpu->name, stdout);
    printf(" (%s)\n%u SMs that hold %u probe blocks each; %d launches of each grid\n\n", gpu->uuid,
           gpu->sm_count, survey->blocks_per_sm, SCHEDULER_LAUNCHES);
    printf("  %-13s%6s  %-10s%8s%12s", "", "Grid", "Policy", "Repeats", "Placements");
    for (enum block_policy rule = POLICY_ORDER; rule < POLICY_LEARNED; rule++)
        printf("%11s", block_policy_name(rule));
    putchar('\n');
    for (unsigned i = 0; i < survey->grid_count; i++)
        print_row("First wave", survey->grids[i].grid_blocks, &survey->first_waves[i]);
    print_row("Later blocks", survey->grids[survey->grid_count - 1].grid_blocks,
              &survey->later_blocks);

    const enum block_policy first = policy_of_all(survey->first_waves, survey->grid_count);
    const enum block_policy later = survey->later_blocks.policy;
    printf("\nFirst wave:   %s (%s)\n", block_policy_name(first), meanings[first]);
    printf("Later blocks: %s (%s)\n", block_policy_name(later), meanings[later]);
    printf("Chance alone repeats %.1f%% of blocks. The delayed %.1f%% of SMs got %.1f%% of later "
           "blocks.\n",
           100.0 / gpu->sm_count, 100 * survey->delayed_sms, 100 * survey->delayed_blocks);
}

static void add_number(json_object *object, const char *key, unsigned number)
{
    json_object_object_add(object, key, json_object_new_int64(number));
}

static void add_share(json_object *object, const char *key, double share)
{
    char text[16];
    snprintf(text, sizeof text, "%.4f", share);
    json_object_object_add(object, key, json_object_new_double_s(share, text));
}

static json_object *json_with_policy(enum block_policy policy)
{
    json_object *object = json_object_new_object();
    json_object_object_add(object, "policy", json_object_new_string(block_policy_name(policy)));
    return object;
}

static json_object *finding_json(const struct policy_finding *finding,
                                 const struct placements *seen, unsigned first_block)
{
    json_object *object = json_with_policy(finding->policy), *match = json_object_new_object();
    add_number(object, "grid_blocks", seen->grid_blocks);
    add_share(object, "repeats", finding->repeat);
    add_number(object, "placements", finding->distinct);
    for (enum block_policy rule = POLICY_ORDER; rule < POLICY_LEARNED; rule++)
        add_share(match, block_policy_name(rule), finding->match[rule]);
    json_object_object_add(object, "match", match);
    json_object *usual = json_object_new_array();
    for (unsigned block = first_block; block < first_block + finding->blocks; block++)
        json_object_array_add(usual, json_object_new_int64(placements_usual_sm(seen, block)));
    json_object_object_add(object, "usual_sms", usual);
    return object;
}

static json_object *survey_json(const struct scheduler_survey *survey, int index,
                                const struct gpu *gpu)
{
    json_object *object = json_object_new_object();
    add_number(object, "index", (unsigned)index);
    json_object_object_add(object, "uuid", json_object_new_string(gpu->uuid));
    json_object_object_add(object, "name", user_text_json(gpu->name));
    add_number(object, "sm_count", gpu->sm_count);
    add_number(object, "blocks_per_sm", survey->blocks_per_sm);
    add_number(object, "launches", SCHEDULER_LAUNCHES);

    json_object *first = json_with_policy(policy_of_all(survey->first_waves, survey->grid_count));
    json_object *grids = json_object_new_array();
    for (unsigned i = 0; i < survey->grid_count; i++)
        json_object_array_add(grids, finding_json(&survey->first_waves[i], &survey->grids[i], 0));
    json_object_object_add(first, "grids", grids);
    json_object_object_add(object, "first_wave", first);

    json_object *later = finding_json(&survey->later_blocks, &survey->grids[survey->grid_count - 1],
                                      gpu->sm_count * survey->blocks_per_sm);
    add_share(later, "delayed_sms", survey->delayed_sms);
    add_share(later, "delayed_blocks", survey->delayed_blocks);
    json_object_object_add(object, "later_blocks", later);
    return object;
}

/* `gpus` is NULL for text. */
static bool check_gpu(int index, const struct gpu *gpu, json_object *gpus, struct error *error)
{
    struct scheduler_survey survey;
    const bool taken = scheduler_survey_take(&survey, index, gpu, error);
    if (taken && gpus)
        json_object_array_add(gpus, survey_json(&survey, index, gpu));
    else if (taken)
        print_survey(&survey, index, gpu);
    scheduler_survey_free(&survey);
    return taken || error_wrap(error, "cannot probe GPU %d", index);
}

bool scheduler_check(struct error *error)
{
    if (option_get(OPTION_INJECT))
        return error_set(error, "--scheduler tests no unit, so --inject does not go with it");
    struct gpu_list list;
    if (!inventory_query_here(&list, error))
        return false;
    const char *choice = option_get(OPTION_GPU);
    const struct gpu *first = choice ? gpu_choice_find(choice, &list, error) : list.gpus;
    if (!first)
        return false;

    json_object *gpus = option_is_on(OPTION_JSON) ? json_object_new_array() : NULL;
    const struct gpu *end = first + (choice ? 1 : list.count);
    bool done = true;
    for (const struct gpu *gpu = first; done && gpu < end; gpu++) {
        fputs(gpu > first && !gpus ? "\n" : "", stdout);
        done = check_gpu((int)(gpu - list.gpus), gpu, gpus, error);
    }
    json_object *document = json_new_document(OUTPUT_VERSION);
    json_object_object_add(document, "gpus", gpus);
    if (done && gpus)
        puts(json_text(document));
    json_object_put(document);
    return done && ((fflush(stdout) == 0 && !ferror(stdout)) ||
                    error_set(error, "cannot print the findings: %s", strerror(errno)));
}
