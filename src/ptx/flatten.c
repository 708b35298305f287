/* Prints each function under new names where it is called, and parses the whole again. */
#include "ptx/flatten.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ptx/copy.h"
#include "ptx/effects.h"
#include "ptx/printer.h"
#include "ptx/store.h"

enum {
    DEEPEST_CALL = 32,
    MOST_STATEMENTS = 200000,
};

struct flattening {
    struct ptx_module *module;
    struct printout declarations, code;
    struct printout lines; /* of each instruction in `code`, as unsigned */
    unsigned name_count, statement_count;
    const struct ptx_function *callers[DEEPEST_CALL];
    unsigned depth;
    const struct ptx_statement **obstacle;
    struct error *error;
};

static bool is_call(const struct ptx_statement *statement)
{
    return statement->kind == PTX_INSTRUCTION && statement->form->opcode == PTX_OP_CALL;
}

static struct ptx_function *target_of(const struct ptx_statement *call)
{
    const struct ptx_operand *target = ptx_call_parts(call).target;
    if (target->kind != PTX_OPERAND_FUNCTION)
        return NULL;
    return target->function->alias_of ? target->function->alias_of : target->function;
}

static bool lists(const struct ptx_operand *list, const struct ptx_variable *variable)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->elements[i].kind == PTX_OPERAND_VARIABLE &&
            list->elements[i].variable == variable)
            return true;
    return false;
}

/* Parameters become local memory, but for the kernel's own and those of calls that remain. */
static bool becomes_local(const struct ptx_variable *variable)
{
    if (variable->space != PTX_SPACE_PARAM || !variable->owner)
        return variable->space == PTX_SPACE_LOCAL && variable->owner;
    if (variable->text)
        return !variable->owner->is_kernel;
    for (const struct ptx_statement *at = variable->owner->body.first; at; at = at->next)
        if (is_call(at) && (lists(ptx_call_parts(at).arguments, variable) ||
                            lists(ptx_call_parts(at).results, variable)))
            return target_of(at) && target_of(at)->is_defined;
    return true;
}

static void set_name(struct flattening *flat, const char **name, bool is_new)
{
    const char *mark = strrchr(*name, '$');
    *name = is_new ? ptx_text(flat->module, "%s$%u", *name, flat->name_count++)
                   : ptx_text(flat->module, "%.*s", mark ? (int)(mark - *name) : 0, *name);
}

/* Gives the function's names their new endings and declares them, or takes the endings off again.
 */
static void set_names(struct flattening *flat, struct ptx_function *function, bool is_new)
{
    FILE *out = flat->declarations.stream;
    for (unsigned i = 0; i < function->register_count; i++) {
        struct ptx_register *reg = function->registers[i];
        if (strchr(reg->name, '.'))
            continue;
        set_name(flat, &reg->name, is_new);
        if (is_new)
            fprintf(out, ".reg .%s %s;\n", ptx_types[reg->type].name, reg->name);
    }
    for (struct ptx_variable *each = function->variables; each; each = each->next) {
        if (each->space != PTX_SPACE_LOCAL && each->space != PTX_SPACE_PARAM)
            continue;
        set_name(flat, &each->name, is_new);
        if (is_new && becomes_local(each))
            fprintf(out, ".local .align %" PRIu64 " .b8 %s[%" PRIu64 "];\n",
                    each->alignment < 4 ? 4 : each->alignment, each->name,
                    (each->size + 3) / 4 * 4);
        else if (is_new)
            fprintf(out, ".param .%s %s;\n", ptx_types[each->type].name, each->name);
    }
    for (struct ptx_statement *at = function->body.first; at; at = at->next)
        if (at->kind == PTX_LABEL || at->kind == PTX_TARGETS)
            set_name(flat, &at->text, is_new);
}

static bool refuse(struct flattening *flat, const struct ptx_statement *at, const char *reason)
{
    *flat->obstacle = at;
    return error_set(flat->error, "%s", reason);
}

static void note_line(struct flattening *flat, const struct ptx_statement *instruction)
{
    fwrite(&instruction->line, sizeof instruction->line, 1, flat->lines.stream);
}

static void print_jump(struct flattening *flat, const struct ptx_statement *model, bool inverted,
                       const char *label)
{
    if (model->guard)
        fprintf(flat->code.stream, "@%s%s ", model->guard_negated != inverted ? "!" : "",
                model->guard->name);
    fprintf(flat->code.stream, "bra %s;\n", label);
    note_line(flat, model);
}

