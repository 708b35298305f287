/* The tables behind isa.h, and the decoding of mnemonics and special registers' names. */
#include <string.h>

#include "base/macros.h"
#include "ptx/store.h"

enum { /* as opcodes.def spells them */
    DEST = PTX_DEST,
    ACCUMULATES = PTX_ACCUMULATES,
    CARRY = PTX_CARRY,
    READS = PTX_READS,
    WRITES = PTX_WRITES,
    ASYNC = PTX_ASYNC,
    WAITS = PTX_WAITS,
    JUMPS = PTX_JUMPS,
    ENDS = PTX_ENDS,
    OPAQUE = PTX_OPAQUE,
};

const struct ptx_opcode_info ptx_opcodes[PTX_OP_COUNT] = {
    {"unknown", PTX_CLASS_SYSTEM, OPAQUE},
#define OPCODE(id, name, class, properties) {name, PTX_CLASS_##class, properties},
#include "ptx/opcodes.def"
#undef OPCODE
};

const struct ptx_type_info ptx_types[PTX_TYPE_COUNT] = {
    {"none", 0, PTX_KIND_NONE},
#define TYPE(id, name, bits, kind) {name, bits, PTX_KIND_##kind},
#include "ptx/words.def"
};

enum role {
    ROLE_TYPE,
    ROLE_SPACE,
    ROLE_ROUNDING,
    ROLE_COMPARISON,
    ROLE_MODIFIER,
    ROLE_VECTOR,
};

struct word {
    const char *name;
    enum role role;
    unsigned value;
};

static const struct word words[] = {
#define TYPE(id, name, ...) {name, ROLE_TYPE, PTX_##id},
#define SPACE(id, name) {name, ROLE_SPACE, PTX_SPACE_##id},
#define ROUNDING(id, name) {name, ROLE_ROUNDING, PTX_ROUND_##id},
#define MODIFIER(id, name) {name, ROLE_MODIFIER, PTX_MOD_##id},
#include "ptx/words.def"
    {"shared::cta", ROLE_SPACE, PTX_SPACE_SHARED},
    {"param::entry", ROLE_SPACE, PTX_SPACE_PARAM},
    {"param::func", ROLE_SPACE, PTX_SPACE_PARAM},
    {"v2", ROLE_VECTOR, 2},
    {"v4", ROLE_VECTOR, 4},
    {"v8", ROLE_VECTOR, 8},
};

/* Apart from the rest, because .lo and .hi mean something else outside comparisons. */
static const struct word comparisons[] = {
#define COMPARISON(id, name) {name, ROLE_COMPARISON, PTX_CMP_##id},
#include "ptx/words.def"
};

static const char *const special_names[PTX_SR_COUNT] = {
    NULL,
#define SPECIAL(id, name) name,
#include "ptx/words.def"
};

/* The special registers without a row, by how their names begin. */
static const char *const other_specials[] = {
    "%envreg", "%pm",      "%reserved_smem_offset", "%tid", "%ntid", "%ctaid",
    "%nctaid", "%cluster", "%nclusterid",
};

void vocabulary_load(struct ptx_store *store)
{
    for (size_t i = 0; i < COUNT_OF(words); i++)
        symbol_add(store, &store->words, words[i].name)->word = &words[i];
    for (unsigned i = 1; i < PTX_OP_COUNT; i++)
        symbol_add(store, &store->opcodes, ptx_opcodes[i].name)->opcode = i;
    for (unsigned i = 1; i < PTX_SR_COUNT; i++)
        symbol_add(store, &store->specials, special_names[i])->operand = (struct ptx_operand){
            .kind = PTX_OPERAND_SPECIAL, .special = i, .text = special_names[i]};
}

static unsigned value_named(const struct ptx_store *store, struct name name, enum role role)
{
    const struct symbol *symbol = symbol_find(store->words, name);
    return symbol && symbol->word->role == role ? symbol->word->value : 0;
}

enum ptx_type type_named(const struct ptx_store *store, struct name word)
{
    return value_named(store, word, ROLE_TYPE);
}

enum ptx_space space_named(const struct ptx_store *store, struct name word)
{
    return value_named(store, word, ROLE_SPACE);
}

