/* A parsed PTX module. Everything in it lives until ptx_free, and all its lists keep source order.
 * Names are resolved, so no user of the IR needs to think about scopes. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "ptx/isa.h"

struct ptx_function;
struct ptx_scope;
struct ptx_statement;
struct ptx_variable;

/* One scalar register. Only those that the code mentions exist, whatever %r<N> declares. */
struct ptx_register {
    const char *name;
    enum ptx_type type;
    unsigned index; /* in its function's `registers` */
};

enum ptx_operand_kind {
    PTX_OPERAND_NONE,
    PTX_OPERAND_REGISTER, /* reg */
    PTX_OPERAND_SPECIAL,  /* special */
    PTX_OPERAND_VARIABLE, /* the address of `variable`, plus value */
    PTX_OPERAND_FUNCTION, /* function */
    PTX_OPERAND_LABEL,    /* label: a LABEL, TARGETS or PROTOTYPE statement */
    PTX_OPERAND_INTEGER,  /* value; constant expressions and WARP_SZ are folded */
    PTX_OPERAND_F32,      /* value holds the bits; see ptx_immediate */
    PTX_OPERAND_F64,
    PTX_OPERAND_SINK,    /* _ */
    PTX_OPERAND_VECTOR,  /* {a, b}, or a whole vector register: elements */
    PTX_OPERAND_PAIR,    /* a|b: two elements */
    PTX_OPERAND_LIST,    /* (a, b) of a call: elements */
    PTX_OPERAND_ADDRESS, /* [base+value]: elements[0] is a register, a variable or the integer 0;
                            textures and tensor copies have more elements */
};

struct ptx_operand {
    enum ptx_operand_kind kind;
    bool negated;    /* !p, or -r in a video instruction */
    bool has_offset; /* one is written, perhaps +0, which ptxas -g compiles to an addition */
    unsigned count;  /* of elements */
    int64_t value;   /* also the offset in `register+4` */
    union {
        struct ptx_register *reg;
        enum ptx_special special;
        struct ptx_variable *variable;
        struct ptx_function *function;
        struct ptx_statement *label;
        struct ptx_operand *elements;
    };
    /* REGISTER: a selector such as ".b0"; ADDRESS: a suffix such as ".unified"; SPECIAL and a whole
     * vector register: the name. Otherwise NULL. */
    const char *text;
};

enum ptx_statement_kind {
    PTX_INSTRUCTION,
    PTX_LABEL,       /* text is the name */
    PTX_TARGETS,     /* `text: .branchtargets` or `.calltargets`; operands are the targets */
    PTX_PROTOTYPE,   /* `text: .callprototype`, followed by `signature` */
    PTX_DECLARATION, /* text is the whole declaration */
    PTX_DIRECTIVE,   /* .loc, .pragma, .file, .section, .alias and the like, whole in text */
    PTX_OPEN,        /* { */
    PTX_CLOSE,       /* } */
    PTX_FUNCTION,    /* at module level: a prototype of `function` */
    PTX_DEFINITION,  /* at module level: `function` with its body */
};

struct ptx_statement {
    struct ptx_statement *previous, *next;
    enum ptx_statement_kind kind;
    unsigned line;  /* in the PTX text; inserted code has its neighbour's */
    unsigned index; /* position in the body, from 0, as of parsing or ptx_renumber */
    unsigned operand_count;
    const struct ptx_form *form;
    struct ptx_operand *operands;
    struct ptx_register *guard; /* @p, or NULL */
    bool guard_negated;
    bool
        is_scaffolding; /* added by a protection: later passes take it for no work of the program */
    const char *text;
    union {
        const char *signature; /* for TARGETS, the directive */
        struct ptx_function *function;
        struct ptx_variable *variable; /* the first that a DECLARATION declares; NULL for .reg */
    };
    struct ptx_scope *scope;
};

struct ptx_list {
    struct ptx_statement *first, *last;
};

enum ptx_linkage {
    PTX_LINK_INTERNAL,
    PTX_LINK_VISIBLE,
    PTX_LINK_EXTERN,
    PTX_LINK_WEAK,
    PTX_LINK_COMMON,
};

