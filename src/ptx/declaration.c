/* Parses declarations of registers, variables and parameters, with their initialisers. */
#include "ptx/parser.h"

enum {
    MAX_DIMENSIONS = 16
};
static const uint64_t max_variable_size = (uint64_t)1 << 40;

/* What the words before a declaration's names say. */
struct specifiers {
    struct ptx_variable common;
    unsigned vector;
};

struct shape {
    uint64_t counts[MAX_DIMENSIONS + 1]; /* a vector is one more dimension; 0 for [] */
    uint64_t strides[MAX_DIMENSIONS + 1];
    unsigned rank;
};

struct initialiser {
    struct ptx_variable *variable;
    struct shape shape;
    uint8_t *bytes;
    size_t capacity;
    struct ptx_relocation **next_relocation;
};

static struct name without_dot(struct token token)
{
    return (struct name){token.text.start + 1, token.text.length - 1};
}

static uint64_t parse_alignment(struct parser *parser)
{
    const struct token token = parser->token;
    const uint64_t alignment = parse_count(parser, 1U << 31, "an alignment");
    if (alignment == 0 || (alignment & (alignment - 1)))
        fail_at(parser, token, "an alignment must be a power of two");
    return alignment;
}

/* `.ptr .global .align 16` describes what a parameter points to, not the parameter. */
static void skip_pointee(struct parser *parser)
{
    if (parser->token.kind == TOKEN_DOTTED &&
        space_named(parser->store, without_dot(parser->token)))
        take(parser);
    if (accept_word(parser, ".align"))
        parse_alignment(parser);
}

static void parse_specifier(struct parser *parser, struct specifiers *specifiers)
{
    struct ptx_variable *common = &specifiers->common;
    const struct token token = take(parser);
    const struct name word = without_dot(token);
    if (type_named(parser->store, word)) {
        common->type = type_named(parser->store, word);
    } else if (space_named(parser->store, word)) {
        common->space = space_named(parser->store, word);
    } else if (name_is(word, "align")) {
        common->alignment = parse_alignment(parser);
    } else if (name_is(word, "v2") || name_is(word, "v4") || name_is(word, "v8")) {
        specifiers->vector = (unsigned)(word.start[1] - '0');
    } else if (name_is(word, "ptr")) {
        skip_pointee(parser);
    } else if (name_is(word, "attribute")) {
        skip_brackets(parser, '(', ')');
        common->managed |= strstr(text_since(parser, token), ".managed") != NULL;
    } else {
        fail_at(parser, token, "unknown directive %.*s", NAME_ARGUMENTS(token.text));
    }
}

static struct specifiers parse_specifiers(struct parser *parser, enum ptx_linkage linkage)
{
    struct specifiers specifiers = {.common = {.linkage = linkage}, .vector = 1};
    while (parser->token.kind == TOKEN_DOTTED)
        parse_specifier(parser, &specifiers);
    if (!specifiers.common.space || !specifiers.common.type)
        fail_at(parser, parser->token, "expected a state space and a type");
    if (specifiers.common.space == PTX_SPACE_REG && !parser->scope->function)
        fail_at(parser, parser->token, "registers belong inside functions");
    return specifiers;
}

static unsigned size_of_type(enum ptx_type type)
{
    return (ptx_types[type].bits + 7) / 8;
}

/* Parses any dimensions, and sets the variable's size and alignment. */
static struct shape parse_shape(struct parser *parser, struct ptx_variable *variable,
                                unsigned vector)
{
    const struct token first = parser->token;
    struct shape shape = {0};
    while (accept(parser, '[')) {
        if (shape.rank == MAX_DIMENSIONS)
            fail_at(parser, first, "more than %d dimensions", MAX_DIMENSIONS);
        shape.counts[shape.rank++] =
            parser->token.kind == ']' ? 0 : (uint64_t)parse_integer(parser);
        expect(parser, ']', "']'");
    }
    if (vector > 1)
        shape.counts[shape.rank++] = vector;

    uint64_t size = size_of_type(variable->type);
    if (!variable->alignment)
        variable->alignment = size * vector;
    for (unsigned i = shape.rank; i-- > 0;) {
        shape.strides[i] = size;
        if (__builtin_mul_overflow(size, shape.counts[i], &size) || size > max_variable_size)
            fail_at(parser, first, "this array is larger than the limit of 1 TiB");
    }
    variable->size = size;
    return shape;
}

static uint8_t *bytes_at(struct parser *parser, struct initialiser *initialiser, uint64_t offset)
{
    struct ptx_variable *variable = initialiser->variable;
    variable->initial_size = offset + size_of_type(variable->type);
    initialiser->bytes = store_reserve(parser->store, initialiser->bytes, &initialiser->capacity,
                                       variable->initial_size);
    variable->initial = initialiser->bytes;
    return initialiser->bytes + offset;
}

