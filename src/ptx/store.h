/* Private to ptx/: a module's memory and names, and the way out when either fails.
 * Nothing is freed before the module is, so failing is one longjmp to the public entry point. */
#pragma once

#include <setjmp.h>
#include <string.h>

#include "ptx/ir.h"

/* uthash allocates from the `store` that is in scope where its macros are used. */
#define uthash_malloc(size) store_allocate(store, size)
#define uthash_free(pointer, size) (void)0
#include <uthash.h>

struct symbol {
    UT_hash_handle hh;
    union {
        struct ptx_operand operand;
        struct {
            enum ptx_type type;
            unsigned vector;
            unsigned count;
        } range;
        const struct ptx_form *form;
        const struct word *word;
        enum ptx_opcode opcode;
    };
};

struct ptx_scope {
    struct ptx_scope *parent;
    struct ptx_function *function; /* NULL at module level */
    struct symbol *names;
    struct symbol *ranges; /* %r<N>, under its stem */
    /* These two count only in a function's outermost scope. */
    struct ptx_variable *last_variable;
    size_t register_capacity;
};

struct ptx_store {
    struct chunk *chunks;
    char *free, *end;
    size_t taken, budget; /* bytes from the system: so far, and at most */
    struct ptx_scope top;
    struct ptx_function *last_function;
    struct symbol *forms, *opcodes, *words, *specials;
    jmp_buf escape;
    bool edited;
    bool failed; /* stays set: a module that an edit has failed on cannot be printed */
    struct error error;
};

struct name {
    const char *start;
    size_t length;
};

static inline bool name_starts_with(struct name name, const char *start)
{
    return name.length >= strlen(start) && memcmp(name.start, start, strlen(start)) == 0;
}

static inline bool name_is(struct name name, const char *text)
{
    return name.length == strlen(text) && name_starts_with(name, text);
}

_Noreturn void store_fail(struct ptx_store *store, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Lets the module grow in proportion to text that is about to be parsed. */
void store_allow(struct ptx_store *store, size_t text_size);
void store_release(struct ptx_store *store);

/* Zeroed. */
void *store_allocate(struct ptx_store *store, size_t size);
void *store_copy(struct ptx_store *store, const void *data, size_t size);
char *store_text(struct ptx_store *store, struct name text);
char *store_format(struct ptx_store *store, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns `array`, or a larger copy, with room for `size` bytes. */
void *store_reserve(struct ptx_store *store, void *array, size_t *capacity, size_t size);

struct symbol *symbol_find(struct symbol *table, struct name name);
/* `name` must live as long as the module. */
struct symbol *symbol_add(struct ptx_store *store, struct symbol **table, const char *name);

/* The decoded mnemonic, shared between equal ones. */
const struct ptx_form *form_of(struct ptx_store *store, struct name mnemonic);
/* Fills the tables that form_of and the next three read. */
void vocabulary_load(struct ptx_store *store);
enum ptx_type type_named(const struct ptx_store *store, struct name word);
enum ptx_space space_named(const struct ptx_store *store, struct name word);
bool special_named(struct ptx_store *store, struct name name, struct ptx_operand *operand);