/* Trades names between the formal parameters and `names`. */
static void swap_names(struct ptx_variable *formal, const char **names)
{
    for (; formal; formal = formal->next, names++) {
        const char *own = formal->name;
        formal->name = *names;
        *names = own;
    }
}

static bool name_actuals(const struct ptx_operand *actuals, const struct ptx_variable *formal,
                         const char **names)
{
    unsigned i = 0;
    for (; formal && i < actuals->count; formal = formal->next, i++) {
        if (formal->reg || actuals->elements[i].kind != PTX_OPERAND_VARIABLE)
            return false;
        names[i] = actuals->elements[i].variable->name;
    }
    return !formal;
}

static bool print_function(struct flattening *flat, struct ptx_function *function, const char *end);

static bool print_call(struct flattening *flat, const struct ptx_statement *call)
{
    struct ptx_function *callee = target_of(call);
    for (unsigned i = 0; i < flat->depth; i++)
        if (flat->callers[i] == callee || flat->depth == DEEPEST_CALL)
            return refuse(flat, call, "it makes a recursive call");
    const char *arguments[callee->parameter_count + 1];
    const char *results[callee->result_count + 1];
    memset((void *)arguments, 0, sizeof arguments);
    memset((void *)results, 0, sizeof results);
    if (!name_actuals(ptx_call_parts(call).arguments, callee->parameters, arguments) ||
        !name_actuals(ptx_call_parts(call).results, callee->results, results))
        return refuse(flat, call, "it passes arguments in registers");

    const char *end = ptx_text(flat->module, "$flat_return%u", flat->name_count++);
    if (call->guard)
        print_jump(flat, call, true, end);
    swap_names(callee->parameters, arguments);
    swap_names(callee->results, results);
    const bool printed = print_function(flat, callee, end);
    swap_names(callee->parameters, arguments);
    swap_names(callee->results, results);
    return printed;
}

static void note_vector(void *found, struct ptx_register *reg, unsigned use)
{
    (void)use;
    *(bool *)found |= strchr(reg->name, '.') != NULL;
}

static bool print_instruction(struct flattening *flat, const struct ptx_statement *at,
                              const char *end)
{
    const enum ptx_opcode opcode = at->form->opcode;
    bool has_vector = false;
    ptx_visit_registers(at, note_vector, &has_vector);
    if (has_vector)
        return refuse(flat, at, "it declares a vector register");
    if (opcode == PTX_OP_CALL && !target_of(at))
        return refuse(flat, at, "it calls through a pointer");
    if (opcode == PTX_OP_CALL && target_of(at)->is_defined)
        return print_call(flat, at);
    if (opcode == PTX_OP_RET || opcode == PTX_OP_EXIT) {
        print_jump(flat, at, false, opcode == PTX_OP_RET ? end : PTX_FLAT_EXIT);
        return true;
    }
    struct ptx_statement copy = *at;
    const struct ptx_operand *address = ptx_address(at, 0);
    if (at->form->space == PTX_SPACE_PARAM && address &&
        address->elements->kind == PTX_OPERAND_VARIABLE &&
        becomes_local(address->elements->variable)) {
        const char *text = at->form->text;
        const char *space = strstr(text, ".param");
        ptx_set_mnemonic(flat->module, &copy,
                         ptx_text(flat->module, "%.*s.local%s", (int)(space - text), text,
                                  strchrnul(space + 1, '.')));
    }
    print_statement(flat->code.stream, &copy);
    note_line(flat, at);
    return true;
}

static bool print_function(struct flattening *flat, struct ptx_function *function, const char *end)
{
    ptx_hoist_variables(flat->module, function, true);
    flat->callers[flat->depth++] = function;
    set_names(flat, function, true);
    bool printed = true;
    for (const struct ptx_statement *at = function->body.first; at && printed; at = at->next) {
        if (++flat->statement_count > MOST_STATEMENTS)
            printed = refuse(flat, at, "it is too long, with the functions that it calls");
        else if (at->kind == PTX_INSTRUCTION)
            printed = print_instruction(flat, at, end);
        else if (at->kind == PTX_LABEL || at->kind == PTX_TARGETS || at->kind == PTX_DIRECTIVE)
            print_statement(flat->code.stream, at);
    }
    fprintf(flat->code.stream, "%s:\n", end);
    set_names(flat, function, false);
    flat->depth--;
    return printed;
}

static const struct ptx_variable *local_in(const struct ptx_operand *operand)
{
    return ptx_variable_in(operand, PTX_SPACE_LOCAL);
}