/* An address inside an initialiser. Its bytes there are zero. */
struct ptx_relocation {
    struct ptx_relocation *next;
    uint64_t offset;           /* in the variable */
    unsigned size;             /* bytes to store */
    unsigned shift;            /* store address >> shift: 0xFF00(x) has 8 */
    bool generic;              /* generic(x), not the address within x's space */
    struct ptx_operand target; /* a VARIABLE with its offset, a FUNCTION or a LABEL */
};

struct ptx_variable {
    struct ptx_variable *next; /* in its list */
    const char *name;
    struct ptx_function *owner; /* NULL at module level */
    unsigned index;             /* unique in the module, below its variable_count */
    unsigned line;
    enum ptx_space space;
    enum ptx_linkage linkage;
    enum ptx_type type;
    bool managed;
    uint64_t alignment;
    uint64_t size;          /* in bytes; 0 for `name[]`, such as dynamic shared memory */
    const uint8_t *initial; /* the first initial_size bytes; the rest are zero */
    uint64_t initial_size;
    struct ptx_relocation *relocations;
    struct ptx_register *reg; /* a function's parameter or result in PTX_SPACE_REG */
    const char *text;         /* the declaration of a parameter or result, else NULL */
};

struct ptx_function {
    struct ptx_function *next;
    const char *name;
    unsigned index; /* below the module's function_count */
    unsigned line;
    bool is_kernel;
    bool is_defined;
    bool address_taken; /* named anywhere but as the target of a direct call */
    enum ptx_linkage linkage;
    struct ptx_function *alias_of; /* .alias */
    struct ptx_variable *parameters, *results;
    unsigned parameter_count, result_count;
    struct ptx_variable *variables; /* the body's .shared, .local and .param, of every scope */
    struct ptx_register **registers;
    unsigned register_count;
    struct ptx_statement *definition; /* among the module's statements; NULL without a body */
    struct ptx_list body;
    unsigned statement_count; /* as of parsing or ptx_renumber */

    /* Zero when not given; otherwise missing dimensions are 1. */
    unsigned max_threads[3];      /* .maxntid */
    unsigned required_threads[3]; /* .reqntid */
    unsigned cluster[3];          /* .reqnctapercluster */
    unsigned max_registers;       /* .maxnreg */
    unsigned min_blocks;          /* .minnctapersm */

    const char *prefix;     /* as written, up to and including .entry or .func and its attributes */
    const char *directives; /* as written, between the parameters and the body */
    struct ptx_scope *scope;
};

struct ptx_module {
    unsigned version;      /* 90 for ISA 9.0 */
    unsigned architecture; /* 90 for sm_90 and sm_90a */
    unsigned address_size;
    bool has_debug_info; /* .target ..., debug */
    struct ptx_list statements;
    struct ptx_function *functions; /* each once, however often it is declared */
    unsigned function_count;
    struct ptx_variable *variables; /* those at module level */
    unsigned variable_count;        /* all, with those of functions */
    struct ptx_store *store;        /* memory and names; private */
};

/* Input past these limits is refused. */
enum {
    PTX_MAX_TEXT = 256 << 20, /* bytes */
    PTX_MAX_NESTING = 128,    /* of scopes, initialisers and expressions */
    PTX_MAX_REGISTERS = 1 << 24,
};

/* The text need not outlive the call, and ends at `size` or at a NUL. An error shows the line. */
struct ptx_module *ptx_parse(const char *text, size_t size, struct error *error);
void ptx_free(struct ptx_module *module);

/* Returns malloc'ed text, or NULL. `size` may be NULL. */
char *ptx_print(const struct ptx_module *module, size_t *size, struct error *error);

/* These return NULL when the module has no such name at its top level. */
struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name);
struct ptx_variable *ptx_find_variable(const struct ptx_module *module, const char *name);

/* The bits of an INTEGER, F32 or F64 operand that is used as `type`: floats are converted between
 * f32 and f64, and integers keep all 64 bits. */
uint64_t ptx_immediate(const struct ptx_operand *operand, enum ptx_type type);

/* The operands of a call. The lists are empty, never NULL, when they are not written. */
struct ptx_call {
    const struct ptx_operand *results;
    const struct ptx_operand *target; /* a FUNCTION, or a REGISTER when the call is indirect */
    const struct ptx_operand *arguments;
};
struct ptx_call ptx_call_parts(const struct ptx_statement *call);
