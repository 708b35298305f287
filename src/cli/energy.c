/* `cushion energy`: its commands, and what they share. */
#include "cli/energy.h"

#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/verify_mode.h"
#include "energy/fitness.h"
#include "energy/hold.h"
#include "faultmap/gpu_choice.h"
#include "inventory/inventory.h"

enum {
    RESULT_VERSION = 1
};

bool energy_begin(bool *applies, struct error *error)
{
    *applies = option_is_on(OPTION_APPLY);
    return option_set(OPTION_APPLY, "", error) &&
           (!option_get(OPTION_VIRTUAL) || option_get(OPTION_VIRTUAL_CARD) ||
            option_set(OPTION_VIRTUAL_CARD, "gtx980", error));
}

static bool choose_gpu(struct gpu *gpu, struct error *error)
{
    struct gpu_list list;
    if (!inventory_query(&list, error))
        return false;
    const char *choice = option_get(OPTION_GPU);
    if (!choice && list.count > 1)
        return error_set(error, "there are %u GPUs; name one with --gpu", list.count);
    const struct gpu *chosen = choice ? gpu_choice_find(choice, &list, error) : list.gpus;
    if (chosen)
        *gpu = *chosen;
    return chosen &&
           (!gpu_is_mig(gpu) ||
            error_set(error, "%s is a MIG instance, which shares its voltage", gpu->uuid));
}

bool energy_open_card(struct energy_card *card, struct error *error)
{
    int route = ROUTE_OFFSET;
    if (!energy_begin(&card->applies, error) ||
        !option_choice(OPTION_ROUTE, route_names, ROUTE_COUNT, &route, error) ||
        !choose_gpu(&card->gpu, error))
        return false;
    card->route = (enum route)route;
    /* First, since a command that is refused later must not leave the card changed either. */
    if (card->applies && journal_exists(card->gpu.uuid) && !hold_restore(card->gpu.uuid, error))
        return false;
    return (!option_get(OPTION_GPU) || option_set(OPTION_GPU, card->gpu.uuid, error)) &&
           meter_open(&card->meter, card->gpu.uuid, error) &&
           path_of_profile(&card->profile_path, card->gpu.uuid, card->route, error);
}

bool energy_load_profile(struct energy_card *card, struct error *error)
{
    const bool is_loaded = profile_load(card->profile_path.text, &card->profile, error);
    if (!is_loaded && errno == ENOENT)
        error_set(error, "%s has no profile for --route %s", card->gpu.uuid,
                  route_names[card->route]);
    if (is_loaded && profile_check_fresh(&card->profile, card->gpu.uuid, card->route, error))
        return true;
    const struct error cause = *error;
    return error_set(error, "%.900s; `cushion energy profile --apply` makes one", cause.message);
}

bool energy_preview(const struct energy_card *card, struct error *error)
{
    struct setting_range range;
    struct error unable;
    if (!fitness_check_build(&unable))
        log_message("%s", unable.message);
    if (!journal_exists(card->gpu.uuid))
        return fitness_check_card(&card->meter, card->route, card->profile.power_limit_mw, &range,
                                  error);
    printf("%s has a journal. Unless a command still holds it, --apply would first restore it.\n",
           card->gpu.uuid);
    return true;
}

bool energy_read_precision(enum subject_kind *kind, struct error *error)
{
    int choice = SUBJECT_FP32;
    const bool is_read =
        option_choice(OPTION_PRECISION, subject_kind_names, SUBJECT_PROGRAM, &choice, error);
    *kind = (enum subject_kind)choice;
    return is_read;
}

bool energy_read_scheme(enum scheme *scheme, struct error *error)
{
    struct verify_options verify;
    if (!verify_options_read(&verify, error))
        return false;
    *scheme = verify.mode == VERIFY_ONLINE ? SCHEME_ONLINE
              : verify.mode == VERIFY_ALL  ? SCHEME_OFFLINE
                                           : SCHEME_BEST;
    return true;
}

json_object *energy_level_json(const struct profile *profile, unsigned level)
{
    json_object *object = json_object_new_object();
    json_object_object_add(object, "level", json_object_new_uint64(level));
    json_object_object_add(object, route_setting_keys[profile->route],
                           level ? json_object_new_int(profile_setting(profile, level)) : NULL);
    return object;
}

json_object *energy_bounds_json(struct proportion bounds)
{
    json_object *object = json_object_new_object();
    json_put_real(object, "value", bounds.share);
    json_put_real(object, "low", bounds.low);
    json_put_real(object, "high", bounds.high);
    return object;
}

json_object *energy_document(const struct profile *profile)
{
    json_object *document = json_new_document(RESULT_VERSION);
    json_object_object_add(document, "modelled", json_object_new_boolean(nvml_is_virtual()));
    if (!profile)
        return document;
    json_object_object_add(document, "uuid", json_object_new_string(profile->uuid));
    json_object_object_add(document, "route", json_object_new_string(route_names[profile->route]));
    json_object_object_add(document, "clock_mhz", json_object_new_uint64(profile->clock_mhz));
    return document;
}

void energy_print_json(json_object *document)
{
    puts(json_text(document));
    json_object_put(document);
}

static const enum option_id options[] = {
    OPTION_GPU,          OPTION_STATE_DIR,    OPTION_VIRTUAL,
    OPTION_VIRTUAL_CARD, OPTION_VIRTUAL_GPUS, OPTION_VIRTUAL_SCHEDULER,
};

const struct command energy_common = {.options = options, .option_count = COUNT_OF(options)};

const struct command energy_command = {
    .name = "energy",
    .summary = "Measure a program's energy, and save some by undervolting its matrix products",
    .subcommands = (const struct command *const[]){&energy_measure_command, &energy_profile_command,
                                                   &energy_plan_command, &energy_run_command,
                                                   &energy_restore_command, NULL},
};
