/* Parses a module: its header, functions and statements. */
#include "ptx/parser.h"

#include <limits.h>
#include <stdlib.h>

#include "base/macros.h"
#include "ptx/edit.h"

struct ptx_statement *add_statement(struct parser *parser, enum ptx_statement_kind kind)
{
    struct ptx_statement *statement = store_allocate(parser->store, sizeof *statement);
    statement->kind = kind;
    statement->line = parser->original_line && kind == PTX_INSTRUCTION ? parser->original_line
                                                                       : parser->token.line;
    statement->scope = parser->scope;
    struct ptx_list *list = parser->list;
    statement->next = parser->before;
    statement->previous = parser->before ? parser->before->previous : list->last;
    *(statement->previous ? &statement->previous->next : &list->first) = statement;
    *(statement->next ? &statement->next->previous : &list->last) = statement;
    return statement;
}

static void open_scope(struct parser *parser, struct ptx_function *function)
{
    nest(parser);
    const struct ptx_scope scope = {.parent = parser->scope, .function = function};
    parser->scope = store_copy(parser->store, &scope, sizeof scope);
}

static void close_scope(struct parser *parser)
{
    parser->nesting--;
    parser->scope = parser->scope->parent;
}

static void skip_through_semicolon(struct parser *parser)
{
    while (parser->token.kind != ';' && parser->token.kind != TOKEN_END)
        take(parser);
    expect(parser, ';', "';'");
}

static void skip_numbers(struct parser *parser)
{
    while (accept(parser, TOKEN_NUMBER))
        continue;
}

/* .loc 1 20 5, function_name $L__info_string0+4, inlined_at 1 30 9 */
static void skip_location(struct parser *parser)
{
    expect(parser, TOKEN_NUMBER, "a file number");
    skip_numbers(parser);
    while (accept(parser, ',')) {
        if (accept_word(parser, "function_name")) {
            take(parser);
            accept(parser, '+');
        } else {
            expect(parser, TOKEN_NAME, "inlined_at");
        }
        skip_numbers(parser);
    }
}

/* Takes a directive that means nothing to us, so that its text can be kept. */
static bool skip_directive(struct parser *parser)
{
    if (accept_word(parser, ".loc")) {
        skip_location(parser);
    } else if (accept_word(parser, ".pragma")) {
        skip_through_semicolon(parser);
    } else if (accept_word(parser, ".file")) {
        expect(parser, TOKEN_NUMBER, "a file number");
        expect(parser, TOKEN_STRING, "a file name");
        while (accept(parser, TOKEN_STRING) || accept(parser, ','))
            skip_numbers(parser);
    } else if (accept_word(parser, ".section")) {
        take(parser);
        skip_brackets(parser, '{', '}');
    } else {
        return false;
    }
    return true;
}

static enum ptx_linkage parse_linkage(struct parser *parser)
{
    static const char *const words[] = {
        [PTX_LINK_VISIBLE] = ".visible",
        [PTX_LINK_EXTERN] = ".extern",
        [PTX_LINK_WEAK] = ".weak",
        [PTX_LINK_COMMON] = ".common",
    };
    for (unsigned i = PTX_LINK_VISIBLE; i < COUNT_OF(words); i++)
        if (accept_word(parser, words[i]))
            return i;
    return PTX_LINK_INTERNAL;
}

static void parse_label(struct parser *parser, struct ptx_statement *statement, struct token name)
{
    statement->kind = PTX_LABEL;
    statement->text = store_text(parser->store, name.text);
    *declare_name(parser, name, statement->text) =
        (struct ptx_operand){.kind = PTX_OPERAND_LABEL, .label = statement};
    const struct token first = parser->token;
    if (accept_word(parser, ".callprototype")) {
        statement->kind = PTX_PROTOTYPE;
        skip_through_semicolon(parser);
        statement->signature = text_since(parser, first);
    } else if (accept_word(parser, ".branchtargets") || accept_word(parser, ".calltargets")) {
        statement->kind = PTX_TARGETS;
        statement->signature = text_since(parser, first);
        parse_operands(parser, statement);
    }
}

