/* Inserts code into a module by parsing it in place. */
#include "ptx/edit.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ptx/parser.h"

static struct ptx_cursor cursor_in(struct ptx_module *module, struct ptx_scope *scope,
                                   struct ptx_statement *before, unsigned line)
{
    struct ptx_list *list = scope->function ? &scope->function->body : &module->statements;
    return (struct ptx_cursor){module, list, before, scope, line};
}

struct ptx_cursor ptx_before(struct ptx_module *module, struct ptx_statement *statement)
{
    return cursor_in(module, statement->scope, statement, statement->line);
}

struct ptx_cursor ptx_after(struct ptx_module *module, struct ptx_statement *statement)
{
    /* A statement's scope is the one in force just before it, braces included. */
    struct ptx_statement *next = statement->next;
    struct ptx_function *function = statement->scope->function;
    struct ptx_scope *outermost = function ? function->scope : statement->scope;
    return cursor_in(module, next ? next->scope : outermost, next, statement->line);
}

struct ptx_cursor ptx_at_start(struct ptx_module *module, struct ptx_function *function)
{
    return cursor_in(module, function->scope, function->body.first, function->line);
}

struct ptx_cursor ptx_at_end(struct ptx_module *module, struct ptx_function *function)
{
    const struct ptx_statement *last = function->body.last;
    return cursor_in(module, function->scope, NULL, last ? last->line : function->line);
}

struct ptx_cursor ptx_at_top(struct ptx_module *module)
{
    struct ptx_statement *last = module->statements.first;
    while (last->next && last->next->kind == PTX_DIRECTIVE &&
           (strncmp(last->next->text, ".target", strlen(".target")) == 0 ||
            strncmp(last->next->text, ".address_size", strlen(".address_size")) == 0))
        last = last->next;
    return ptx_after(module, last);
}

static bool parse_at(const struct ptx_cursor *cursor, const char *text)
{
    struct ptx_store *store = cursor->module->store;
    if (setjmp(store->escape))
        return error_wrap(&store->error, "in code added at PTX line %u", cursor->line);
    struct parser parser = {.module = cursor->module,
                            .store = store,
                            .scope = cursor->scope,
                            .list = cursor->list,
                            .before = cursor->before};
    lexer_start(&parser, text);
    while (parser.token.kind != TOKEN_END) {
        if (parser.scope->function)
            parse_body_statement(&parser);
        else
            parse_module_statement(&parser);
    }
    resolve_labels(&parser);
    return true;
}

/* Returns malloc'ed text that the module has room for, or NULL after an error. */
static char *format_for(struct ptx_store *store, const char *format, va_list arguments)
{
    char *text = NULL;
    if (store->failed)
        return NULL;
    const int length = vasprintf(&text, format, arguments);
    if (length < 0) {
        store->failed = !error_set(&store->error, "out of memory for the PTX");
        return NULL;
    }
    store_allow(store, (size_t)length + 1);
    return text;
}

static struct ptx_statement *statement_before(const struct ptx_cursor *cursor)
{
    return cursor->before ? cursor->before->previous : cursor->list->last;
}

struct ptx_statement *ptx_emit(struct ptx_cursor *cursor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_for(cursor->module->store, format, arguments);
    va_end(arguments);
    const struct ptx_statement *old = statement_before(cursor);
    const bool parsed = text && parse_at(cursor, text);
    free(text);
    if (!parsed)
        return NULL;
    cursor->module->store->edited = true;
    for (struct ptx_statement *added = statement_before(cursor); added != old;
         added = added->previous)
        added->line = cursor->line;
    return statement_before(cursor);
}

void ptx_add_comment(struct ptx_module *module, const char *line)
{
    struct ptx_cursor end = ptx_after(module, module->statements.last);
    struct ptx_statement *placeholder = ptx_emit(&end, ".pragma \"nounroll\";");
    if (placeholder)
        placeholder->text = line;
}

bool ptx_edits_succeeded(const struct ptx_module *module, struct error *error)
{
    if (module->store->failed)
        *error = module->store->error;
    return !module->store->failed;
}

void ptx_require_version(struct ptx_module *module, unsigned version)
{
    if (module->version >= version)
        return;
    module->version = version;
    module->statements.first->text = ptx_text(module, ".version %u.%u", version / 10, version % 10);
}

void ptx_set_mnemonic(struct ptx_module *module, struct ptx_statement *instruction,
                      const char *mnemonic)
{
    if (!setjmp(module->store->escape))
        instruction->form = form_of(module->store, (struct name){mnemonic, strlen(mnemonic)});
}

void ptx_remove(struct ptx_statement *statement)
{
    struct ptx_list *body = &statement->scope->function->body;
    *(statement->previous ? &statement->previous->next : &body->first) = statement->next;
    *(statement->next ? &statement->next->previous : &body->last) = statement->previous;
}

static const char *keep(struct ptx_store *store, const char *text)
{
    if (setjmp(store->escape))
        return "";
    return store_text(store, (struct name){text, strlen(text)});
}

const char *ptx_text(struct ptx_module *module, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_for(module->store, format, arguments);
    va_end(arguments);
    const char *kept = text ? keep(module->store, text) : "";
    free(text);
    return kept;
}

void ptx_renumber(struct ptx_function *function)
{
    function->statement_count = 0;
    for (struct ptx_statement *statement = function->body.first; statement;
         statement = statement->next)
        statement->index = function->statement_count++;
}