bool special_named(struct ptx_store *store, struct name name, struct ptx_operand *operand)
{
    const struct symbol *symbol = symbol_find(store->specials, name);
    if (symbol) {
        *operand = symbol->operand;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(other_specials); i++) {
        if (name_starts_with(name, other_specials[i])) {
            *operand =
                (struct ptx_operand){.kind = PTX_OPERAND_SPECIAL, .text = store_text(store, name)};
            return true;
        }
    }
    return false;
}

/* Takes the longest name that matches, and returns what follows it. */
static const char *decode_opcode(const struct ptx_store *store, struct ptx_form *form)
{
    enum {
        MAX_WORDS_IN_NAME = 3
    };
    const char *end = strchrnul(form->text, '.');
    const char *rest = end;
    for (int i = 0; i < MAX_WORDS_IN_NAME; i++) {
        const struct symbol *symbol =
            symbol_find(store->opcodes, (struct name){form->text, (size_t)(end - form->text)});
        if (symbol) {
            form->opcode = symbol->opcode;
            rest = end;
        }
        if (!*end)
            break;
        end = strchrnul(end + 1, '.');
    }
    return rest;
}

static const struct word *find_word(const struct ptx_store *store, const struct ptx_form *form,
                                    struct name name)
{
    if (ptx_opcodes[form->opcode].class == PTX_CLASS_COMPARE)
        for (size_t i = 0; i < COUNT_OF(comparisons); i++)
            if (name_is(name, comparisons[i].name))
                return &comparisons[i];
    const struct symbol *symbol = symbol_find(store->words, name);
    return symbol ? symbol->word : NULL;
}

static void apply_modifier(struct ptx_form *form, enum ptx_modifier modifier)
{
    if (modifier == PTX_MOD_COL)
        form->column_major[ptx_has(form, PTX_MOD_ROW) || ptx_has(form, PTX_MOD_COL)] = true;
    form->modifiers[modifier / 64] |= (uint64_t)1 << (modifier % 64);
}

static bool apply_word(struct ptx_form *form, const struct word *word)
{
    switch (word->role) {
    case ROLE_TYPE:
        if (form->type_count == PTX_MAX_TYPES)
            return false;
        form->types[form->type_count++] = word->value;
        break;
    case ROLE_SPACE:
        *(form->space ? &form->source_space : &form->space) = word->value;
        break;
    case ROLE_ROUNDING:
        form->rounding = word->value;
        break;
    case ROLE_COMPARISON:
        form->comparison = word->value;
        break;
    case ROLE_MODIFIER:
        apply_modifier(form, word->value);
        break;
    case ROLE_VECTOR:
        form->vector = word->value;
        break;
    }
    return true;
}

/* m16n8k16, or m8n8. */
static bool apply_shape(struct ptx_form *form, struct name name)
{
    unsigned sizes[3] = {0};
    const char *at = name.start;
    const char *end = at + name.length;
    for (int i = 0; i < 3 && at < end && *at == "mnk"[i]; i++)
        for (at++; at < end && *at >= '0' && *at <= '9'; at++)
            sizes[i] = sizes[i] * 10 + (unsigned)(*at - '0');
    if (at != end || !sizes[0] || !sizes[1])
        return false;
    form->m = sizes[0];
    form->n = sizes[1];
    form->k = sizes[2];
    return true;
}

static bool apply_hint(struct ptx_form *form, struct name name)
{
    form->has_cache_hint |= name_is(name, "L2::cache_hint");
    return name_starts_with(name, "L1::") || name_starts_with(name, "L2::");
}

const struct ptx_form *form_of(struct ptx_store *store, struct name mnemonic)
{
    const struct symbol *known = symbol_find(store->forms, mnemonic);
    if (known)
        return known->form;

    struct ptx_form *form = store_allocate(store, sizeof *form);
    form->text = store_text(store, mnemonic);
    form->vector = 1;
    for (const char *dot = decode_opcode(store, form); *dot;) {
        const char *start = dot + 1;
        dot = strchrnul(start, '.');
        const struct name name = {start, (size_t)(dot - start)};
        const struct word *word = find_word(store, form, name);
        const bool understood =
            word ? apply_word(form, word) : apply_shape(form, name) || apply_hint(form, name);
        if (!understood && !form->unknown_word)
            form->unknown_word = store_text(store, name);
    }
    symbol_add(store, &store->forms, form->text)->form = form;
    return form;
}
