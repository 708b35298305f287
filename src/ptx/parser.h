/* Private to ptx/: the state of one parse, and what the parser's files offer each other. */
#pragma once

#include "ptx/store.h"

enum token_kind { /* below these, a punctuation character stands for itself */
    TOKEN_END = 0,
    TOKEN_NAME = 256,
    TOKEN_DOTTED, /* .word */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SHIFT_LEFT,
    TOKEN_SHIFT_RIGHT,
    TOKEN_AT_MOST,
    TOKEN_AT_LEAST,
    TOKEN_EQUAL,
    TOKEN_UNEQUAL,
    TOKEN_AND,
    TOKEN_OR,
};

struct token {
    int kind;
    struct name text;
    unsigned line;
};

/* A statement that names labels, which may be defined after it. */
struct label_use {
    struct label_use *next;
    struct ptx_operand *operands;
    unsigned count;
    struct ptx_scope *scope;
    struct token token;
};

struct parser {
    struct ptx_module *module;
    struct ptx_store *store;
    const char *text;
    struct token token;       /* the next one to be taken */
    const char *previous_end; /* of the last one taken */
    unsigned original_line;   /* from the last mark that the printer left; 0 before any */
    struct ptx_scope *scope;
    unsigned nesting;
    struct ptx_list *list;
    struct ptx_statement *before; /* new statements go here in `list`; NULL for its end */
    struct label_use *label_uses;
    bool names_label; /* the statement being parsed does */
};

/* lexer.c */
void lexer_start(struct parser *parser, const char *text);
struct token take(struct parser *parser);
/* Takes a name with the dotted words that touch it. */
struct name take_dotted_name(struct parser *parser);
struct token expect(struct parser *parser, int kind, const char *what);
/* Takes everything up to the bracket that closes the next token. */
void skip_brackets(struct parser *parser, int open, int close);
/* A copy of the text from `first` through the last token taken. */
const char *text_since(struct parser *parser, struct token first);
void nest(struct parser *parser);
_Noreturn void fail_at(struct parser *parser, struct token token, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool accept(struct parser *parser, int kind)
{
    if (parser->token.kind != kind)
        return false;
    take(parser);
    return true;
}

static inline bool accept_word(struct parser *parser, const char *word)
{
    if (!name_is(parser->token.text, word))
        return false;
    take(parser);
    return true;
}

/* For "%.*s". Long names are cut, so that the rest of a message still fits. */
#define NAME_ARGUMENTS(name) (int)((name).length < 200 ? (name).length : 200), (name).start

/* expression.c */
struct ptx_operand parse_constant(struct parser *parser);
int64_t parse_integer(struct parser *parser);
/* A literal from 0 to `limit`. */
uint64_t parse_count(struct parser *parser, uint64_t limit, const char *what);

/* operand.c */
/* Fills the statement's operands, up to its ';'. */
void parse_operands(struct parser *parser, struct ptx_statement *statement);
/* A name, with any selector and offset. */
struct ptx_operand parse_reference(struct parser *parser);
struct ptx_operand new_register(struct parser *parser, const char *name, enum ptx_type type,
                                unsigned vector);
struct ptx_operand *declare_name(struct parser *parser, struct token token, const char *name);
void defer_labels(struct parser *parser, struct ptx_operand *operands, unsigned count,
                  struct token token);
void resolve_labels(struct parser *parser);

/* declaration.c */
/* Returns the first variable declared; NULL for registers. `linkage` has been taken already. */
struct ptx_variable *parse_declaration(struct parser *parser, enum ptx_linkage linkage);
struct ptx_variable *parse_parameter(struct parser *parser);

/* parser.c */
struct ptx_statement *add_statement(struct parser *parser, enum ptx_statement_kind kind);
void parse_body_statement(struct parser *parser);
void parse_module_statement(struct parser *parser);