static bool moves_whole(const struct ptx_statement *at, const struct ptx_operand *address)
{
    const bool loads = at->form->opcode == PTX_OP_LD;
    if ((!loads && at->form->opcode != PTX_OP_ST) || address->kind != PTX_OPERAND_ADDRESS)
        return false;
    const struct ptx_operand *value = &at->operands[!loads];
    const unsigned bits = ptx_types[at->form->types[0]].bits;
    return address->value == 0 && at->form->vector == 1 && bits == 8 * local_in(address)->size &&
           bits <= 64 &&
           (value->kind != PTX_OPERAND_REGISTER || ptx_types[value->reg->type].bits == bits);
}

/* Scalar arguments go back into registers, where analyses can follow them. */
static void promote_locals(struct ptx_module *module, struct ptx_function *kernel)
{
    enum {
        UNSEEN,
        IN_MEMORY,
        DECLARED
    } *states = calloc(module->variable_count + 1, sizeof *states);
    for (const struct ptx_statement *at = kernel->body.first; at && states; at = at->next)
        for (unsigned i = 0; at->kind == PTX_INSTRUCTION && i < at->operand_count; i++)
            if (local_in(&at->operands[i]) && !moves_whole(at, &at->operands[i]))
                states[local_in(&at->operands[i])->index] = IN_MEMORY;
    for (struct ptx_statement *at = kernel->body.first; at && states; at = at->next) {
        const struct ptx_operand *address = at->kind == PTX_INSTRUCTION ? ptx_address(at, 0) : NULL;
        const struct ptx_variable *local = address ? local_in(address) : NULL;
        if (!local || states[local->index] == IN_MEMORY)
            continue;
        const char *name = ptx_text(module, "%%flat_local%u", local->index);
        struct ptx_cursor top = ptx_after(module, kernel->body.first);
        if (states[local->index] == UNSEEN)
            ptx_emit(&top, ".reg .b%" PRIu64 " %s;", 8 * local->size, name);
        states[local->index] = DECLARED;
        const bool loads = at->form->opcode == PTX_OP_LD;
        const char *value = ptx_operand_text(module, &at->operands[!loads]);
        struct ptx_cursor here = ptx_before(module, at);
        struct ptx_statement *move =
            ptx_emit(&here, "mov.%s %s, %s;", ptx_types[at->form->types[0]].name,
                     loads ? value : name, loads ? name : value);
        if (move) {
            move->guard = at->guard;
            move->guard_negated = at->guard_negated;
        }
        ptx_remove(at);
    }
    free(states);
}

static void replace_body(struct ptx_module *module, struct ptx_function *kernel,
                         const char *declarations, const char *code, const struct printout *lines)
{
    kernel->body = (struct ptx_list){0};
    struct ptx_cursor cursor = ptx_at_end(module, kernel);
    if (!ptx_emit(&cursor, "{\n%s%sret;\n}", declarations, code))
        return;
    size_t used = 0;
    for (struct ptx_statement *at = kernel->body.first; at && used < lines->size; at = at->next) {
        memcpy(&at->line, lines->text + used, sizeof at->line);
        used += at->kind == PTX_INSTRUCTION ? sizeof at->line : 0;
    }
    promote_locals(module, kernel);
    ptx_renumber(kernel);
}

bool ptx_flatten(struct ptx_module *module, struct ptx_function *kernel,
                 const struct ptx_statement **obstacle, struct error *error)
{
    struct flattening flat = {.module = module, .obstacle = obstacle, .error = error};
    *obstacle = NULL;
    const bool printed =
        printout_open(&flat.declarations) && printout_open(&flat.code) && printout_open(&flat.lines)
            ? print_function(&flat, kernel, PTX_FLAT_EXIT)
            : error_set(error, "out of memory for the PTX");
    const char *declarations = printout_keep(&flat.declarations, module);
    const char *code = printout_keep(&flat.code, module);
    if (printed && fflush(flat.lines.stream) == 0)
        replace_body(module, kernel, declarations, code, &flat.lines);
    printout_keep(&flat.lines, module);
    return printed && ptx_edits_succeeded(module, error);
}

struct ptx_cursor ptx_flat_start(struct ptx_module *module, const struct ptx_function *kernel)
{
    struct ptx_statement *last = kernel->body.first;
    while (last->next->kind == PTX_DECLARATION)
        last = last->next;
    return ptx_after(module, last);
}