static void parse_relocation(struct parser *parser, struct initialiser *initialiser,
                             uint64_t offset, unsigned shift)
{
    const struct token first = parser->token;
    struct ptx_relocation *relocation = store_allocate(parser->store, sizeof *relocation);
    relocation->offset = offset;
    relocation->size = size_of_type(initialiser->variable->type);
    relocation->shift = shift;
    relocation->generic = accept_word(parser, "generic");
    if (relocation->generic)
        expect(parser, '(', "'('");
    relocation->target = parse_reference(parser);
    if (relocation->generic)
        expect(parser, ')', "')'");
    if (parser->token.kind == '+' || parser->token.kind == '-')
        relocation->target.value = parse_integer(parser);

    const enum ptx_operand_kind kind = relocation->target.kind;
    if (kind != PTX_OPERAND_VARIABLE && kind != PTX_OPERAND_FUNCTION && kind != PTX_OPERAND_LABEL)
        fail_at(parser, first, "expected a variable or a function");
    defer_labels(parser, &relocation->target, 1, first);
    *initialiser->next_relocation = relocation;
    initialiser->next_relocation = &relocation->next;
}

/* A constant, an address, or one byte of either: 0xFF00(x). */
static void parse_element(struct parser *parser, struct initialiser *initialiser, uint64_t offset)
{
    const enum ptx_type type = initialiser->variable->type;
    uint8_t *bytes = bytes_at(parser, initialiser, offset);
    if (parser->token.kind == TOKEN_NAME && !name_is(parser->token.text, "WARP_SZ")) {
        parse_relocation(parser, initialiser, offset, 0);
        return;
    }
    const struct ptx_operand constant = parse_constant(parser);
    uint64_t bits = ptx_immediate(&constant, type);
    if (bits && accept(parser, '(')) {
        const unsigned shift = (unsigned)__builtin_ctzll(bits);
        if (parser->token.kind == TOKEN_NAME) {
            parse_relocation(parser, initialiser, offset, shift);
            bits = 0;
        } else {
            bits = (bits & (uint64_t)parse_integer(parser)) >> shift;
        }
        expect(parser, ')', "')'");
    }
    memcpy(bytes, &bits, size_of_type(type) < sizeof bits ? size_of_type(type) : sizeof bits);
}

/* Returns how many elements the outermost braces hold. */
static uint64_t parse_level(struct parser *parser, struct initialiser *initialiser, unsigned level,
                            uint64_t offset)
{
    const struct shape *shape = &initialiser->shape;
    if (level == shape->rank) {
        parse_element(parser, initialiser, offset);
        return 1;
    }
    expect(parser, '{', "'{'");
    const bool open_ended = level == 0 && shape->counts[0] == 0 && shape->strides[0] > 0;
    const uint64_t limit =
        open_ended ? max_variable_size / shape->strides[0] : shape->counts[level];
    uint64_t count = 0;
    if (accept(parser, '}'))
        return 0;
    do {
        if (count == limit)
            fail_at(parser, parser->token, "more values than the array has elements");
        parse_level(parser, initialiser, level + 1, offset + count++ * shape->strides[level]);
    } while (accept(parser, ','));
    expect(parser, '}', "',' or '}'");
    return count;
}

static void parse_initialiser(struct parser *parser, struct ptx_variable *variable,
                              const struct shape *shape)
{
    if (ptx_types[variable->type].kind == PTX_KIND_HANDLE) { /* a sampler's named fields */
        skip_brackets(parser, '{', '}');
        return;
    }
    struct initialiser initialiser = {
        .variable = variable, .shape = *shape, .next_relocation = &variable->relocations};
    const uint64_t count = parse_level(parser, &initialiser, 0, 0);
    if (variable->size == 0)
        variable->size = count * shape->strides[0];
}

static struct ptx_variable *new_variable(struct parser *parser, const struct ptx_variable *common,
                                         struct token token, const char *name)
{
    struct ptx_variable *variable = store_copy(parser->store, common, sizeof *common);
    variable->name = name;
    variable->owner = parser->scope->function;
    variable->index = parser->module->variable_count++;
    variable->line = token.line;
    return variable;
}

static struct ptx_variable *add_variable(struct parser *parser, const struct ptx_variable *common,
                                         struct token token, const char *name)
{
    struct ptx_variable *variable = new_variable(parser, common, token, name);
    *declare_name(parser, token, name) =
        (struct ptx_operand){.kind = PTX_OPERAND_VARIABLE, .variable = variable};
    struct ptx_function *owner = variable->owner;
    struct ptx_scope *outermost = owner ? owner->scope : parser->scope;
    if (outermost->last_variable)
        outermost->last_variable->next = variable;
    else
        *(owner ? &owner->variables : &parser->module->variables) = variable;
    outermost->last_variable = variable;
    return variable;
}

