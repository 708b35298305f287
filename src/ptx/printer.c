/* Prints a module. Instructions and headers come from the IR; the rest is as it was written. */
#include "ptx/printer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ptx/edit.h"
#include "ptx/store.h"

static void put(FILE *out, const char *text)
{
    fputs_unlocked(text, out);
}

/* Not fprintf, which would take most of the printer's time. */
static void put_integer(FILE *out, int64_t value)
{
    char text[sizeof "-9223372036854775808"] = {0};
    char *start = &text[sizeof text - 1];
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--start = '-';
    put(out, start);
}

static void put_operand(FILE *out, const struct ptx_operand *operand);

static void put_operands(FILE *out, const struct ptx_operand *operands, unsigned count,
                         const char *separator)
{
    for (unsigned i = 0; i < count; i++) {
        if (i > 0)
            put(out, separator);
        put_operand(out, &operands[i]);
    }
}

static void put_group(FILE *out, const struct ptx_operand *group, const char brackets[2])
{
    putc_unlocked(brackets[0], out);
    put_operands(out, group->elements, group->count, ", ");
    putc_unlocked(brackets[1], out);
}

static void put_address(FILE *out, const struct ptx_operand *address)
{
    struct ptx_operand base = address->elements[0];
    base.value = address->value;
    putc_unlocked('[', out);
    put_operand(out, &base);
    if (address->count > 1)
        put(out, ", ");
    put_operands(out, address->elements + 1, address->count - 1, ", ");
    putc_unlocked(']', out);
    if (address->text)
        put(out, address->text);
}

static void put_reference(FILE *out, const struct ptx_operand *operand, const char *name)
{
    const bool is_register = operand->kind == PTX_OPERAND_REGISTER;
    if (operand->negated)
        putc_unlocked(is_register && operand->reg->type != PTX_PRED ? '-' : '!', out);
    put(out, name);
    if (is_register && operand->text)
        put(out, operand->text);
    if (operand->value || operand->has_offset) {
        putc_unlocked('+', out);
        put_integer(out, operand->value);
    }
}

static void put_operand(FILE *out, const struct ptx_operand *operand)
{
    switch (operand->kind) {
    case PTX_OPERAND_NONE:
    case PTX_OPERAND_SINK:
        putc_unlocked('_', out);
        break;
    case PTX_OPERAND_REGISTER:
        put_reference(out, operand, operand->reg->name);
        break;
    case PTX_OPERAND_SPECIAL:
        put_reference(out, operand, operand->text);
        break;
    case PTX_OPERAND_VARIABLE:
        put_reference(out, operand, operand->variable->name);
        break;
    case PTX_OPERAND_FUNCTION:
        put_reference(out, operand, operand->function->name);
        break;
    case PTX_OPERAND_LABEL:
        put_reference(out, operand, operand->label->text);
        break;
    case PTX_OPERAND_INTEGER:
        put_integer(out, operand->value);
        break;
    case PTX_OPERAND_F32:
        fprintf(out, "0f%08" PRIX32, (uint32_t)operand->value);
        break;
    case PTX_OPERAND_F64:
        fprintf(out, "0d%016" PRIX64, (uint64_t)operand->value);
        break;
    case PTX_OPERAND_VECTOR:
        if (operand->text)
            put(out, operand->text);
        else
            put_group(out, operand, "{}");
        break;
    case PTX_OPERAND_PAIR:
        put_operands(out, operand->elements, operand->count, "|");
        break;
    case PTX_OPERAND_LIST:
        put_group(out, operand, "()");
        break;
    case PTX_OPERAND_ADDRESS:
        put_address(out, operand);
        break;
    }
}

static void put_operation(FILE *out, const char *name, const struct ptx_statement *statement)
{
    put(out, name);
    if (statement->operand_count)
        putc_unlocked(' ', out);
    put_operands(out, statement->operands, statement->operand_count, ", ");
    putc_unlocked(';', out);
}

static void put_instruction(FILE *out, const struct ptx_statement *instruction)
{
    putc_unlocked('\t', out);
    if (instruction->guard) {
        put(out, instruction->guard_negated ? "@!" : "@");
        put(out, instruction->guard->name);
        putc_unlocked(' ', out);
    }
    put_operation(out, instruction->form->text, instruction);
}

