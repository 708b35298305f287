/* Parses operands, and resolves the names in them through the nested scopes. */
#include "ptx/parser.h"

static struct ptx_register *add_scalar(struct parser *parser, const char *name, enum ptx_type type)
{
    struct ptx_function *function = parser->scope->function;
    struct ptx_register *reg = store_allocate(parser->store, sizeof *reg);
    *reg = (struct ptx_register){name, type, function->register_count};
    function->registers =
        store_reserve(parser->store, function->registers, &function->scope->register_capacity,
                      (reg->index + 1) * sizeof(struct ptx_register *));
    function->registers[function->register_count++] = reg;
    return reg;
}

struct ptx_operand new_register(struct parser *parser, const char *name, enum ptx_type type,
                                unsigned vector)
{
    if (vector == 1)
        return (struct ptx_operand){.kind = PTX_OPERAND_REGISTER,
                                    .reg = add_scalar(parser, name, type)};
    struct ptx_operand *elements = store_allocate(parser->store, vector * sizeof *elements);
    for (unsigned i = 0; i < vector; i++) {
        elements[i].kind = PTX_OPERAND_REGISTER;
        elements[i].reg =
            add_scalar(parser, store_format(parser->store, "%s.%c", name, "xyzw"[i % 4]), type);
    }
    return (struct ptx_operand){
        .kind = PTX_OPERAND_VECTOR, .count = vector, .elements = elements, .text = name};
}

struct ptx_operand *declare_name(struct parser *parser, struct token token, const char *name)
{
    if (symbol_find(parser->scope->names, (struct name){name, strlen(name)}))
        fail_at(parser, token, "%.200s is already declared", name);
    return &symbol_add(parser->store, &parser->scope->names, name)->operand;
}

/* A register of %r<N> comes into being when it is first named. */
static const struct symbol *find_in_ranges(struct parser *parser, struct ptx_scope *scope,
                                           struct name name)
{
    enum {
        MAX_DIGITS = 9
    };
    unsigned number = 0;
    unsigned weight = 1;
    for (size_t digits = 1; digits < name.length && digits <= MAX_DIGITS; digits++, weight *= 10) {
        const struct name stem = {name.start, name.length - digits};
        const unsigned digit = (unsigned)(name.start[stem.length] - '0');
        if (digit > 9)
            break;
        number += digit * weight;
        const struct symbol *range = symbol_find(scope->ranges, stem);
        if (range && number < range->range.count) {
            const char *text = store_text(parser->store, name);
            struct symbol *symbol = symbol_add(parser->store, &scope->names, text);
            symbol->operand = new_register(parser, text, range->range.type, range->range.vector);
            return symbol;
        }
    }
    return NULL;
}

static const struct symbol *look_up(struct parser *parser, struct ptx_scope *scope,
                                    struct name name)
{
    const struct symbol *symbol = NULL;
    for (; scope && !symbol; scope = scope->parent) {
        symbol = symbol_find(scope->names, name);
        if (!symbol && scope->ranges)
            symbol = find_in_ranges(parser, scope, name);
    }
    return symbol;
}

/* Until resolve_labels, a label is only its name. */
static struct ptx_operand label_named(struct parser *parser, struct name name)
{
    parser->names_label = true;
    return (struct ptx_operand){.kind = PTX_OPERAND_LABEL, .text = store_text(parser->store, name)};
}

void defer_labels(struct parser *parser, struct ptx_operand *operands, unsigned count,
                  struct token token)
{
    if (!parser->names_label)
        return;
    const struct label_use use = {parser->label_uses, operands, count, parser->scope, token};
    parser->label_uses = store_copy(parser->store, &use, sizeof use);
    parser->names_label = false;
}

static void resolve_labels_in(struct parser *parser, const struct label_use *use,
                              struct ptx_operand *operands, unsigned count)
{
    for (struct ptx_operand *operand = operands; operand < operands + count; operand++) {
        if (operand->count)
            resolve_labels_in(parser, use, operand->elements, operand->count);
        if (operand->kind != PTX_OPERAND_LABEL)
            continue;
        const struct name name = {operand->text, strlen(operand->text)};
        const struct symbol *symbol = look_up(parser, use->scope, name);
        if (!symbol || symbol->operand.kind != PTX_OPERAND_LABEL)
            fail_at(parser, use->token, "%.*s is not declared", NAME_ARGUMENTS(name));
        operand->label = symbol->operand.label;
        operand->text = NULL;
    }
}

