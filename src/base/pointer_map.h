/* A hash map from handles to records. Zero-initialised is empty. The caller does any locking. */
#pragma once

#include <stdbool.h>

struct pointer_map {
    struct pointer_map_entry *entries;
};

/* NULL when the key is not there. */
void *pointer_map_get(const struct pointer_map *map, const void *key);

/* The key must not be there yet. False when out of memory. */
bool pointer_map_add(struct pointer_map *map, const void *key, void *value);

/* Removes the key and returns its value, or NULL. */
void *pointer_map_take(struct pointer_map *map, const void *key);

/* Shows every value to `drop`, which may free it, and removes those for which it returns true. */
void pointer_map_drop_if(struct pointer_map *map, bool (*drop)(void *value, const void *argument),
                         const void *argument);

/* Whether `test` holds for every value. It stops at the first for which it does not. */
bool pointer_map_all(const struct pointer_map *map, bool (*test)(void *value, void *argument),
                     void *argument);

/* Empties the map. `release`, unless NULL, is given every value. */
void pointer_map_clear(struct pointer_map *map, void (*release)(void *value));
