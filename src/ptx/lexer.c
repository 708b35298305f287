/* Splits PTX text into tokens, and reports errors with the line, the column and the text there. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ptx/parser.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_character(char c)
{
    /* Letters, digits, '_' and '$', whatever the locale. */
    static const uint64_t members[4] = {0x03FF001000000000, 0x07FFFFFE87FFFFFE};
    return members[(unsigned char)c / 64] >> ((unsigned char)c % 64) & 1;
}

void fail_at(struct parser *parser, struct token token, const char *format, ...)
{
    enum {
        CONTEXT = 60
    };
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    const char *line = token.text.start;
    while (line > parser->text && line[-1] != '\n')
        line--;
    const size_t column = (size_t)(token.text.start - line);
    const char *start = column > CONTEXT ? token.text.start - CONTEXT : line;
    start += strspn(start, " \t");
    char shown[2 * CONTEXT + 1] = {0};
    for (size_t i = 0; i < sizeof shown - 1 && start[i] && start[i] != '\n'; i++)
        shown[i] = (char)(start[i] < ' ' || start[i] > '~' ? ' ' : start[i]);
    /* On one line, which is all that a log or a report keeps. */
    store_fail(parser->store, "PTX line %u: %s%s, in column %zu: %s", token.line, cause,
               token.kind == TOKEN_END ? ", but the text ends here" : "", column + 1, shown);
}

static _Noreturn void fail_on_text(struct parser *parser, const char *at, const char *message)
{
    fail_at(parser, (struct token){TOKEN_STRING, {at, 1}, parser->token.line}, "%s", message);
}

static const char *skip_block_comment(struct parser *parser, const char *at)
{
    /* Not strstr, which under ASan measures the rest of the text for each comment. */
    const char *end = strchr(at + 2, '*');
    while (end && end[1] != '/')
        end = strchr(end + 1, '*');
    if (!end)
        fail_on_text(parser, at, "this comment is never closed");
    if (at[2] == '@' && is_digit(at[3]))
        parser->original_line = (unsigned)strtoul(at + 3, NULL, 10);
    for (; at < end; at++)
        parser->token.line += *at == '\n';
    return end + 2;
}

static const char *skip_blanks(struct parser *parser, const char *at)
{
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            parser->token.line += *at++ == '\n';
        else if (at[0] == '/' && at[1] == '/')
            at = strchrnul(at, '\n');
        else if (at[0] == '/' && at[1] == '*')
            at = skip_block_comment(parser, at);
        else
            return at;
    }
}

static const char *end_of_name(const char *at)
{
    while (is_name_character(*at))
        at++;
    return at;
}

/* .shared::cta is one word. */
static const char *end_of_dotted(const char *at)
{
    at = end_of_name(at + 1);
    while (at[0] == ':' && at[1] == ':')
        at = end_of_name(at + 2);
    return at;
}

static const char *end_of_number(const char *start)
{
    const char *at = end_of_name(start);
    const bool decimal = start[0] != '0' || !is_name_character(start[1]) || is_digit(start[1]);
    if (!decimal)
        return at;
    if (*at == '.')
        at = end_of_name(at + 1);
    if ((at[-1] == 'e' || at[-1] == 'E') && (*at == '+' || *at == '-'))
        at = end_of_name(at + 1);
    return at;
}

static const char *end_of_string(struct parser *parser, const char *start)
{
    const char *at = start + 1;
    for (; *at != '"'; at++) {
        if (at[0] == '\\' && (at[1] == '"' || at[1] == '\\'))
            at++;
        if (!*at || *at == '\n')
            fail_on_text(parser, start, "this string is never closed");
    }
    return at + 1;
}

static int operator_at(const char *at)
{
    switch (at[0]) {
    case '<':
        return at[1] == '<' ? TOKEN_SHIFT_LEFT : at[1] == '=' ? TOKEN_AT_MOST : '<';
    case '>':
        return at[1] == '>' ? TOKEN_SHIFT_RIGHT : at[1] == '=' ? TOKEN_AT_LEAST : '>';
    case '=':
        return at[1] == '=' ? TOKEN_EQUAL : '=';
    case '!':
        return at[1] == '=' ? TOKEN_UNEQUAL : '!';
    case '&':
        return at[1] == '&' ? TOKEN_AND : '&';
    case '|':
        return at[1] == '|' ? TOKEN_OR : '|';
    default:
        return (unsigned char)at[0];
    }
}

static void scan(struct parser *parser, const char *from)
{
    const char *at = skip_blanks(parser, from);
    const char *end = NULL;
    int kind = 0;
    if (is_digit(*at)) {
        kind = TOKEN_NUMBER;
        end = end_of_number(at);
    } else if (is_name_character(*at) || (*at == '%' && is_name_character(at[1]))) {
        kind = TOKEN_NAME;
        end = end_of_name(at + 1);
    } else if (*at == '.' && is_name_character(at[1])) {
        kind = TOKEN_DOTTED;
        end = end_of_dotted(at);
    } else if (*at == '"') {
        kind = TOKEN_STRING;
        end = end_of_string(parser, at);
    } else {
        kind = operator_at(at);
        end = at + (kind != TOKEN_END) + (kind > TOKEN_STRING);
    }
    parser->previous_end = from;
    parser->token.kind = kind;
    parser->token.text = (struct name){at, (size_t)(end - at)};
}

void lexer_start(struct parser *parser, const char *text)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const size_t mark_length = sizeof byte_order_mark - 1;
    parser->text = strncmp(text, byte_order_mark, mark_length) == 0 ? text + mark_length : text;
    parser->token.line = 1;
    scan(parser, parser->text);
}

struct token take(struct parser *parser)
{
    const struct token token = parser->token;
    scan(parser, token.text.start + token.text.length);
    return token;
}

struct name take_dotted_name(struct parser *parser)
{
    const char *start = parser->token.text.start;
    const char *end = start + parser->token.text.length;
    while (*end == '.' && is_name_character(end[1]))
        end = end_of_dotted(end);
    scan(parser, end);
    return (struct name){start, (size_t)(end - start)};
}

struct token expect(struct parser *parser, int kind, const char *what)
{
    if (parser->token.kind != kind)
        fail_at(parser, parser->token, "expected %s", what);
    return take(parser);
}

void skip_brackets(struct parser *parser, int open, int close)
{
    if (!accept(parser, open))
        fail_at(parser, parser->token, "expected '%c'", open);
    for (size_t depth = 1; depth > 0;) {
        if (parser->token.kind == TOKEN_END)
            fail_at(parser, parser->token, "expected '%c'", close);
        depth += parser->token.kind == open;
        depth -= parser->token.kind == close;
        take(parser);
    }
}

const char *text_since(struct parser *parser, struct token first)
{
    const char *start = first.text.start;
    const size_t length = parser->previous_end > start ? (size_t)(parser->previous_end - start) : 0;
    return store_text(parser->store, (struct name){start, length});
}

void nest(struct parser *parser)
{
    if (++parser->nesting > PTX_MAX_NESTING)
        fail_at(parser, parser->token, "nested more than %d deep", PTX_MAX_NESTING);
}
