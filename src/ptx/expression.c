/* Literals and constant expressions, folded by the rules of the PTX ISA's section on constants. */
#include <locale.h>
#include <stdlib.h>

#include "ptx/parser.h"

struct constant {
    enum ptx_operand_kind kind; /* INTEGER, F32 or F64 */
    bool is_unsigned;
    uint64_t bits;
};

union f32_bits {
    float number;
    uint32_t bits;
};

union f64_bits {
    double number;
    uint64_t bits;
};

static struct constant from_double(double number)
{
    return (struct constant){PTX_OPERAND_F64, false, (union f64_bits){.number = number}.bits};
}

static struct constant from_integer(uint64_t bits, bool is_unsigned)
{
    return (struct constant){PTX_OPERAND_INTEGER, is_unsigned, bits};
}

static double to_double(struct constant value)
{
    if (value.kind == PTX_OPERAND_F32)
        return (union f32_bits){.bits = (uint32_t)value.bits}.number;
    if (value.kind == PTX_OPERAND_F64)
        return (union f64_bits){.bits = value.bits}.number;
    return value.is_unsigned ? (double)value.bits : (double)(int64_t)value.bits;
}

uint64_t ptx_immediate(const struct ptx_operand *operand, enum ptx_type type)
{
    const struct constant value = {operand->kind, false, (uint64_t)operand->value};
    if (value.kind == PTX_OPERAND_F32 && type == PTX_F64)
        return from_double(to_double(value)).bits;
    if (value.kind == PTX_OPERAND_F64 && ptx_types[type].bits == 32)
        return (union f32_bits){.number = (float)to_double(value)}.bits;
    return value.bits;
}

static uint64_t read_digits(struct parser *parser, struct token token, struct name digits,
                            unsigned base)
{
    uint64_t value = 0;
    if (digits.length == 0)
        fail_at(parser, token, "this is not a number");
    for (size_t i = 0; i < digits.length; i++) {
        const unsigned c = (unsigned char)digits.start[i];
        const unsigned digit = c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
        if (digit >= base)
            fail_at(parser, token, "this is not a number");
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            fail_at(parser, token, "this number does not fit in 64 bits");
    }
    return value;
}

static struct constant read_decimal_float(struct parser *parser, struct token token)
{
    /* The program that we are a guest in may have chosen a decimal comma. */
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    char *end = NULL;
    const double number = strtod_l(token.text.start, &end, c_locale);
    freelocale(c_locale);
    if (end != token.text.start + token.text.length)
        fail_at(parser, token, "this is not a number");
    return from_double(number);
}

static struct constant read_literal(struct parser *parser, struct token token)
{
    struct name text = token.text;
    const int radix = text.length > 2 && text.start[0] == '0' ? text.start[1] | 0x20 : 0;
    if ((radix == 'f' && text.length == 10) || (radix == 'd' && text.length == 18)) {
        const struct name digits = {text.start + 2, text.length - 2};
        return (struct constant){radix == 'f' ? PTX_OPERAND_F32 : PTX_OPERAND_F64, false,
                                 read_digits(parser, token, digits, 16)};
    }
    const bool has_suffix = text.start[text.length - 1] == 'U';
    text.length -= has_suffix;
    unsigned base = text.start[0] == '0' ? 8 : 10;
    if (radix == 'x' || radix == 'b') {
        base = radix == 'x' ? 16 : 2;
        text = (struct name){text.start + 2, text.length - 2};
    } else {
        for (size_t i = 0; i < text.length; i++)
            if (text.start[i] == '.' || (text.start[i] | 0x20) == 'e')
                return read_decimal_float(parser, token);
    }
    const uint64_t value = read_digits(parser, token, text, base);
    return from_integer(value, has_suffix || value > INT64_MAX);
}

static struct constant integer_only(struct parser *parser, struct token at, struct constant value)
{
    if (value.kind != PTX_OPERAND_INTEGER)
        fail_at(parser, at, "expected an integer");
    return value;
}

static struct constant parse_conditional(struct parser *parser);
static struct constant parse_unary(struct parser *parser);

static struct constant parse_parenthesis(struct parser *parser, struct token open)
{
    const bool to_unsigned = accept_word(parser, ".u64");
    if (to_unsigned || accept_word(parser, ".s64")) {
        expect(parser, ')', "')'");
        return from_integer(integer_only(parser, open, parse_unary(parser)).bits, to_unsigned);
    }
    const struct constant value = parse_conditional(parser);
    expect(parser, ')', "')'");
    return value;
}

static struct constant negate(struct constant value)
{
    if (value.kind == PTX_OPERAND_INTEGER)
        value.bits = -value.bits;
    else
        value.bits ^= (uint64_t)1 << (value.kind == PTX_OPERAND_F32 ? 31 : 63);
    return value;
}

static struct constant parse_unary(struct parser *parser)
{
    const struct token token = take(parser);
    if (token.kind == TOKEN_NUMBER)
        return read_literal(parser, token);
    if (name_is(token.text, "WARP_SZ"))
        return from_integer(32, false);

    struct constant value;
    nest(parser);
    if (token.kind == '(')
        value = parse_parenthesis(parser, token);
    else if (token.kind == '+')
        value = parse_unary(parser);
    else if (token.kind == '-')
        value = negate(parse_unary(parser));
    else if (token.kind == '!')
        value = from_integer(!integer_only(parser, token, parse_unary(parser)).bits, false);
    else if (token.kind == '~')
        value = from_integer(~integer_only(parser, token, parse_unary(parser)).bits, true);
    else
        fail_at(parser, token, "expected a value");
    parser->nesting--;
    return value;
}

