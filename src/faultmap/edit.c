/* An edit locks the card, reads its map, changes the document in place (so that members which this
 * version does not know survive) and replaces the file. */
#include "faultmap/edit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/user_text.h"

struct edit {
    int lock;
    struct fault_maps all; /* the first is the one being edited */
    struct gpu card;
};

/* The lock is a file of its own, because the map's is replaced. The kernel frees it when its holder
 * dies. It is open for writing, as NFS requires, and strangers cannot open it to hold it. */
static int take_lock(const char *folder, const char *uuid, struct error *error)
{
    struct path path;
    if (!file_make_folder(folder, error) || !path_format(&path, error, "%s/%s.lock", folder, uuid))
        return -1;
    const int lock = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0660);
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0)
        return lock;
    error_set(error, "cannot lock %s: %s", path.text, strerror(errno));
    if (lock >= 0)
        close(lock);
    return -1;
}

/* Under the lock, any draft of this map belongs to a writer that died. */
static void delete_drafts(const char *folder, const char *uuid)
{
    char prefix[GPU_UUID_SIZE + sizeof ".json" FILE_DRAFT_MARK];
    snprintf(prefix, sizeof prefix, "%s.json" FILE_DRAFT_MARK, uuid);
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct error ignored;
    struct path draft;
    for (const struct dirent *file; (file = readdir(listing));)
        if (strncmp(file->d_name, prefix, strlen(prefix)) == 0 &&
            path_format(&draft, &ignored, "%s/%s", folder, file->d_name))
            unlink(draft.text);
    closedir(listing);
}

static bool begin(struct edit *edit, const char *state, const struct gpu *card, struct error *error)
{
    struct path folder;
    if (!path_format(&folder, error, "%s/maps", state))
        return false;
    edit->lock = take_lock(folder.text, card->uuid, error);
    if (edit->lock < 0)
        return false;
    delete_drafts(folder.text, card->uuid);
    if (!fault_maps_load(&edit->all, state, card->uuid, error)) {
        close(edit->lock);
        return false;
    }
    edit->card = *card;
    for (unsigned i = 0; i < edit->all.count && edit->card.sm_count == 0; i++)
        edit->card.sm_count = edit->all.maps[i].sm_count;
    return true;
}

static void end(struct edit *edit)
{
    fault_maps_free(&edit->all);
    close(edit->lock);
}

/* Takes over `faults`. */
static bool save(struct edit *edit, json_object *faults, struct error *error)
{
    struct fault_map *map = &edit->all.maps[0];
    if (!map->document) {
        map->document = json_new_document(FAULT_MAP_VERSION);
        json_object_object_add(map->document, "uuid", json_object_new_string(edit->card.uuid));
        json_object_object_add(map->document, "name", user_text_json(edit->card.name));
    }
    json_object_object_add(map->document, "sm_count", json_object_new_uint64(edit->card.sm_count));
    json_object_object_add(map->document, "faults", faults);
    return json_save(map->path.text, map->document, FILE_DURABLE, error);
}

static json_object *records_except(const struct fault_map *map, const struct smset *sms)
{
    json_object *kept = json_object_new_array();
    for (size_t i = 0; map->faults && i < json_object_array_length(map->faults); i++) {
        json_object *record = json_object_array_get_idx(map->faults, i);
        if (!smset_has(sms, fault_record_sm(record)))
            json_object_array_add(kept, json_object_get(record));
    }
    return kept;
}

static json_object *find_record(const json_object *faults, unsigned sm, const char *by,
                                const char *reason)
{
    for (size_t i = 0; i < json_object_array_length(faults); i++) {
        json_object *record = json_object_array_get_idx(faults, i);
        if (fault_record_sm(record) == sm && strcmp(fault_record_text(record, "by"), by) == 0 &&
            strcmp(fault_record_text(record, "reason"), reason) == 0)
            return record;
    }
    return NULL;
}

static void set_units(json_object *record, unit_set units)
{
    if (units == UNITS_UNKNOWN)
        json_object_object_del(record, "units");
    else
        json_object_object_add(record, "units", units_to_json(units));
}

static json_object *new_record(unsigned sm, const char *by, json_object *reason)
{
    const time_t now = time(NULL);
    struct tm parts;
    char when[32];
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    json_object *record = json_object_new_object();
    json_object_object_add(record, "sm", json_object_new_uint64(sm));
    json_object_object_add(record, "time", json_object_new_string(when));
    json_object_object_add(record, "by", json_object_new_string(by));
    json_object_object_add(record, "reason", json_object_get(reason));
    return record;
}

static bool add_records(struct edit *edit, const struct smset *sms,
                        const struct fault_origin *origin, json_object *reason, struct error *error)
{
    const unit_set units = origin->units ? origin->units : UNITS_UNKNOWN;
    json_object *faults = records_except(&edit->all.maps[0], &(struct smset){0});
    bool changed = false;
    for (unsigned sm = 0; sm < SM_LIMIT; sm++) {
        if (!smset_has(sms, sm))
            continue;
        json_object *record = find_record(faults, sm, origin->by, json_object_get_string(reason));
        const unit_set before = record ? fault_record_units(record) : 0;
        if ((before | units) == before)
            continue;
        if (!record)
            json_object_array_add(faults, record = new_record(sm, origin->by, reason));
        set_units(record, before | units);
        changed = true;
    }
    if (changed)
        return save(edit, faults, error);
    json_object_put(faults);
    return true;
}

bool fault_map_add(const char *state, const struct gpu *card, const struct smset *sms,
                   const struct fault_origin *origin, struct error *error)
{
    if (origin->reason && strlen(origin->reason) > FAULT_REASON_LIMIT)
        return error_set(error, "the reason is longer than %d bytes", FAULT_REASON_LIMIT);
    struct edit edit;
    if (!begin(&edit, state, card, error))
        return false;
    const struct smset bad = smset_union(&edit.all.bad_sms, sms);
    json_object *reason = user_text_json(origin->reason ? origin->reason : "");
    const bool added = fault_map_check_exist(sms, &edit.card, error) &&
                       fault_map_check_some_left(&bad, &edit.card, error) &&
                       add_records(&edit, sms, origin, reason, error);
    json_object_put(reason);
    end(&edit);
    return added;
}

bool fault_map_remove(const char *state, const struct gpu *card, const struct smset *sms,
                      struct smset *removed, struct error *error)
{
    struct edit edit;
    if (!begin(&edit, state, card, error))
        return false;
    const struct fault_map *map = &edit.all.maps[0];
    *removed = smset_intersection(sms, &map->bad_sms);
    /* A recorded SM can always go, even one that the card does not have. */
    const struct smset unrecorded = smset_difference(sms, &edit.all.bad_sms);
    const bool done = fault_map_check_exist(&unrecorded, &edit.card, error) &&
                      (smset_is_empty(removed) || save(&edit, records_except(map, sms), error));
    end(&edit);
    return done;
}