void resolve_labels(struct parser *parser)
{
    for (const struct label_use *use = parser->label_uses; use; use = use->next)
        resolve_labels_in(parser, use, use->operands, use->count);
    parser->label_uses = NULL;
}

static struct ptx_operand select_component(struct parser *parser, struct token token,
                                           struct ptx_operand vector, struct name selector)
{
    static const char letters[] = "xyzwrgba";
    const char *letter = selector.length == 2 ? strchr(letters, selector.start[1]) : NULL;
    if (!letter || (unsigned)(letter - letters) % 4 >= vector.count)
        fail_at(parser, token, "this vector has no component %.*s", NAME_ARGUMENTS(selector));
    return vector.elements[(letter - letters) % 4];
}

static struct ptx_operand parse_name(struct parser *parser)
{
    const struct token token = parser->token;
    if (token.kind != TOKEN_NAME)
        fail_at(parser, token, "expected a name");
    const struct name whole = take_dotted_name(parser);
    const struct name selector = {whole.start + token.text.length,
                                  whole.length - token.text.length};
    const struct symbol *symbol = look_up(parser, parser->scope, token.text);
    struct ptx_operand operand = {.kind = PTX_OPERAND_SINK};
    if (!symbol && (name_is(whole, "_") || special_named(parser->store, whole, &operand)))
        return operand;
    if (!symbol || symbol->operand.kind == PTX_OPERAND_LABEL)
        return label_named(parser, whole);

    operand = symbol->operand;
    if (selector.length == 0)
        return operand;
    if (operand.kind == PTX_OPERAND_VECTOR)
        return select_component(parser, token, operand, selector);
    if (operand.kind != PTX_OPERAND_REGISTER)
        fail_at(parser, token, "only registers have components");
    operand.text = store_text(parser->store, selector);
    return operand;
}

struct ptx_operand parse_reference(struct parser *parser)
{
    struct ptx_operand operand = parse_name(parser);
    operand.has_offset = parser->token.kind == '+' || parser->token.kind == '-';
    if (operand.has_offset)
        operand.value = parse_integer(parser);
    if (operand.kind == PTX_OPERAND_FUNCTION)
        operand.function->address_taken = true;
    return operand;
}

static bool at_reference(const struct parser *parser)
{
    return parser->token.kind == TOKEN_NAME && !name_is(parser->token.text, "WARP_SZ");
}

/* `!p` and `-r`, as opposed to `!0` and `-1`. */
static bool accept_negation(struct parser *parser)
{
    if (parser->token.kind != '!' && parser->token.kind != '-')
        return false;
    const struct token sign = take(parser);
    if (at_reference(parser))
        return true;
    parser->token = sign;
    return false;
}

static struct ptx_operand parse_scalar(struct parser *parser)
{
    const bool negated = accept_negation(parser);
    if (!at_reference(parser))
        return parse_constant(parser);
    struct ptx_operand operand = parse_reference(parser);
    operand.negated = negated;
    return operand;
}

typedef struct ptx_operand operand_parser(struct parser *parser);

/* Operands separated by commas, as the elements of one of `kind`. */
static struct ptx_operand parse_sequence(struct parser *parser, enum ptx_operand_kind kind,
                                         operand_parser *parse_element, int closer)
{
    struct ptx_operand few[8];
    struct ptx_operand sequence = {.kind = kind, .elements = few};
    size_t capacity = sizeof few;
    if (parser->token.kind != closer || kind != PTX_OPERAND_LIST) {
        do {
            sequence.elements = store_reserve(parser->store, sequence.elements, &capacity,
                                              (sequence.count + 1) * sizeof few[0]);
            sequence.elements[sequence.count++] = parse_element(parser);
        } while (accept(parser, ','));
    }
    if (!accept(parser, closer))
        fail_at(parser, parser->token, "expected ',' or '%c'", closer);
    if (sequence.elements == few)
        sequence.elements = store_copy(parser->store, few, sequence.count * sizeof few[0]);
    return sequence;
}

static struct ptx_operand parse_value(struct parser *parser)
{
    if (accept(parser, '{'))
        return parse_sequence(parser, PTX_OPERAND_VECTOR, parse_scalar, '}');
    return parse_scalar(parser);
}

/* The offset moves from the base to the address, where users look for it. */
static struct ptx_operand with_offset_outside(struct ptx_operand address)
{
    address.value = address.elements[0].value;
    address.elements[0].value = 0;
    return address;
}

