#include "base/json.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF" /* some editors add it */

enum {
    DOCUMENT_SIZE_LIMIT = 16 << 20
};

json_object *json_new_document(int version)
{
    json_object *document = json_object_new_object();
    json_object_object_add(document, "version", json_object_new_int(version));
    return document;
}

static json_object *parse_document(const char *text, size_t size, int version, struct error *error)
{
    json_tokener *tokener = json_tokener_new();
    if (!tokener) {
        error_set(error, "out of memory");
        return NULL;
    }
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *document = json_tokener_parse_ex(tokener, text, (int)size + 1);
    const enum json_tokener_error status = json_tokener_get_error(tokener);
    const size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);

    const json_object *found = json_member(document, "version", json_type_int);
    if (status != json_tokener_success)
        error_set(error, "not valid JSON at byte %zu (%s)", end, json_tokener_error_desc(status));
    else if (end < size)
        error_set(error, "not valid JSON at byte %zu (data after the end)", end);
    else if (!found)
        error_set(error, "no \"version\" number");
    else if (json_object_get_int(found) != version)
        error_set(error, "format version %d, but this Cushion reads version %d",
                  json_object_get_int(found), version);
    else
        return document;
    json_object_put(document);
    return NULL;
}

json_object *json_load(const char *path, int version, struct error *error)
{
    size_t size;
    char *text = file_read(path, DOCUMENT_SIZE_LIMIT, &size, error);
    if (!text)
        return NULL;
    const size_t mark = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    json_object *document = parse_document(text + mark, size - mark, version, error);
    free(text);
    if (!document) {
        error_wrap(error, "%s", path);
        errno = EINVAL;
    }
    return document;
}

const char *json_text(json_object *value)
{
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                     JSON_C_TO_STRING_NOSLASHESCAPE);
}

bool json_save(const char *path, json_object *document, enum file_durability durability,
               struct error *error)
{
    const char *text = json_text(document);
    char *lines;
    const int size = text ? asprintf(&lines, "%s\n", text) : -1;
    if (size < 0)
        return error_set(error, "cannot write %s: out of memory", path);
    const bool saved =
        size <= DOCUMENT_SIZE_LIMIT
            ? file_replace(path, lines, (size_t)size, durability, error)
            : error_set(error, "cannot write %s: more than %d bytes", path, DOCUMENT_SIZE_LIMIT);
    free(lines);
    return saved;
}

json_object *json_member(const json_object *object, const char *key, json_type type)
{
    json_object *member = json_object_object_get(object, key);
    return json_object_is_type(member, type) ? member : NULL;
}

void json_put_real(json_object *object, const char *key, double number)
{
    json_object_object_add(object, key, isfinite(number) ? json_object_new_double(number) : NULL);
}

json_object *json_from_smset(const struct smset *set)
{
    json_object *array = json_object_new_array();
    for (int sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(set, (unsigned)sm))
            json_object_array_add(array, json_object_new_int(sm));
    return array;
}

bool json_to_smset(const json_object *array, struct smset *set)
{
    *set = (struct smset){0};
    if (!json_object_is_type(array, json_type_array))
        return false;
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        const json_object *item = json_object_array_get_idx(array, i);
        const int sm = json_object_get_int(item);
        if (!json_object_is_type(item, json_type_int) || sm < 0 || sm >= SM_LIMIT)
            return false;
        smset_add(set, (unsigned)sm);
    }
    return true;
}