enum {
    EQUALITY = 6,
    RELATION = 7
};

/* 0 when the token is no binary operator. */
static int precedence_of(int kind)
{
    switch (kind) {
    case TOKEN_OR:
        return 1;
    case TOKEN_AND:
        return 2;
    case '|':
        return 3;
    case '^':
        return 4;
    case '&':
        return 5;
    case TOKEN_EQUAL:
    case TOKEN_UNEQUAL:
        return EQUALITY;
    case '<':
    case '>':
    case TOKEN_AT_MOST:
    case TOKEN_AT_LEAST:
        return RELATION;
    case TOKEN_SHIFT_LEFT:
    case TOKEN_SHIFT_RIGHT:
        return 8;
    case '+':
    case '-':
        return 9;
    case '*':
    case '/':
    case '%':
        return 10;
    default:
        return 0;
    }
}

static bool is_less(struct constant a, struct constant b)
{
    if (a.kind != PTX_OPERAND_INTEGER || b.kind != PTX_OPERAND_INTEGER)
        return to_double(a) < to_double(b);
    return a.is_unsigned || b.is_unsigned ? a.bits < b.bits : (int64_t)a.bits < (int64_t)b.bits;
}

static bool compare(int operation, struct constant a, struct constant b)
{
    if (is_less(a, b))
        return operation == '<' || operation == TOKEN_AT_MOST || operation == TOKEN_UNEQUAL;
    if (is_less(b, a))
        return operation == '>' || operation == TOKEN_AT_LEAST || operation == TOKEN_UNEQUAL;
    return operation == TOKEN_EQUAL || operation == TOKEN_AT_MOST || operation == TOKEN_AT_LEAST;
}

static double apply_to_floats(struct parser *parser, struct token operation, double a, double b)
{
    switch (operation.kind) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return a / b;
    default:
        fail_at(parser, operation, "this operator takes integers");
    }
}

static struct constant divide(struct parser *parser, struct token operation, struct constant a,
                              struct constant b)
{
    if (b.bits == 0)
        fail_at(parser, operation, "division by zero");
    if (operation.kind == '%')
        return from_integer(a.bits % b.bits, false);
    if (a.is_unsigned || b.is_unsigned)
        return from_integer(a.bits / b.bits, true);
    if (b.bits == UINT64_MAX) /* INT64_MIN / -1 traps */
        return negate(a);
    return from_integer((uint64_t)((int64_t)a.bits / (int64_t)b.bits), false);
}

static struct constant apply(struct parser *parser, struct token operation, struct constant a,
                             struct constant b)
{
    const int precedence = precedence_of(operation.kind);
    if (precedence == EQUALITY || precedence == RELATION)
        return from_integer(compare(operation.kind, a, b) ? 1 : 0, false);
    if (a.kind != PTX_OPERAND_INTEGER || b.kind != PTX_OPERAND_INTEGER)
        return from_double(apply_to_floats(parser, operation, to_double(a), to_double(b)));

    const bool is_unsigned = a.is_unsigned || b.is_unsigned;
    const unsigned shift = b.bits % 64;
    switch (operation.kind) {
    case TOKEN_OR:
        return from_integer(a.bits || b.bits, false);
    case TOKEN_AND:
        return from_integer(a.bits && b.bits, false);
    case '|':
        return from_integer(a.bits | b.bits, is_unsigned);
    case '^':
        return from_integer(a.bits ^ b.bits, is_unsigned);
    case '&':
        return from_integer(a.bits & b.bits, is_unsigned);
    case TOKEN_SHIFT_LEFT:
        return from_integer(a.bits << shift, a.is_unsigned);
    case TOKEN_SHIFT_RIGHT:
        return from_integer(a.is_unsigned ? a.bits >> shift : (uint64_t)((int64_t)a.bits >> shift),
                            a.is_unsigned);
    case '+':
        return from_integer(a.bits + b.bits, is_unsigned);
    case '-':
        return from_integer(a.bits - b.bits, is_unsigned);
    case '*':
        return from_integer(a.bits * b.bits, is_unsigned);
    default:
        return divide(parser, operation, a, b);
    }
}

static struct constant parse_binary(struct parser *parser, int weaker)
{
    struct constant value = parse_unary(parser);
    while (precedence_of(parser->token.kind) > weaker) {
        const struct token operation = take(parser);
        const struct constant right = parse_binary(parser, precedence_of(operation.kind));
        value = apply(parser, operation, value, right);
    }
    return value;
}

static struct constant parse_conditional(struct parser *parser)
{
    const struct constant condition = parse_binary(parser, 0);
    if (!accept(parser, '?'))
        return condition;
    nest(parser);
    const struct constant when_true = parse_conditional(parser);
    expect(parser, ':', "':'");
    const struct constant when_false = parse_conditional(parser);
    parser->nesting--;
    return condition.bits ? when_true : when_false;
}

struct ptx_operand parse_constant(struct parser *parser)
{
    const struct constant value = parse_conditional(parser);
    return (struct ptx_operand){.kind = value.kind, .value = (int64_t)value.bits};
}

int64_t parse_integer(struct parser *parser)
{
    const struct token first = parser->token;
    return (int64_t)integer_only(parser, first, parse_conditional(parser)).bits;
}

uint64_t parse_count(struct parser *parser, uint64_t limit, const char *what)
{
    const struct token token = expect(parser, TOKEN_NUMBER, what);
    const uint64_t count = integer_only(parser, token, read_literal(parser, token)).bits;
    if (count > limit)
        fail_at(parser, token, "%s is over the limit of %llu", what, (unsigned long long)limit);
    return count;
}
