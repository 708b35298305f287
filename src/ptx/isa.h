/* The instruction set's vocabulary: enums and properties made from opcodes.def and words.def. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ptx_opcode {
    PTX_OP_UNKNOWN, /* kept and printed as it was written */
#define OPCODE(id, ...) PTX_OP_##id,
#include "ptx/opcodes.def"
#undef OPCODE
    PTX_OP_COUNT
};

enum ptx_class {
    PTX_CLASS_ARITHMETIC,
    PTX_CLASS_LOGIC,
    PTX_CLASS_COMPARE,
    PTX_CLASS_CONVERT,
    PTX_CLASS_MOVE,
    PTX_CLASS_SPECIAL_FUNCTION,
    PTX_CLASS_TENSOR,
    PTX_CLASS_MEMORY,
    PTX_CLASS_TEXTURE,
    PTX_CLASS_WARP,
    PTX_CLASS_BARRIER,
    PTX_CLASS_CONTROL,
    PTX_CLASS_SYSTEM,
};

enum ptx_property {
    PTX_DEST = 1 << 0,        /* the first operand is written, unless it is an address */
    PTX_ACCUMULATES = 1 << 1, /* and is read as well */
    PTX_CARRY = 1 << 2,       /* reads the carry flag, which .cc writes */
    PTX_READS = 1 << 3,       /* memory */
    PTX_WRITES = 1 << 4,      /* memory */
    PTX_ASYNC = 1 << 5,       /* its effect lands after it has been issued */
    PTX_WAITS = 1 << 6,       /* for other threads */
    PTX_JUMPS = 1 << 7,
    PTX_ENDS = 1 << 8,   /* leaves the function */
    PTX_OPAQUE = 1 << 9, /* may read and write any operand and any memory */
};

struct ptx_opcode_info {
    const char *name;
    enum ptx_class class;
    unsigned properties;
};
extern const struct ptx_opcode_info ptx_opcodes[PTX_OP_COUNT];

enum ptx_type {
    PTX_TYPE_NONE,
#define TYPE(id, ...) PTX_##id,
#include "ptx/words.def"
    PTX_TYPE_COUNT
};

enum ptx_type_kind {
    PTX_KIND_NONE,
    PTX_KIND_PREDICATE,
    PTX_KIND_BITS,
    PTX_KIND_UNSIGNED,
    PTX_KIND_SIGNED,
    PTX_KIND_FLOAT,
    PTX_KIND_HANDLE,
};

struct ptx_type_info {
    const char *name;
    unsigned bits;
    enum ptx_type_kind kind;
};
extern const struct ptx_type_info ptx_types[PTX_TYPE_COUNT];

/* shared::cta is PTX_SPACE_SHARED; param::entry and param::func are PTX_SPACE_PARAM. */
enum ptx_space {
    PTX_SPACE_GENERIC,
#define SPACE(id, name) PTX_SPACE_##id,
#include "ptx/words.def"
    PTX_SPACE_COUNT
};

enum ptx_rounding {
    PTX_ROUND_NONE,
#define ROUNDING(id, name) PTX_ROUND_##id,
#include "ptx/words.def"
};

enum ptx_comparison {
    PTX_CMP_NONE,
#define COMPARISON(id, name) PTX_CMP_##id,
#include "ptx/words.def"
};

enum ptx_modifier {
#define MODIFIER(id, name) PTX_MOD_##id,
#include "ptx/words.def"
    PTX_MOD_COUNT
};

enum ptx_special {
    PTX_SR_OTHER, /* %envreg3, %pm0 and the like: see the operand's text */
#define SPECIAL(id, name) PTX_SR_##id,
#include "ptx/words.def"
    PTX_SR_COUNT
};

enum {
    PTX_MAX_TYPES = 5
};

/* A mnemonic such as "cvt.rn.ftz.f32.f64", decoded. Equal mnemonics of a module share one. */
struct ptx_form {
    const char *text;
    enum ptx_opcode opcode;
    enum ptx_type
        types[PTX_MAX_TYPES]; /* as written: for cvt, the result's and then the source's */
    unsigned type_count;
    enum ptx_space space;
    enum ptx_space source_space; /* the second one written, for cp */
    enum ptx_rounding rounding;
    enum ptx_comparison comparison; /* only in PTX_CLASS_COMPARE, which has no MOD_LO or MOD_HI */
    unsigned vector;                /* .v2, .v4, .v8; otherwise 1 */
    unsigned m, n, k;               /* .m16n8k16 */
    bool column_major[2];           /* the first and second of .row and .col */
    bool has_cache_hint;            /* .L2::cache_hint: the last operand is a cache policy */
    uint64_t modifiers[(PTX_MOD_COUNT + 63) / 64];
    /* The first word that no table has, or NULL. Eviction and prefetch hints are just dropped. */
    const char *unknown_word;
};

static inline bool ptx_has(const struct ptx_form *form, enum ptx_modifier modifier)
{
    return form->modifiers[modifier / 64] >> (modifier % 64) & 1;
}

/* Whether the opcode has any of the properties. */
static inline bool ptx_is(const struct ptx_form *form, unsigned properties)
{
    return ptx_opcodes[form->opcode].properties & properties;
}
