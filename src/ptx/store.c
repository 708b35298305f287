/* A module's arena, with a budget that grows only with the text parsed, and its name tables. */
#include "ptx/store.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_SIZE = 64 << 10,
    BYTES_PER_CHARACTER = 32, /* compilers' output needs about 6 */
};
static const size_t max_taken = (size_t)2 << 30;

struct chunk {
    struct chunk *next;
    char data[];
};

void store_fail(struct ptx_store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(store->error.message, sizeof store->error.message, format, arguments);
    va_end(arguments);
    store->failed = true;
    longjmp(store->escape, 1);
}

void store_allow(struct ptx_store *store, size_t text_size)
{
    store->budget += text_size * BYTES_PER_CHARACTER;
}

void store_release(struct ptx_store *store)
{
    while (store->chunks) {
        struct chunk *chunk = store->chunks;
        store->chunks = chunk->next;
        free(chunk);
    }
}

static char *add_chunk(struct ptx_store *store, size_t size)
{
    if (size > store->budget - store->taken)
        store_fail(store, "the PTX needs far more memory than its size explains");
    if (size > max_taken - store->taken)
        store_fail(store, "the PTX needs more than the limit of %zu GiB of memory",
                   max_taken >> 30);
    struct chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk)
        store_fail(store, "out of memory for the PTX");
    store->taken += size;
    chunk->next = store->chunks;
    store->chunks = chunk;
    return chunk->data;
}

void *store_allocate(struct ptx_store *store, size_t size)
{
    if (size > CHUNK_SIZE / 8)
        return add_chunk(store, size);
    size = (size + 7) & ~(size_t)7;
    if (!store->free || size > (size_t)(store->end - store->free)) {
        store->free = add_chunk(store, CHUNK_SIZE);
        store->end = store->free + CHUNK_SIZE;
    }
    store->free += size;
    return store->free - size;
}

void *store_copy(struct ptx_store *store, const void *data, size_t size)
{
    return size ? memcpy(store_allocate(store, size), data, size) : NULL;
}

char *store_text(struct ptx_store *store, struct name text)
{
    return memcpy(store_allocate(store, text.length + 1), text.start, text.length);
}

char *store_format(struct ptx_store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = store_allocate(store, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *store_reserve(struct ptx_store *store, void *array, size_t *capacity, size_t size)
{
    if (size <= *capacity)
        return array;
    const size_t larger = size > 2 * *capacity ? size : 2 * *capacity;
    void *copy = store_allocate(store, larger);
    if (array)
        memcpy(copy, array, *capacity);
    *capacity = larger;
    return copy;
}

struct symbol *symbol_find(struct symbol *table, struct name name)
{
    struct symbol *symbol = NULL;
    HASH_FIND(hh, table, name.start, name.length, symbol);
    return symbol;
}

struct symbol *symbol_add(struct ptx_store *store, struct symbol **table, const char *name)
{
    struct symbol *symbol = store_allocate(store, sizeof *symbol);
    const size_t length = strlen(name);
    HASH_ADD_KEYPTR(hh, *table, name, length, symbol);
    return symbol;
}
