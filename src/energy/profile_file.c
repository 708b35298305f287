#include "energy/profile_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/user_text.h"

enum {
    PROFILE_VERSION = 1
};

enum field_type {
    FIELD_END,
    FIELD_TEXT,   /* `most` is its room */
    FIELD_CHOICE, /* an enum, below `most` */
    FIELD_INT,    /* signed or not, within 32 bits */
    FIELD_BITS,   /* 64 of them */
    FIELD_REAL,
    FIELD_LIST, /* of at most `most` structs */
};

/* One table for each struct serves both reading and writing. */
struct field {
    const char *key;
    enum field_type type;
    size_t offset;
    double least, most;
    const char *const *names;
    const struct field *members;
    size_t member_size, count_offset;
};

#define FIELD(key, type, owner, member, least, ...)                                                \
    {                                                                                              \
        key, FIELD_##type, offsetof(struct owner, member), least, .most = __VA_ARGS__              \
    }
#define LIST(owner, member, most, item)                                                            \
    FIELD(#member, LIST, owner, member, 0, most, .members = item##_fields,                         \
          .member_size = sizeof(struct item),                                                      \
          .count_offset = offsetof(struct owner, item##_count))

static const struct field timing_fields[] = {
    FIELD("size", INT, timing, size, 1, 1e6),
    FIELD("seconds", REAL, timing, seconds, 0, 1e9),
    FIELD("checked_seconds", REAL, timing, checked_seconds, 0, 1e9),
    {0},
};

static const struct field level_fields[] = {
    FIELD("right", INT, level, trials[ENDING_RIGHT], 0, 1e8),
    FIELD("corrupt", INT, level, trials[ENDING_CORRUPT], 0, 1e8),
    FIELD("error", INT, level, trials[ENDING_ERROR], 0, 1e8),
    FIELD("crash", INT, level, trials[ENDING_CRASH], 0, 1e8),
    FIELD("hang", INT, level, trials[ENDING_HANG], 0, 1e8),
    FIELD("seconds", REAL, level, spent.seconds, 0, 1e12),
    FIELD("joules", REAL, level, spent.joules, 0, 1e15),
    FIELD("celsius", INT, level, celsius, -273, 1000),
    {0},
};

static const struct field subject_fields[] = {
    FIELD("kind", CHOICE, subject, kind, 0, SUBJECT_KIND_COUNT, subject_kind_names),
    FIELD("name", TEXT, subject, name, 0, sizeof((struct subject){0}.name)),
    FIELD("fingerprint", BITS, subject, fingerprint, 0, 0),
    FIELD("outputs", BITS, subject, outputs, 0, 0),
    FIELD("size", INT, subject, size, 0, 1e6),
    FIELD("repeats", INT, subject, repeats, 0, 1e9),
    FIELD("runs", INT, subject, runs, 1, 1e8),
    LIST(subject, timings, TIMING_LIMIT, timing),
    LIST(subject, levels, LEVEL_LIMIT, level),
    {0},
};

static const struct field profile_fields[] = {
    FIELD("uuid", TEXT, profile, uuid, 0, GPU_UUID_SIZE),
    FIELD("driver", TEXT, profile, driver, 0, DRIVER_VERSION_SIZE),
    FIELD("route", CHOICE, profile, route, 0, ROUTE_COUNT, route_names),
    FIELD("clock_mhz", INT, profile, clock_mhz, 1, 1e5),
    FIELD("power_limit_mw", INT, profile, power_limit_mw, 0, 1e7),
    FIELD("origin", INT, profile, origin, 0, 1e7),
    FIELD("step", INT, profile, step, -1e6, 1e3),
    FIELD("level_limit", INT, profile, level_limit, 1, LEVEL_LIMIT),
    FIELD("switch_seconds", REAL, profile, switch_seconds, 0, 1e3),
    LIST(profile, subjects, SUBJECT_LIMIT, subject),
    {0},
};

static json_object *write_fields(json_object *object, const struct field *fields,
                                 const char *owner);

static json_object *write_value(const struct field *field, const char *owner)
{
    const void *value = owner + field->offset;
    switch (field->type) {
    case FIELD_TEXT:
        return user_text_json(value);
    case FIELD_CHOICE:
        return json_object_new_string(field->names[*(const int *)value]);
    case FIELD_INT:
        return json_object_new_int(*(const int *)value);
    case FIELD_BITS: {
        char digits[17]; /* tools that hold numbers as doubles would round them */
        snprintf(digits, sizeof digits, "%016" PRIx64, *(const uint64_t *)value);
        return json_object_new_string(digits);
    }
    case FIELD_REAL:
        return json_object_new_double(*(const double *)value);
    default: {
        json_object *list = json_object_new_array();
        const unsigned count = *(const unsigned *)(const void *)(owner + field->count_offset);
        for (unsigned i = 0; i < count; i++)
            json_object_array_add(list, write_fields(json_object_new_object(), field->members,
                                                     (const char *)value + i * field->member_size));
        return list;
    }
    }
}

static json_object *write_fields(json_object *object, const struct field *fields, const char *owner)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++)
        json_object_object_add(object, field->key, write_value(field, owner));
    return object;
}