static void parse_guard(struct parser *parser, struct ptx_statement *statement)
{
    statement->guard_negated = accept(parser, '!');
    const struct token token = parser->token;
    const struct ptx_operand guard = parse_reference(parser);
    if (guard.kind != PTX_OPERAND_REGISTER || guard.reg->type != PTX_PRED)
        fail_at(parser, token, "expected a declared predicate");
    statement->guard = guard.reg;
}

/* Inline assembly sometimes has blanks between the modifiers. */
static struct name join_modifiers(struct parser *parser, struct name mnemonic)
{
    size_t capacity = mnemonic.length;
    while (parser->token.kind == TOKEN_DOTTED) {
        const struct name word = take(parser).text;
        char *joined = store_reserve(parser->store, (char *)mnemonic.start, &capacity,
                                     mnemonic.length + word.length);
        memcpy(joined + mnemonic.length, word.start, word.length);
        mnemonic = (struct name){joined, mnemonic.length + word.length};
    }
    return mnemonic;
}

static void parse_instruction_or_label(struct parser *parser)
{
    struct ptx_statement *statement = add_statement(parser, PTX_INSTRUCTION);
    if (accept(parser, '@'))
        parse_guard(parser, statement);
    const struct token first = parser->token;
    if (first.kind != TOKEN_NAME)
        fail_at(parser, first, "expected an instruction");
    const struct name mnemonic = take_dotted_name(parser);
    if (!statement->guard && mnemonic.length == first.text.length && accept(parser, ':')) {
        parse_label(parser, statement, first);
        return;
    }
    statement->form = form_of(parser->store, join_modifiers(parser, mnemonic));
    parse_operands(parser, statement);
}

static void parse_block(struct parser *parser)
{
    while (parser->token.kind != '}')
        parse_body_statement(parser);
}

void parse_body_statement(struct parser *parser)
{
    const struct token first = parser->token;
    if (first.kind == '{') {
        add_statement(parser, PTX_OPEN);
        take(parser);
        open_scope(parser, parser->scope->function);
        parse_block(parser);
        add_statement(parser, PTX_CLOSE);
        close_scope(parser);
        take(parser);
    } else if (first.kind == TOKEN_DOTTED) {
        struct ptx_statement *statement = add_statement(parser, PTX_DIRECTIVE);
        if (!skip_directive(parser)) {
            statement->kind = PTX_DECLARATION;
            statement->variable = parse_declaration(parser, parse_linkage(parser));
        }
        statement->text = text_since(parser, first);
    } else if (!accept(parser, ';')) {
        parse_instruction_or_label(parser);
    }
}

static unsigned parse_parameters(struct parser *parser, struct ptx_variable **list)
{
    unsigned count = 0;
    if (!accept(parser, '(') || accept(parser, ')'))
        return 0;
    do {
        *list = parse_parameter(parser);
        list = &(*list)->next;
        count++;
    } while (accept(parser, ','));
    expect(parser, ')', "',' or ')'");
    return count;
}

static void parse_function_directive(struct parser *parser, struct ptx_function *function)
{
    if (skip_directive(parser))
        return;
    const struct name word = take(parser).text;
    unsigned values[3] = {1, 1, 1};
    for (size_t i = 0; i < COUNT_OF(values) && parser->token.kind == TOKEN_NUMBER; i++) {
        values[i] = (unsigned)parse_count(parser, UINT_MAX, "this number");
        accept(parser, ',');
    }
    if (name_is(word, ".maxntid"))
        memcpy(function->max_threads, values, sizeof values);
    else if (name_is(word, ".reqntid"))
        memcpy(function->required_threads, values, sizeof values);
    else if (name_is(word, ".reqnctapercluster"))
        memcpy(function->cluster, values, sizeof values);
    else if (name_is(word, ".maxnreg"))
        function->max_registers = values[0];
    else if (name_is(word, ".minnctapersm"))
        function->min_blocks = values[0];
}

static struct ptx_function *find_or_add_function(struct parser *parser, struct token token,
                                                 const char *name)
{
    struct ptx_function *function = ptx_find_function(parser->module, name);
    if (function)
        return function;
    struct ptx_store *store = parser->store;
    function = store_allocate(store, sizeof *function);
    function->index = parser->module->function_count++;
    *(store->last_function ? &store->last_function->next : &parser->module->functions) = function;
    store->last_function = function;
    *declare_name(parser, token, name) =
        (struct ptx_operand){.kind = PTX_OPERAND_FUNCTION, .function = function};
    return function;
}

