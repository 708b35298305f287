/* Versioned JSON files, on json-c. */
#pragma once

#include <json-c/json.h>

#include "base/file.h"
#include "base/smset.h"

/* A new object that holds only `version`. */
json_object *json_new_document(int version);

/* Reads an object whose `version` is the given one. On NULL, errno is ENOENT exactly when the file
 * is not there. */
json_object *json_load(const char *path, int version, struct error *error);

/* The indented text of a value, owned by that value. */
const char *json_text(json_object *value);

bool json_save(const char *path, json_object *document, enum file_durability durability,
               struct error *error);

/* The member `key` if it has that type, otherwise NULL. */
json_object *json_member(const json_object *object, const char *key, json_type type);

/* JSON has no infinity and no NaN, so those become null. */
void json_put_real(json_object *object, const char *key, double number);

/* SM sets are sorted arrays of numbers. */
json_object *json_from_smset(const struct smset *set);
bool json_to_smset(const json_object *array, struct smset *set);