static struct ptx_operand parse_address(struct parser *parser, struct token open)
{
    struct ptx_operand address = parse_sequence(parser, PTX_OPERAND_ADDRESS, parse_value, ']');
    const struct ptx_operand *base = &address.elements[0];
    if (base->kind == PTX_OPERAND_F32 || base->kind == PTX_OPERAND_F64 || base->count)
        fail_at(parser, open, "this is not an address");
    if (parser->token.kind == TOKEN_DOTTED)
        address.text = store_text(parser->store, take(parser).text);
    return with_offset_outside(address);
}

static struct ptx_operand parse_operand(struct parser *parser)
{
    const struct token first = parser->token;
    if (accept(parser, '['))
        return parse_address(parser, first);
    struct ptx_operand pair[2] = {parse_value(parser)};
    if (pair[0].kind == PTX_OPERAND_VARIABLE && accept(parser, '[')) {
        const uint64_t element_size = ptx_types[pair[0].variable->type].bits / 8;
        pair[0].value = (int64_t)((uint64_t)parse_integer(parser) * element_size);
        expect(parser, ']', "']'");
    }
    if (!accept(parser, '|'))
        return pair[0];
    pair[1] = parse_name(parser);
    return (struct ptx_operand){.kind = PTX_OPERAND_PAIR,
                                .count = 2,
                                .elements = store_copy(parser->store, pair, sizeof pair)};
}

/* `ld.u32 r, table[2]` means `[table+8]`. */
static struct ptx_operand parse_memory_operand(struct parser *parser)
{
    const struct ptx_operand operand = parse_operand(parser);
    if (operand.kind != PTX_OPERAND_VARIABLE || parser->previous_end[-1] != ']')
        return operand;
    return with_offset_outside(
        (struct ptx_operand){.kind = PTX_OPERAND_ADDRESS,
                             .count = 1,
                             .elements = store_copy(parser->store, &operand, sizeof operand)});
}

static struct ptx_operand parse_call_operand(struct parser *parser)
{
    if (accept(parser, '('))
        return parse_sequence(parser, PTX_OPERAND_LIST, parse_scalar, ')');
    return parse_name(parser);
}

static struct ptx_operand parse_branch_target(struct parser *parser)
{
    return label_named(parser, expect(parser, TOKEN_NAME, "a label").text);
}

struct ptx_call ptx_call_parts(const struct ptx_statement *call)
{
    static const struct ptx_operand empty = {.kind = PTX_OPERAND_LIST};
    const struct ptx_operand *operands = call->operands;
    const unsigned target = operands[0].kind == PTX_OPERAND_LIST;
    const bool has_arguments =
        target + 1 < call->operand_count && operands[target + 1].kind == PTX_OPERAND_LIST;
    return (struct ptx_call){target ? &operands[0] : &empty, &operands[target],
                             has_arguments ? &operands[target + 1] : &empty};
}

/* Analyses follow control flow without looking twice, so its shape is checked here. */
static bool has_sound_target(const struct ptx_statement *statement)
{
    const struct ptx_operand *operands = statement->operands;
    const unsigned count = statement->operand_count;
    switch (statement->form->opcode) {
    case PTX_OP_BRA:
        return count == 1;
    case PTX_OP_BRX:
        return count == 2 && operands[1].kind == PTX_OPERAND_LABEL;
    case PTX_OP_CALL:
        if (count == 0 || (count == 1 && operands[0].kind == PTX_OPERAND_LIST))
            return false;
        const enum ptx_operand_kind kind = ptx_call_parts(statement).target->kind;
        return kind == PTX_OPERAND_FUNCTION || kind == PTX_OPERAND_REGISTER;
    default:
        return true;
    }
}

static operand_parser *parser_for(const struct ptx_statement *statement)
{
    if (statement->kind == PTX_TARGETS)
        return parse_reference;
    if (statement->form->opcode == PTX_OP_CALL)
        return parse_call_operand;
    if (statement->form->opcode == PTX_OP_BRA)
        return parse_branch_target;
    return ptx_is(statement->form, PTX_READS | PTX_WRITES) ? parse_memory_operand : parse_operand;
}

void parse_operands(struct parser *parser, struct ptx_statement *statement)
{
    const struct token first = parser->token;
    const struct ptx_operand all =
        parse_sequence(parser, PTX_OPERAND_LIST, parser_for(statement), ';');
    statement->operands = all.elements;
    statement->operand_count = all.count;
    defer_labels(parser, all.elements, all.count, first);
    if (statement->kind == PTX_INSTRUCTION && !has_sound_target(statement))
        fail_at(parser, first, "%s needs a declared target", statement->form->text);
}