static void put_parameters(FILE *out, const struct ptx_variable *first, const char *extra)
{
    putc_unlocked('(', out);
    for (const struct ptx_variable *parameter = first; parameter; parameter = parameter->next) {
        put(out, parameter->text);
        if (parameter->next || extra[0])
            put(out, ", ");
    }
    put(out, extra);
    putc_unlocked(')', out);
}

void print_signature(FILE *out, const struct ptx_function *function, const char *name,
                     const char *extra)
{
    if (function->results) {
        put_parameters(out, function->results, "");
        putc_unlocked(' ', out);
    }
    put(out, name);
    put_parameters(out, function->parameters, extra);
}

static void put_statements(FILE *out, const struct ptx_list *list, bool marks_lines);

static void put_definition(FILE *out, const struct ptx_function *function, bool marks_lines)
{
    fprintf(out, "\n%s ", function->prefix);
    print_signature(out, function, function->name, "");
    fprintf(out, "%s%s\n{\n", function->directives[0] ? "\n" : "", function->directives);
    put_statements(out, &function->body, marks_lines);
    putc_unlocked('}', out);
}

void print_statement(FILE *out, const struct ptx_statement *statement)
{
    switch (statement->kind) {
    case PTX_INSTRUCTION:
        put_instruction(out, statement);
        break;
    case PTX_LABEL:
        put(out, statement->text);
        putc_unlocked(':', out);
        break;
    case PTX_TARGETS:
        fprintf(out, "%s: ", statement->text);
        put_operation(out, statement->signature, statement);
        break;
    case PTX_PROTOTYPE:
        fprintf(out, "%s: %s", statement->text, statement->signature);
        break;
    case PTX_DECLARATION:
    case PTX_DIRECTIVE:
    case PTX_FUNCTION:
        if (statement->scope->function)
            putc_unlocked('\t', out);
        put(out, statement->text);
        break;
    case PTX_OPEN:
        put(out, "\t{");
        break;
    case PTX_CLOSE:
        put(out, "\t}");
        break;
    case PTX_DEFINITION:
        put_definition(out, statement->function, false);
        break;
    }
    putc_unlocked('\n', out);
}

/* The marks are comments that the lexer reads, so that an error in a rewritten kernel names a line
 * of the PTX that the user has. */
static void put_statements(FILE *out, const struct ptx_list *list, bool marks_lines)
{
    unsigned line = 0;
    for (const struct ptx_statement *at = list->first; at; at = at->next) {
        if (marks_lines && at->kind == PTX_INSTRUCTION && at->line != line) {
            put(out, "/*@");
            put_integer(out, line = at->line);
            put(out, "*/");
        }
        if (at->kind == PTX_DEFINITION) {
            put_definition(out, at->function, marks_lines);
            putc_unlocked('\n', out);
        } else {
            print_statement(out, at);
        }
    }
}

bool printout_open(struct printout *printout)
{
    *printout = (struct printout){0};
    printout->stream = open_memstream(&printout->text, &printout->size);
    return printout->stream;
}

/* Returns the malloc'ed text, or NULL. */
static char *printout_close(struct printout *printout, struct error *error)
{
    const bool complete = printout->stream && !ferror(printout->stream);
    if (printout->stream && fclose(printout->stream) == 0 && complete)
        return printout->text;
    free(printout->text);
    error_set(error, "out of memory for the PTX");
    return NULL;
}

const char *printout_keep(struct printout *printout, struct ptx_module *module)
{
    char *text = printout_close(printout, &module->store->error);
    module->store->failed |= !text;
    const char *kept = text ? ptx_text(module, "%s", text) : "";
    free(text);
    return kept;
}

char *ptx_print(const struct ptx_module *module, size_t *size, struct error *error)
{
    if (!ptx_edits_succeeded(module, error))
        return NULL;
    struct printout printout;
    if (printout_open(&printout))
        put_statements(printout.stream, &module->statements, module->store->edited);
    char *text = printout_close(&printout, error);
    if (size)
        *size = printout.size;
    return text;
}

const char *ptx_operand_text(struct ptx_module *module, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_REGISTER && !operand->negated && !operand->text &&
        !operand->value)
        return operand->reg->name;
    struct printout printout;
    if (printout_open(&printout))
        put_operand(printout.stream, operand);
    return printout_keep(&printout, module);
}

const char *ptx_instruction_text(struct ptx_module *module, const struct ptx_statement *instruction)
{
    struct printout printout;
    if (printout_open(&printout))
        put_instruction(printout.stream, instruction);
    return printout_keep(&printout, module);
}