/* A module may declare a variable .extern before or after it defines it. */
static struct ptx_variable *merge_or_add(struct parser *parser, const struct ptx_variable *declared,
                                         struct token token)
{
    const char *name = store_text(parser->store, token.text);
    struct ptx_variable *known =
        parser->scope->function ? NULL : ptx_find_variable(parser->module, name);
    if (known && declared->linkage == PTX_LINK_EXTERN)
        return known;
    if (!known || known->linkage != PTX_LINK_EXTERN)
        return add_variable(parser, declared, token, name);
    const struct ptx_variable identity = *known;
    *known = *declared;
    known->next = identity.next;
    known->name = identity.name;
    known->index = identity.index;
    known->line = token.line;
    return known;
}

static struct ptx_variable *parse_variable(struct parser *parser,
                                           const struct specifiers *specifiers, struct token token)
{
    struct ptx_variable declared = specifiers->common;
    const struct shape shape = parse_shape(parser, &declared, specifiers->vector);
    struct ptx_variable *variable = merge_or_add(parser, &declared, token);
    if (declared.linkage != PTX_LINK_EXTERN && accept(parser, '='))
        parse_initialiser(parser, variable, &shape);
    return variable;
}

/* name<N> declares name0 to name(N-1). */
static struct ptx_variable *parse_range(struct parser *parser, const struct specifiers *specifiers,
                                        struct token token)
{
    const unsigned count = (unsigned)parse_count(parser, PTX_MAX_REGISTERS, "the number of names");
    expect(parser, '>', "'>'");
    const char *stem = store_text(parser->store, token.text);
    struct ptx_variable declared = specifiers->common;
    if (declared.space == PTX_SPACE_REG) {
        if (symbol_find(parser->scope->ranges, token.text))
            fail_at(parser, token, "%.200s is already declared", stem);
        struct symbol *symbol = symbol_add(parser->store, &parser->scope->ranges, stem);
        symbol->range.type = declared.type;
        symbol->range.vector = specifiers->vector;
        symbol->range.count = count;
        return NULL;
    }
    parse_shape(parser, &declared, specifiers->vector);
    struct ptx_variable *first = NULL;
    for (unsigned i = 0; i < count; i++) {
        struct ptx_variable *variable =
            add_variable(parser, &declared, token, store_format(parser->store, "%s%u", stem, i));
        first = first ? first : variable;
    }
    return first;
}

static struct ptx_operand declare_register(struct parser *parser,
                                           const struct specifiers *specifiers, struct token token)
{
    const char *name = store_text(parser->store, token.text);
    struct ptx_operand *operand = declare_name(parser, token, name);
    *operand = new_register(parser, name, specifiers->common.type, specifiers->vector);
    return *operand;
}

struct ptx_variable *parse_declaration(struct parser *parser, enum ptx_linkage linkage)
{
    const struct specifiers specifiers = parse_specifiers(parser, linkage);
    struct ptx_variable *first = NULL;
    do {
        const struct token token = expect(parser, TOKEN_NAME, "a name");
        struct ptx_variable *variable = NULL;
        if (accept(parser, '<'))
            variable = parse_range(parser, &specifiers, token);
        else if (specifiers.common.space == PTX_SPACE_REG)
            declare_register(parser, &specifiers, token);
        else
            variable = parse_variable(parser, &specifiers, token);
        first = first ? first : variable;
    } while (accept(parser, ','));
    expect(parser, ';', "';'");
    return first;
}

struct ptx_variable *parse_parameter(struct parser *parser)
{
    const struct token first = parser->token;
    const struct specifiers specifiers = parse_specifiers(parser, PTX_LINK_INTERNAL);
    const struct token token = expect(parser, TOKEN_NAME, "a name");
    struct ptx_variable *parameter =
        new_variable(parser, &specifiers.common, token, store_text(parser->store, token.text));
    parse_shape(parser, parameter, specifiers.vector);
    parameter->text = text_since(parser, first);
    if (name_is(token.text, "_"))
        return parameter;
    if (parameter->space == PTX_SPACE_REG) {
        const struct ptx_operand operand = declare_register(parser, &specifiers, token);
        parameter->reg = operand.count ? operand.elements[0].reg : operand.reg;
    } else {
        *declare_name(parser, token, parameter->name) =
            (struct ptx_operand){.kind = PTX_OPERAND_VARIABLE, .variable = parameter};
    }
    return parameter;
}
