#include "faultmap/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/options.h"

enum {
    JOURNAL_VERSION = 1
};

const char *const route_names[ROUTE_COUNT] = {"offset", "power-limit"};
const char *const route_setting_keys[ROUTE_COUNT] = {"offset_mhz", "power_limit_mw"};

static bool path_in(struct path *path, const char *state, const char *uuid, const char *kind,
                    struct error *error)
{
    return path_format(path, error, "%s/energy/%s.%s", state, uuid, kind);
}

bool path_of_energy(struct path *path, const char *uuid, const char *kind, struct error *error)
{
    struct path state;
    return path_of_state(&state, error) && path_in(path, state.text, uuid, kind, error);
}

bool journal_save(const char *uuid, const struct journal *journal, struct error *error)
{
    struct path path;
    json_object *document = json_new_document(JOURNAL_VERSION);
    json_object_object_add(document, route_setting_keys[journal->route],
                           json_object_new_int(journal->setting));
    const bool saved = path_of_energy(&path, uuid, JOURNAL_KIND, error) &&
                       json_save(path.text, document, FILE_DURABLE, error);
    json_object_put(document);
    return saved;
}

bool journal_load(const char *uuid, struct journal *journal, struct error *error)
{
    struct path path;
    if (!path_of_energy(&path, uuid, JOURNAL_KIND, error))
        return false;
    json_object *document = json_load(path.text, JOURNAL_VERSION, error);
    if (!document)
        return false;
    bool found = false;
    for (enum route route = 0; route < ROUTE_COUNT && !found; route++) {
        const json_object *setting =
            json_member(document, route_setting_keys[route], json_type_int);
        *journal = (struct journal){route, json_object_get_int(setting)};
        found = setting;
    }
    json_object_put(document);
    return found || error_set(error, "%s records no setting", path.text);
}

bool journal_remove(const char *uuid, struct error *error)
{
    struct path path;
    return path_of_energy(&path, uuid, JOURNAL_KIND, error) &&
           (unlink(path.text) == 0 || errno == ENOENT ||
            error_set(error, "cannot remove %s: %s", path.text, strerror(errno)));
}

static bool exists_in(const char *state, const char *uuid)
{
    struct path path;
    struct error ignored;
    return path_in(&path, state, uuid, JOURNAL_KIND, &ignored) && access(path.text, F_OK) == 0;
}

bool journal_exists(const char *uuid)
{
    struct path state;
    struct error ignored;
    return path_of_state(&state, &ignored) && exists_in(state.text, uuid);
}

bool journal_list(struct gpu_list *list, struct error *error)
{
    struct path state, folder;
    *list = (struct gpu_list){0};
    if (!path_of_state(&state, error) || !path_format(&folder, error, "%s/energy", state.text))
        return false;
    DIR *listing = opendir(folder.text);
    if (!listing)
        return errno == ENOENT ||
               error_set(error, "cannot read %s: %s", folder.text, strerror(errno));
    for (const struct dirent *file; list->count < GPU_LIMIT && (file = readdir(listing));) {
        if (fnmatch("GPU-*." JOURNAL_KIND, file->d_name, 0) != 0)
            continue;
        struct gpu *gpu = &list->gpus[list->count++];
        snprintf(gpu->uuid, sizeof gpu->uuid, "%.*s", GPU_UUID_SIZE - 1, file->d_name);
        memcpy(gpu->card_uuid, gpu->uuid, sizeof gpu->uuid);
    }
    closedir(listing);
    return true;
}

bool journal_check_card(const struct gpu *gpu, struct error *error)
{
    /* Each state folder has virtual cards of its own. */
    const bool is_changed =
        journal_exists(gpu->card_uuid) ||
        (!option_get(OPTION_VIRTUAL) && exists_in(SYSTEM_STATE_DIR, gpu->card_uuid));
    const char *watcher = options_variable(WATCHER_VARIABLE);
    return !is_changed || (watcher && strncmp(watcher, gpu->card_uuid, GPU_UUID_SIZE - 1) == 0) ||
           error_set(error,
                     "%s may be undervolted: `cushion energy` holds it, or was cut off, and then "
                     "`cushion energy restore --apply`, as root, puts it right",
                     gpu->card_uuid);
}
