/* Copies code by printing it and parsing it again. */
#include "ptx/copy.h"

#include <ctype.h>
#include <stdlib.h>

#include "ptx/printer.h"
#include "ptx/store.h"

static bool is_for_one_thread(const struct ptx_variable *variable)
{
    return !variable || variable->space == PTX_SPACE_LOCAL || variable->space == PTX_SPACE_PARAM;
}

static const char *renamed(struct ptx_module *module, const char *declaration,
                           struct ptx_variable *variable)
{
    const char *name = variable->name;
    const char *at = strstr(declaration, name);
    while (at && (at == declaration || !isspace((unsigned char)at[-1])))
        at = strstr(at + 1, name);
    if (!at)
        return declaration;
    variable->name = ptx_text(module, "%s$%u", name, variable->index);
    return ptx_text(module, "%.*s%s%s", (int)(at - declaration), declaration, variable->name,
                    at + strlen(name));
}

void ptx_hoist_variables(struct ptx_module *module, struct ptx_function *function,
                         bool from_outermost_scope)
{
    struct ptx_cursor cursor = ptx_before(module, function->definition);
    for (struct ptx_statement *at = function->body.first; at; at = at->next) {
        if (at->kind != PTX_DECLARATION || is_for_one_thread(at->variable) ||
            (at->scope == function->scope && !from_outermost_scope))
            continue;
        const char *name = at->variable->name;
        const bool is_taken =
            symbol_find(module->store->top.names, (struct name){name, strlen(name)});
        ptx_emit(&cursor, "%s", is_taken ? renamed(module, at->text, at->variable) : at->text);
        ptx_remove(at);
    }
}

/* The module owns the text. */
static const char *body_text(struct ptx_module *module, const struct ptx_function *function,
                             bool with_outermost_declarations)
{
    struct printout printout;
    if (printout_open(&printout))
        for (const struct ptx_statement *at = function->body.first; at; at = at->next)
            if (with_outermost_declarations || at->kind != PTX_DECLARATION ||
                at->scope != function->scope)
                print_statement(printout.stream, at);
    return printout_keep(&printout, module);
}

static void pair_up(const struct ptx_module *module, const struct ptx_statement *original,
                    struct ptx_statement *copy, struct ptx_statement **copies)
{
    for (; copy && !module->store->failed; copy = copy->next) {
        if (copy->kind != PTX_INSTRUCTION)
            continue;
        while (original->kind != PTX_INSTRUCTION)
            original = original->next;
        copy->line = original->line;
        if (copies)
            copies[original->index] = copy;
        original = original->next;
    }
}

struct ptx_statement *ptx_copy_body(struct ptx_module *module, struct ptx_function *function,
                                    const char *label, struct ptx_statement **copies)
{
    ptx_hoist_variables(module, function, false);
    const char *body = body_text(module, function, false);
    struct ptx_cursor end = ptx_at_end(module, function);
    struct ptx_statement *start = ptx_emit(&end, "ret; %s:", label);
    if (!ptx_emit(&end, "{\n%s}", body))
        return NULL;
    pair_up(module, function->body.first, start, copies);
    return start;
}

static const char *header_text(struct ptx_module *module, const struct ptx_function *function,
                               const char *name, const char *extra)
{
    struct printout printout;
    if (printout_open(&printout))
        print_signature(printout.stream, function, name, extra);
    return ptx_text(module, "%s %s %s", function->is_kernel ? ".visible .entry" : ".func",
                    printout_keep(&printout, module), function->directives);
}

struct ptx_function *ptx_declare_twin(struct ptx_module *module, const struct ptx_function *model,
                                      const char *name, const char *extra)
{
    struct ptx_cursor top = ptx_at_top(module);
    const struct ptx_statement *prototype =
        ptx_emit(&top, "%s;", header_text(module, model, name, extra));
    return prototype ? prototype->function : NULL;
}

void ptx_define_twin(struct ptx_module *module, struct ptx_function *twin,
                     struct ptx_function *model, struct ptx_statement **copies)
{
    ptx_hoist_variables(module, model, true);
    struct ptx_cursor cursor = ptx_after(module, model->definition);
    ptx_emit(&cursor, "%s {\n%s}", header_text(module, twin, twin->name, ""),
             body_text(module, model, true));
    pair_up(module, model->body.first, twin->body.first, copies);
}

struct ptx_function *ptx_copy_kernel(struct ptx_module *module, struct ptx_function *model,
                                     const char *name, const char *extra)
{
    ptx_hoist_variables(module, model, true);
    struct ptx_cursor cursor = ptx_after(module, model->definition);
    const struct ptx_statement *definition =
        ptx_emit(&cursor, "%s {\n%s}", header_text(module, model, name, extra),
                 body_text(module, model, true));
    if (!definition)
        return NULL;
    pair_up(module, model->body.first, definition->function->body.first, NULL);
    return definition->function;
}