/* A header is parsed before we know whether it is of a prototype or of the definition. */
static void adopt_header(struct ptx_function *function, struct ptx_function header)
{
    header.next = function->next;
    header.index = function->index;
    header.address_taken = function->address_taken;
    header.alias_of = function->alias_of;
    *function = header;
    function->scope->function = function;
    for (struct ptx_variable *parameter = header.parameters; parameter; parameter = parameter->next)
        parameter->owner = function;
    for (struct ptx_variable *result = header.results; result; result = result->next)
        result->owner = function;
}

static struct token parse_header(struct parser *parser, struct token first,
                                 struct ptx_function *header)
{
    header->is_kernel = name_is(take(parser).text, ".entry");
    if (accept_word(parser, ".attribute"))
        skip_brackets(parser, '(', ')');
    header->prefix = text_since(parser, first);
    open_scope(parser, header);
    header->scope = parser->scope;
    header->result_count = parse_parameters(parser, &header->results);
    const struct token name = expect(parser, TOKEN_NAME, "the function's name");
    header->name = store_text(parser->store, name.text);
    header->parameter_count = parse_parameters(parser, &header->parameters);
    const struct token directives = parser->token;
    while (parser->token.kind == TOKEN_DOTTED)
        parse_function_directive(parser, header);
    header->directives = text_since(parser, directives);
    close_scope(parser);
    return name;
}

static void parse_body(struct parser *parser, struct ptx_function *function)
{
    struct parser inside = *parser;
    inside.scope = function->scope;
    inside.list = &function->body;
    inside.before = NULL;
    expect(&inside, '{', "'{' or ';'");
    parse_block(&inside);
    resolve_labels(&inside);
    parser->token = inside.token;
    take(parser);
    function->is_defined = true;
    ptx_renumber(function);
}

static void parse_function(struct parser *parser, struct ptx_statement *statement,
                           struct token first, enum ptx_linkage linkage)
{
    struct ptx_function header = {.line = first.line, .linkage = linkage};
    const struct token name = parse_header(parser, first, &header);
    struct ptx_function *function = find_or_add_function(parser, name, header.name);
    statement->function = function;
    const bool is_prototype = accept(parser, ';');
    if (!function->is_defined)
        adopt_header(function, header);
    else if (!is_prototype)
        fail_at(parser, name, "%.200s is already defined", header.name);

    statement->kind = is_prototype ? PTX_FUNCTION : PTX_DEFINITION;
    if (is_prototype) {
        statement->text = text_since(parser, first);
    } else {
        function->definition = statement;
        parse_body(parser, function);
    }
}

static struct ptx_function *parse_function_name(struct parser *parser)
{
    const struct token token = expect(parser, TOKEN_NAME, "a function");
    struct ptx_function *function =
        ptx_find_function(parser->module, store_text(parser->store, token.text));
    if (!function)
        fail_at(parser, token, "expected a declared function");
    return function;
}

static void parse_alias(struct parser *parser)
{
    const struct token first = parser->token;
    struct ptx_function *alias = parse_function_name(parser);
    expect(parser, ',', "','");
    struct ptx_function *original = parse_function_name(parser);
    if (alias == original || alias->is_defined || original->alias_of)
        fail_at(parser, first, "an alias gives a new name to a function with a body");
    alias->alias_of = original;
    expect(parser, ';', "';'");
}

static void parse_target(struct parser *parser)
{
    do {
        const struct name word = expect(parser, TOKEN_NAME, "a target such as sm_90").text;
        if (name_starts_with(word, "sm_") || name_starts_with(word, "compute_"))
            parser->module->architecture = (unsigned)strtoul(strchr(word.start, '_') + 1, NULL, 10);
        parser->module->has_debug_info |= name_is(word, "debug");
    } while (accept(parser, ','));
}

static bool parse_module_directive(struct parser *parser)
{
    if (accept_word(parser, ".target"))
        parse_target(parser);
    else if (accept_word(parser, ".address_size"))
        parser->module->address_size = (unsigned)parse_count(parser, 64, "the address size");
    else if (accept_word(parser, ".alias"))
        parse_alias(parser);
    else
        return skip_directive(parser);
    return true;
}

