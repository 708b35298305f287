/* Joins the maps and --bad-sm into the SMs that a run must avoid. */
#include "faultmap/faultmap.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/options.h"
#include "faultmap/gpu_choice.h"
#include "faultmap/map.h"

static bool read_choice(struct fault_sources *sources, const struct gpu_list *list,
                        struct error *error)
{
    const char *choice = option_get(OPTION_GPU);
    if (!choice)
        return true;
    const struct gpu *gpu = gpu_choice_find(choice, list, error);
    if (!gpu) /* the tool saw it, but it is hidden from this process */
        return gpu_choice_is_uuid(choice, sources->only_on);
    memcpy(sources->only_on, gpu->card_uuid, sizeof sources->only_on);
    return true;
}

bool fault_sources_init(struct fault_sources *sources, const struct gpu_list *list,
                        struct error *error)
{
    *sources = (struct fault_sources){0};
    const char *sms = option_get(OPTION_BAD_SM);
    if (sms && !smset_parse(&sources->for_this_run, sms, error))
        return error_wrap(error, "--bad-sm");
    return path_of_state(&sources->state, error) && read_choice(sources, list, error);
}

static bool read_maps(const char *state, const struct gpu *card, unit_set units, struct smset *bad,
                      struct error *error)
{
    struct fault_maps all;
    if (!fault_maps_load(&all, state, card->uuid, error))
        return false;
    bool valid = true;
    for (unsigned i = 0; valid && i < all.count; i++)
        valid = fault_map_check_exist(&all.maps[i].bad_sms, card, error) ||
                error_wrap(error, "%s", all.maps[i].path.text);
    *bad = (struct smset){0};
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(&all.bad_sms, sm) &&
            (fault_maps_units(&all, sm) & (units | UNIT_BIT(SM_REGISTER))))
            smset_add(bad, sm);
    fault_maps_free(&all);
    return valid;
}

bool fault_sources_read(const struct fault_sources *sources, const struct gpu *gpu,
                        struct smset *bad, struct error *error)
{
    return fault_sources_read_reaching(sources, gpu, UNITS_ALL, bad, error);
}

bool fault_sources_read_reaching(const struct fault_sources *sources, const struct gpu *gpu,
                                 unit_set units, struct smset *bad, struct error *error)
{
    const struct gpu card = fault_map_card(gpu);
    struct smset recorded;
    if (!read_maps(sources->state.text, &card, units, &recorded, error))
        return false;
    if (!sources->only_on[0] || strcmp(sources->only_on, card.uuid) == 0) {
        if (!fault_map_check_exist(&sources->for_this_run, &card, error))
            return error_wrap(error, "--bad-sm");
        recorded = smset_union(&recorded, &sources->for_this_run);
    }
    *bad = recorded;
    return true;
}

struct file_stamp {
    int64_t failure, inode, size, seconds, nanoseconds;
};

static struct file_stamp stamp_of(const char *state, const char *uuid)
{
    struct error error;
    struct path path;
    struct stat file;
    if (!fault_map_path(&path, state, uuid, &error))
        return (struct file_stamp){.failure = ENAMETOOLONG};
    if (stat(path.text, &file) != 0)
        return (struct file_stamp){.failure = errno};
    return (struct file_stamp){0, (int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec,
                               file.st_ctim.tv_nsec};
}

uint64_t fault_sources_stamp(const struct fault_sources *sources, const struct gpu *gpu)
{
    struct file_stamp stamps[2] = {stamp_of(sources->state.text, gpu->card_uuid),
                                   stamp_of(SYSTEM_STATE_DIR, gpu->card_uuid)};
    return hash_bytes(stamps, sizeof stamps);
}