static bool read_text(const struct field *field, const char *text, void *value)
{
    if (field->type == FIELD_TEXT)
        return snprintf(value, (size_t)field->most, "%s", text) < (int)field->most;
    if (field->type == FIELD_BITS) {
        *(uint64_t *)value = strtoull(text, NULL, 16);
        return strlen(text) == 16 && strspn(text, "0123456789abcdefABCDEF") == 16;
    }
    int *choice = value;
    while (*choice < (int)field->most && strcmp(text, field->names[*choice]) != 0)
        ++*choice;
    return *choice < (int)field->most;
}

static bool read_value(const struct field *field, json_object *json, void *value)
{
    if (field->type != FIELD_INT && field->type != FIELD_REAL)
        return json_object_is_type(json, json_type_string) &&
               read_text(field, json_object_get_string(json), value);
    const double number = json_object_get_double(json);
    const bool is_number =
        json_object_is_type(json, json_type_int) ||
        (field->type == FIELD_REAL && json_object_is_type(json, json_type_double));
    if (!is_number || !(number >= field->least && number <= field->most))
        return false;
    if (field->type == FIELD_INT)
        *(int *)value = (int)number;
    else
        *(double *)value = number;
    return true;
}

static bool read_fields(const json_object *object, const struct field *fields, char *owner,
                        struct error *error)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        json_object *json = json_object_object_get(object, field->key);
        const bool is_list =
            field->type == FIELD_LIST && json_object_is_type(json, json_type_array);
        const size_t count = is_list ? json_object_array_length(json) : 0;
        if (field->type == FIELD_LIST ? !is_list || count > (size_t)field->most
                                      : !read_value(field, json, owner + field->offset))
            return error_set(error, "\"%s\" is missing or out of range", field->key);
        if (is_list)
            *(unsigned *)(void *)(owner + field->count_offset) = (unsigned)count;
        for (size_t i = 0; i < count; i++)
            if (!read_fields(json_object_array_get_idx(json, i), field->members,
                             owner + field->offset + i * field->member_size, error))
                return error_wrap(error, "%s[%zu]", field->key, i);
    }
    return true;
}

static bool check_levels(const struct profile *profile, struct error *error)
{
    for (unsigned i = 0; i < profile->subject_count; i++)
        if (profile->subjects[i].level_count > profile->level_limit)
            return error_set(error, "subjects[%u] has more levels than \"level_limit\"", i);
    return true;
}

bool path_of_profile(struct path *path, const char *uuid, enum route route, struct error *error)
{
    char kind[32];
    snprintf(kind, sizeof kind, "%s.json", route_names[route]);
    return path_of_energy(path, uuid, kind, error);
}

bool profile_load(const char *path, struct profile *profile, struct error *error)
{
    memset(profile, 0, sizeof *profile);
    json_object *document = json_load(path, PROFILE_VERSION, error);
    if (!document)
        return false;
    const bool is_read = read_fields(document, profile_fields, (char *)profile, error) &&
                         check_levels(profile, error);
    json_object_put(document);
    errno = EINVAL;
    return is_read || error_wrap(error, "%s", path);
}

bool profile_save(const struct profile *profile, struct error *error)
{
    struct path path;
    json_object *document =
        write_fields(json_new_document(PROFILE_VERSION), profile_fields, (const char *)profile);
    const bool saved = path_of_profile(&path, profile->uuid, profile->route, error) &&
                       json_save(path.text, document, FILE_DURABLE, error);
    json_object_put(document);
    return saved;
}

bool profile_check_fresh(const struct profile *profile, const char *uuid, enum route route,
                         struct error *error)
{
    char driver[DRIVER_VERSION_SIZE];
    if (profile->route != route)
        return error_set(error, "the profile is for --route %s", route_names[profile->route]);
    if (strcmp(profile->uuid, uuid) != 0)
        return error_set(error, "the profile is stale: it is of another card, %s", profile->uuid);
    return meter_driver_version(driver, error) &&
           (strcmp(profile->driver, driver) == 0 ||
            error_set(error, "the profile is stale: it was made under driver %s, and this is %s",
                      profile->driver, driver));
}