void parse_module_statement(struct parser *parser)
{
    const struct token first = parser->token;
    if (accept(parser, ';'))
        return;
    if (first.kind != TOKEN_DOTTED)
        fail_at(parser, first, "expected a directive, a variable or a function");
    struct ptx_statement *statement = add_statement(parser, PTX_DIRECTIVE);
    if (!parse_module_directive(parser)) {
        const enum ptx_linkage linkage = parse_linkage(parser);
        if (name_is(parser->token.text, ".entry") || name_is(parser->token.text, ".func")) {
            parse_function(parser, statement, first, linkage);
            return;
        }
        statement->kind = PTX_DECLARATION;
        statement->variable = parse_declaration(parser, linkage);
        resolve_labels(parser);
    }
    statement->text = text_since(parser, first);
}

static void parse_version(struct parser *parser)
{
    const struct token first = parser->token;
    struct ptx_statement *statement = add_statement(parser, PTX_DIRECTIVE);
    if (!accept_word(parser, ".version"))
        fail_at(parser, first, "expected .version");
    const struct token number = expect(parser, TOKEN_NUMBER, "a version such as 9.0");
    char *end = NULL;
    parser->module->version = 10 * (unsigned)strtoul(number.text.start, &end, 10);
    if (*end != '.')
        fail_at(parser, number, "expected a version such as 9.0");
    parser->module->version += (unsigned)strtoul(end + 1, NULL, 10);
    statement->text = text_since(parser, first);
}

static bool parse_module(struct ptx_module *module, const char *text)
{
    struct ptx_store *store = module->store;
    if (setjmp(store->escape))
        return false;
    struct parser parser = {
        .module = module, .store = store, .scope = &store->top, .list = &module->statements};
    vocabulary_load(store);
    lexer_start(&parser, text);
    parse_version(&parser);
    if (!name_is(parser.token.text, ".target"))
        fail_at(&parser, parser.token, "expected .target");
    while (parser.token.kind != TOKEN_END)
        parse_module_statement(&parser);
    return true;
}

struct ptx_module *ptx_parse(const char *text, size_t size, struct error *error)
{
    enum {
        BASE_BUDGET = 32 << 20
    };
    const size_t length = strnlen(text, size <= PTX_MAX_TEXT ? size : PTX_MAX_TEXT + 1);
    if (length > PTX_MAX_TEXT) {
        error_set(error, "the PTX is larger than the limit of %d MiB", PTX_MAX_TEXT >> 20);
        return NULL;
    }
    char *copy = length < size ? NULL : strndup(text, length); /* the lexer stops at a NUL */
    struct ptx_module *module = calloc(1, sizeof *module + sizeof *module->store);
    if (!module || (length == size && !copy)) {
        error_set(error, "out of memory for the PTX");
        free(module);
        free(copy);
        return NULL;
    }
    module->address_size = 32;
    module->store = (struct ptx_store *)(module + 1);
    module->store->budget = BASE_BUDGET;
    store_allow(module->store, length);
    if (!parse_module(module, copy ? copy : text)) {
        *error = module->store->error;
        ptx_free(module);
        module = NULL;
    }
    free(copy);
    return module;
}

void ptx_free(struct ptx_module *module)
{
    if (module)
        store_release(module->store);
    free(module);
}

static const struct ptx_operand *find_at_top(const struct ptx_module *module, const char *name,
                                             enum ptx_operand_kind kind)
{
    const struct symbol *symbol =
        symbol_find(module->store->top.names, (struct name){name, strlen(name)});
    return symbol && symbol->operand.kind == kind ? &symbol->operand : NULL;
}

struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name)
{
    const struct ptx_operand *found = find_at_top(module, name, PTX_OPERAND_FUNCTION);
    return found ? found->function : NULL;
}

struct ptx_variable *ptx_find_variable(const struct ptx_module *module, const char *name)
{
    const struct ptx_operand *found = find_at_top(module, name, PTX_OPERAND_VARIABLE);
    return found ? found->variable : NULL;
}
