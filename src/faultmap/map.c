/* Reads and checks maps. Writers replace a file whole, so readers need no lock. */
#include "faultmap/map.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

struct gpu fault_map_card(const struct gpu *gpu)
{
    struct gpu card = *gpu;
    if (strcmp(gpu->uuid, gpu->card_uuid) != 0) {
        memcpy(card.uuid, gpu->card_uuid, sizeof card.uuid);
        card.sm_count = 0;
    }
    return card;
}

bool fault_map_path(struct path *path, const char *state, const char *uuid, struct error *error)
{
    return path_format(path, error, "%s/maps/%s.json", state, uuid);
}

unsigned fault_record_sm(const json_object *record)
{
    const json_object *sm = json_member(record, "sm", json_type_int);
    return sm ? (unsigned)json_object_get_int(sm) : SM_LIMIT;
}

unit_set fault_record_units(const json_object *record)
{
    return units_from_json(json_member(record, "units", json_type_array));
}

const char *fault_record_text(const json_object *record, const char *key)
{
    json_object *text = json_member(record, key, json_type_string);
    return text ? json_object_get_string(text) : "";
}

static bool read_members(struct fault_map *map, const char *uuid, struct error *error)
{
    if (strcasecmp(fault_record_text(map->document, "uuid"), uuid) != 0)
        return error_set(error, "its \"uuid\" is not %s", uuid);
    map->name = fault_record_text(map->document, "name");
    map->sm_count =
        (unsigned)json_object_get_int(json_member(map->document, "sm_count", json_type_int));
    if (map->sm_count > SM_LIMIT)
        return error_set(error, "its \"sm_count\" is not from 0 to %d", SM_LIMIT);
    map->faults = json_member(map->document, "faults", json_type_array);
    if (!map->faults)
        return error_set(error, "no \"faults\" array");
    for (size_t i = 0; i < json_object_array_length(map->faults); i++) {
        const unsigned sm = fault_record_sm(json_object_array_get_idx(map->faults, i));
        if (sm >= SM_LIMIT)
            return error_set(error, "record %zu has no \"sm\" from 0 to %d", i + 1, SM_LIMIT - 1);
        smset_add(&map->bad_sms, sm);
    }
    return true;
}

/* A link to nothing may be a map on a disk that is not mounted, so it is not "no map". */
static bool check_absent(const char *path, struct error *error)
{
    struct path part;
    struct stat file;
    if (!path_format(&part, error, "%s", path))
        return false;
    while (lstat(part.text, &file) != 0) {
        char *slash = strrchr(part.text, '/');
        if (!slash)
            return true;
        *slash = '\0';
    }
    return stat(part.text, &file) == 0 || error_set(error, "%s is a broken link", part.text);
}

static bool load(struct fault_map *map, const char *uuid, struct error *error)
{
    const char *path = map->path.text;
    struct stat file;
    if (stat(path, &file) != 0)
        return errno == ENOENT ? check_absent(path, error)
                               : error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return error_set(error, "%s is not a regular file", path);
    map->document = json_load(path, FAULT_MAP_VERSION, error);
    return map->document && (read_members(map, uuid, error) || error_wrap(error, "%s", path));
}

bool fault_map_load(struct fault_map *map, const char *state, const char *uuid, struct error *error)
{
    *map = (struct fault_map){.name = ""};
    if (fault_map_path(&map->path, state, uuid, error) && load(map, uuid, error))
        return true;
    fault_map_free(map);
    return error_wrap(error, "unreadable fault map");
}

void fault_map_free(struct fault_map *map)
{
    json_object_put(map->document);
    map->document = map->faults = NULL;
    map->name = "";
}

bool fault_map_check_exist(const struct smset *sms, const struct gpu *card, struct error *error)
{
    const struct smset all = smset_first(card->sm_count ? card->sm_count : SM_LIMIT);
    const struct smset missing = smset_difference(sms, &all);
    return smset_is_empty(&missing) ||
           error_set(error, "SM %s does not exist: %s has SMs %s", smset_format(&missing).text,
                     card->uuid, smset_format(&all).text);
}

bool fault_map_check_some_left(const struct smset *bad, const struct gpu *card, struct error *error)
{
    const struct smset all = smset_first(card->sm_count ? card->sm_count : SM_LIMIT);
    const struct smset left = smset_difference(&all, bad);
    return !smset_is_empty(&left) ||
           error_set(error, "every SM of %s would be bad, which leaves none to run on", card->uuid);
}

static bool is_system_folder(const char *state)
{
    struct stat own;
    struct stat system;
    return strcmp(state, SYSTEM_STATE_DIR) == 0 ||
           (stat(state, &own) == 0 && stat(SYSTEM_STATE_DIR, &system) == 0 &&
            own.st_dev == system.st_dev && own.st_ino == system.st_ino);
}

bool fault_maps_load(struct fault_maps *all, const char *state, const char *uuid,
                     struct error *error)
{
    const char *const folders[] = {state, SYSTEM_STATE_DIR};
    const unsigned wanted = is_system_folder(state) ? 1 : 2;
    all->bad_sms = (struct smset){0};
    for (all->count = 0; all->count < wanted; all->count++) {
        struct fault_map *map = &all->maps[all->count];
        if (!fault_map_load(map, folders[all->count], uuid, error)) {
            fault_maps_free(all);
            return false;
        }
        all->bad_sms = smset_union(&all->bad_sms, &map->bad_sms);
    }
    return true;
}

void fault_maps_free(struct fault_maps *all)
{
    while (all->count > 0)
        fault_map_free(&all->maps[--all->count]);
}

unit_set fault_maps_units(const struct fault_maps *all, unsigned sm)
{
    unit_set units = 0;
    for (const struct fault_map *map = all->maps; map < all->maps + all->count; map++)
        for (size_t i = 0; map->faults && i < json_object_array_length(map->faults); i++) {
            const json_object *record = json_object_array_get_idx(map->faults, i);
            if (fault_record_sm(record) == sm)
                units |= fault_record_units(record);
        }
    return units;
}
