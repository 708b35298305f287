/* `cushion map`: shows and edits the fault maps. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/command.h"
#include "cli/map_view.h"
#include "faultmap/edit.h"
#include "faultmap/gpu_choice.h"
#include "inventory/inventory.h"

enum {
    MAP_OUTPUT_VERSION = 1
};

/* The cards that the command is about. */
struct selection {
    struct path state;
    unsigned count;
    struct gpu cards[GPU_LIMIT];
    int indices[GPU_LIMIT];
};

/* Instances of one card under MIG share its map. */
static void select_card(struct selection *selection, const struct gpu *gpu, int index)
{
    for (unsigned i = 0; i < selection->count; i++)
        if (strcmp(selection->cards[i].uuid, gpu->card_uuid) == 0)
            return;
    selection->cards[selection->count] = fault_map_card(gpu);
    selection->indices[selection->count++] = index;
}

/* `error` comes in saying why the card is not visible. */
static bool select_stored(struct selection *selection, const char *uuid, struct error *error)
{
    struct fault_maps all;
    if (!fault_maps_load(&all, selection->state.text, uuid, error))
        return false;
    for (const struct fault_map *map = all.maps; map < all.maps + all.count; map++) {
        struct gpu card = {.sm_count = map->sm_count};
        memcpy(card.uuid, uuid, sizeof card.uuid);
        memcpy(card.card_uuid, uuid, sizeof card.card_uuid);
        snprintf(card.name, sizeof card.name, "%s", map->name);
        if (map->document)
            select_card(selection, &card, -1);
    }
    fault_maps_free(&all);
    return selection->count > 0 || error_wrap(error, "no map is stored for %s", uuid);
}

/* Always from the driver: a cached index could put a record on the wrong card. */
static bool select_cards(struct selection *selection, struct error *error)
{
    if (!path_of_state(&selection->state, error))
        return false;
    struct gpu_list list;
    const bool listed = inventory_query(&list, error);
    const char *choice = option_get(OPTION_GPU);
    if (!choice) {
        for (unsigned i = 0; listed && i < list.count; i++)
            select_card(selection, &list.gpus[i], (int)i);
        return listed;
    }
    const struct gpu *gpu = listed ? gpu_choice_find(choice, &list, error) : NULL;
    if (gpu) {
        select_card(selection, gpu, (int)(gpu - list.gpus));
        return true;
    }
    char uuid[GPU_UUID_SIZE];
    return gpu_choice_is_uuid(choice, uuid) && select_stored(selection, uuid, error);
}

static bool show_card(const struct selection *selection, unsigned place, json_object *gpus,
                      struct error *error)
{
    struct card_view view = {.card = selection->cards[place], .index = selection->indices[place]};
    if (!fault_maps_load(&view.maps, selection->state.text, view.card.uuid, error))
        return false;
    if (gpus) {
        json_object_array_add(gpus, map_view_json(&view));
    } else {
        fputs(place > 0 ? "\n" : "", stdout);
        map_view_print(&view);
    }
    fault_maps_free(&view.maps);
    return true;
}

static bool show(const struct selection *selection, struct error *error)
{
    json_object *gpus = option_is_on(OPTION_JSON) ? json_object_new_array() : NULL;
    bool shown = true;
    for (unsigned place = 0; shown && place < selection->count; place++)
        shown = show_card(selection, place, gpus, error);
    json_object *document = json_new_document(MAP_OUTPUT_VERSION);
    json_object_object_add(document, "gpus", gpus);
    if (shown && gpus)
        puts(json_text(document));
    json_object_put(document);
    return shown && ((fflush(stdout) == 0 && !ferror(stdout)) ||
                     error_set(error, "cannot print the map: %s", strerror(errno)));
}

static bool add(const struct selection *selection, const struct smset *sms, struct error *error)
{
    struct fault_origin origin = {.by = "cushion map add", .reason = option_get(OPTION_REASON)};
    const char *units = option_get(OPTION_UNIT);
    if (units && !units_parse(&origin.units, units, error))
        return error_wrap(error, "--unit");
    return fault_map_add(selection->state.text, &selection->cards[0], sms, &origin, error);
}

static bool take_out(const struct selection *selection, const struct smset *sms,
                     struct error *error)
{
    const struct gpu *card = &selection->cards[0];
    struct smset removed;
    struct fault_map system;
    if (!fault_map_remove(selection->state.text, card, sms, &removed, error) ||
        !fault_map_load(&system, SYSTEM_STATE_DIR, card->uuid, error))
        return false;
    fault_map_free(&system);
    const struct smset still_bad = smset_intersection(sms, &system.bad_sms);
    const struct smset recorded = smset_union(&removed, &still_bad);
    const struct smset unknown = smset_difference(sms, &recorded);
    if (!smset_is_empty(&unknown))
        log_message("SM %s was not in the map", smset_format(&unknown).text);
    return smset_is_empty(&still_bad) ||
           error_set(error, "SM %s stays bad: it is in the system's map, %s, which root can edit",
                     smset_format(&still_bad).text, system.path.text);
}

typedef bool edit_function(const struct selection *, const struct smset *, struct error *);

static bool edit(char **operands, struct selection *selection, struct error *error)
{
    edit_function *apply = strcasecmp(operands[0], "add") == 0      ? add
                           : strcasecmp(operands[0], "remove") == 0 ? take_out
                                                                    : NULL;
    if (!apply)
        return error_set(error, "unknown action \"%s\"; write add or remove", operands[0]);
    if (apply == take_out && option_get(OPTION_UNIT) != command_inherited(OPTION_UNIT))
        return error_set(error, "--unit goes with add; remove deletes every record of an SM");
    struct smset sms = {0};
    for (char **list = operands + 1; *list; list++)
        if (!smset_parse(&sms, *list, error))
            return false;
    if (smset_is_empty(&sms))
        return error_set(error, "which SMs? Write: cushion map %s 3,7-9", operands[0]);
    if (!select_cards(selection, error))
        return false;
    if (selection->count > 1)
        return error_set(error, "there are %u GPUs; name one with --gpu INDEX|UUID",
                         selection->count);
    return apply(selection, &sms, error);
}

static int map_main(char **operands)
{
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    struct error error;
    struct selection selection = {0};
    const bool done =
        (operands[0] ? edit(operands, &selection, &error) : select_cards(&selection, &error)) &&
        show(&selection, &error);
    return done ? 0 : command_fail(EXIT_ERROR, &error);
}

static const enum option_id options[] = {
    OPTION_GPU,     OPTION_JSON,         OPTION_REASON,       OPTION_STATE_DIR,         OPTION_UNIT,
    OPTION_VIRTUAL, OPTION_VIRTUAL_CARD, OPTION_VIRTUAL_GPUS, OPTION_VIRTUAL_SCHEDULER,
};

const struct command map_command = {
    .name = "map",
    .summary = "Show or edit the record of each GPU's bad SMs",
    .usage = "\nadd LIST\nremove LIST",
    .details =
        "LIST is SM numbers and ranges, such as 3,7-9. With a whole UUID, --gpu also reaches "
        "the stored map of a card that is not visible. The exit status is 0, or 2 on error.",
    .options = options,
    .option_count = COUNT_OF(options),
    .error_status = EXIT_ERROR,
    .main = map_main,
};
