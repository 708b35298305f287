#include "sim/tables.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct numbered {
    UT_hash_handle hh;
    uint64_t number;
    char key[];
};

bool list_grow(void *items, uint32_t *room, size_t item_size)
{
    void *memory;
    memcpy(&memory, items, sizeof memory);
    const uint32_t larger = *room ? *room * 2 : 4;
    if (larger < *room || !(memory = reallocarray(memory, larger, item_size)))
        return false;
    memcpy(items, &memory, sizeof memory);
    *room = larger;
    return true;
}

uint32_t numbering_add(struct numbering *numbering, const void *key, size_t size)
{
    struct numbered *entry;
    HASH_FIND(hh, numbering->entries, key, size, entry);
    if (entry)
        return (uint32_t)entry->number;
    entry = calloc(1, sizeof *entry + size + 1);
    if (!entry || !LIST_ADD(numbering->by_number, entry)) {
        free(entry);
        return NONE;
    }
    entry->number = numbering->by_number.count - 1;
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR(hh, numbering->entries, entry->key, size, entry);
    return entry->hh.tbl ? (uint32_t)entry->number : NONE;
}

const void *numbering_key(const struct numbering *numbering, uint32_t number)
{
    return numbering->by_number.at[number]->key;
}

void numbering_free(struct numbering *numbering)
{
    HASH_CLEAR(hh, numbering->entries);
    for (uint32_t i = 0; i < numbering->by_number.count; i++)
        free(numbering->by_number.at[i]);
    free(numbering->by_number.at);
    *numbering = (struct numbering){0};
}

bool sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        const char *item = (char *)items + i * size;
        if (compare(item - size, item) > 0) {
            qsort(items, count, size, compare);
            return false;
        }
    }
    return true;
}
