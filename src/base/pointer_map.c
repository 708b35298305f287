#include "base/pointer_map.h"

#include <stdint.h>
#include <stdlib.h>

/* Lookups are on the path of every launch, and one multiplication mixes an address well enough. */
#define HASH_FUNCTION(key, size, hash)                                                             \
    ((hash) = (unsigned)((uintptr_t) * (const void *const *)(key)*0x9E3779B97F4A7C15U >> 32))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct pointer_map_entry {
    const void *key;
    void *value;
    UT_hash_handle hh;
};

static struct pointer_map_entry *find(const struct pointer_map *map, const void *key)
{
    struct pointer_map_entry *entry;
    HASH_FIND_PTR(map->entries, &key, entry);
    return entry;
}

static void erase(struct pointer_map *map, struct pointer_map_entry *entry)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyser loses track inside uthash
    HASH_DEL(map->entries, entry);
    free(entry);
}

void *pointer_map_get(const struct pointer_map *map, const void *key)
{
    const struct pointer_map_entry *entry = find(map, key);
    return entry ? entry->value : NULL;
}

bool pointer_map_add(struct pointer_map *map, const void *key, void *value)
{
    struct pointer_map_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return false;
    *entry = (struct pointer_map_entry){.key = key, .value = value};
    HASH_ADD_PTR(map->entries, key, entry);
    if (entry->hh.tbl)
        return true;
    free(entry);
    return false;
}

void *pointer_map_take(struct pointer_map *map, const void *key)
{
    struct pointer_map_entry *entry = find(map, key);
    if (!entry)
        return NULL;
    void *value = entry->value;
    erase(map, entry);
    return value;
}

void pointer_map_drop_if(struct pointer_map *map, bool (*drop)(void *value, const void *argument),
                         const void *argument)
{
    struct pointer_map_entry *next;
    for (struct pointer_map_entry *entry = map->entries; entry; entry = next) {
        next = entry->hh.next;
        if (drop(entry->value, argument))
            erase(map, entry);
    }
}

bool pointer_map_all(const struct pointer_map *map, bool (*test)(void *value, void *argument),
                     void *argument)
{
    for (const struct pointer_map_entry *entry = map->entries; entry; entry = entry->hh.next)
        if (!test(entry->value, argument))
            return false;
    return true;
}

void pointer_map_clear(struct pointer_map *map, void (*release)(void *value))
{
    struct pointer_map_entry *next = map->entries;
    HASH_CLEAR(hh, map->entries);
    for (struct pointer_map_entry *entry = next; entry; entry = next) {
        next = entry->hh.next;
        if (release)
            release(entry->value);
        free(entry);
    }
}
