/* The containers of the simulator. Items refer to each other by 32-bit index, to save memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NONE UINT32_MAX

/* An array that grows. Zero-initialised is empty; free `at`. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *at;                                                                                  \
        uint32_t count, room;                                                                      \
    }

/* False when out of memory. */
#define LIST_ADD(list, item)                                                                       \
    (((list).count < (list).room || list_grow(&(list).at, &(list).room, sizeof *(list).at)) &&     \
     ((list).at[(list).count] = (item), (list).count += 1, true))

bool list_grow(void *items, uint32_t *room, size_t item_size);

/* Numbers distinct keys from 0, in the order in which they come. Zero-initialised is empty. */
struct numbering {
    struct numbered *entries;
    LIST(struct numbered *) by_number;
};

/* NONE when out of memory. */
uint32_t numbering_add(struct numbering *numbering, const void *key, size_t size);

/* The key, aligned for integers and with a NUL after it. */
const void *numbering_key(const struct numbering *numbering, uint32_t number);

void numbering_free(struct numbering *numbering);

/* qsort, but without its time and memory for what is in order already. Says whether it was. */
bool sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t sooner(int64_t a, int64_t b)
{
    return a < b ? a : b;
}
