#include "energy/trial_mark.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"
#include "energy/profile_file.h"

#define MARK_KIND "trial.json"

enum {
    MARK_VERSION = 1
};

bool trial_mark_save(const char *uuid, const struct trial_mark *mark, struct error *error)
{
    struct path path;
    json_object *document = json_new_document(MARK_VERSION);
    json_object_object_add(document, "route", json_object_new_uint64(mark->route));
    json_object_object_add(document, "subject", json_object_new_uint64(mark->subject));
    json_object_object_add(document, "level", json_object_new_uint64(mark->level));
    const bool saved = path_of_energy(&path, uuid, MARK_KIND, error) &&
                       json_save(path.text, document, FILE_DURABLE, error);
    json_object_put(document);
    return saved;
}

void trial_mark_remove(const char *uuid)
{
    struct path path;
    if (path_of_energy(&path, uuid, MARK_KIND, &(struct error){0}))
        unlink(path.text);
}

static unsigned number_of(const json_object *document, const char *key)
{
    return (unsigned)json_object_get_int(json_member(document, key, json_type_int));
}

static bool enter_crash(const char *uuid, const struct trial_mark *mark, struct profile *profile,
                        struct error *error)
{
    struct path path;
    if (!path_of_profile(&path, uuid, mark->route % ROUTE_COUNT, error))
        return false;
    /* A damaged one is refused by whatever uses it, and must not block its own replacement. */
    if (!profile_load(path.text, profile, error))
        return true;
    if (mark->subject >= profile->subject_count || mark->level >= profile->level_limit)
        return true;
    struct subject *subject = &profile->subjects[mark->subject];
    subject->levels[mark->level].trials[ENDING_CRASH]++;
    subject->level_count = MAX(subject->level_count, mark->level + 1);
    log_message("%s: the machine or the card went down at %s, which will not be tried again", uuid,
                profile_level_text(profile, mark->level).text);
    return profile_save(profile, error);
}

bool trial_mark_settle(const char *uuid, struct error *error)
{
    struct path path;
    if (!path_of_energy(&path, uuid, MARK_KIND, error))
        return false;
    json_object *document = json_load(path.text, MARK_VERSION, error);
    if (!document)
        return errno == ENOENT;
    const struct trial_mark mark = {number_of(document, "route"), number_of(document, "subject"),
                                    number_of(document, "level")};
    json_object_put(document);
    struct profile *profile = malloc(sizeof *profile);
    const bool is_entered =
        profile ? enter_crash(uuid, &mark, profile, error) : error_set(error, "out of memory");
    free(profile);
    if (is_entered)
        trial_mark_remove(uuid);
    return is_entered;
}
