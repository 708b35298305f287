/* A disk cache from bytes to bytes that processes share. It cannot fail: it only misses. */
#pragma once

#include <stddef.h>

struct bytes {
    const void *data;
    size_t size;
};

struct cache {
    const char *name; /* of its folder among the caches */
    size_t capacity;  /* bytes on disk; the entries used longest ago go first */
};

/* Returns the malloc'ed value with a NUL after it, or NULL. */
char *cache_load(const struct cache *cache, struct bytes key, size_t *size);

void cache_store(const struct cache *cache, struct bytes key, struct bytes value);
