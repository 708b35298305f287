/* Finds the variable or kernel argument that each register's value is an offset from. */
#include <stdlib.h>

#include "ptx/effects.h"

static const struct ptx_origin plain = {PTX_ORIGIN_PLAIN, NULL};
static const struct ptx_origin mixed = {PTX_ORIGIN_MIXED, NULL};

struct reader {
    const struct ptx_statement *instruction;
    struct reader *next;
};

/* An origin changes at most twice, and only then are its readers looked at again. */
struct search {
    const struct ptx_function *function;
    struct ptx_origin *origins;
    struct reader **readers; /* by register */
    struct reader *spare;
    unsigned *changed;
    size_t changed_count;
    struct ptx_origin result; /* of the instruction being visited */
};

struct ptx_origin ptx_origin_of(const struct ptx_origin *origins, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_ADDRESS)
        operand = &operand->elements[0];
    if (operand->kind == PTX_OPERAND_VARIABLE)
        return (struct ptx_origin){PTX_ORIGIN_VARIABLE, operand->variable};
    return operand->kind == PTX_OPERAND_REGISTER ? origins[operand->reg->index] : plain;
}

static struct ptx_origin either(struct ptx_origin a, struct ptx_origin b)
{
    if (a.kind == PTX_ORIGIN_UNSET || b.kind == PTX_ORIGIN_UNSET)
        return a.kind == PTX_ORIGIN_UNSET ? b : a;
    return a.kind == b.kind && a.variable == b.variable ? a : mixed;
}

static struct ptx_origin sum(struct ptx_origin a, struct ptx_origin b)
{
    if (a.kind == PTX_ORIGIN_UNSET || b.kind == PTX_ORIGIN_PLAIN)
        return a;
    return b.kind == PTX_ORIGIN_UNSET || a.kind == PTX_ORIGIN_PLAIN ? b : mixed;
}

static struct ptx_origin origin_of_load(const struct search *search,
                                        const struct ptx_statement *load)
{
    const struct ptx_operand *address = ptx_address(load, 0);
    const struct ptx_variable *source = address && address->elements[0].kind == PTX_OPERAND_VARIABLE
                                            ? address->elements[0].variable
                                            : NULL;
    const struct ptx_type_info *type = &ptx_types[load->form->types[0]];
    const bool is_parameter = source && source->text;
    if (search->function->is_kernel && is_parameter && type->bits == 64 &&
        type->kind != PTX_KIND_FLOAT)
        return (struct ptx_origin){PTX_ORIGIN_ARGUMENT, source};
    return plain;
}

enum {
    MAX_TRACED_OPERANDS = 4
};

static struct ptx_origin evaluate(const struct search *search,
                                  const struct ptx_statement *instruction)
{
    const struct ptx_form *form = instruction->form;
    if (form->opcode == PTX_OP_LD)
        return origin_of_load(search, instruction);
    if (instruction->operand_count > MAX_TRACED_OPERANDS ||
        ptx_types[form->types[0]].kind == PTX_KIND_FLOAT)
        return plain;
    struct ptx_origin in[MAX_TRACED_OPERANDS] = {plain, plain, plain, plain};
    for (unsigned i = 1; i < instruction->operand_count; i++)
        in[i] = ptx_origin_of(search->origins, &instruction->operands[i]);
    switch (form->opcode) {
    case PTX_OP_MOV:
    case PTX_OP_CVT:
    case PTX_OP_CVTA:
    case PTX_OP_MAPA:
        return in[1];
    case PTX_OP_ADD:
    case PTX_OP_AND:
    case PTX_OP_OR:
        return sum(in[1], in[2]);
    case PTX_OP_SUB:
        return sum(in[1], in[2].variable ? mixed : in[2]);
    case PTX_OP_MAD:
        return in[3];
    case PTX_OP_SELP:
        return either(in[1], in[2]);
    default:
        return plain;
    }
}

static void update(void *context, struct ptx_register *reg, unsigned use)
{
    struct search *search = context;
    struct ptx_origin *origin = &search->origins[reg->index];
    const struct ptx_origin joined = either(*origin, search->result);
    if ((use & PTX_USE_WRITE) && joined.kind != origin->kind) {
        *origin = joined;
        search->changed[search->changed_count++] = reg->index;
    }
}

static void execute(struct search *search, const struct ptx_statement *instruction)
{
    search->result = evaluate(search, instruction);
    ptx_visit_registers(instruction, update, search);
}

/* Notes the instruction under each register that evaluate may read. */
static void note_reads(struct search *search, const struct ptx_statement *instruction)
{
    if (instruction->operand_count > MAX_TRACED_OPERANDS)
        return;
    for (unsigned i = 1; i < instruction->operand_count; i++) {
        if (instruction->operands[i].kind != PTX_OPERAND_REGISTER)
            continue;
        struct reader **readers = &search->readers[instruction->operands[i].reg->index];
        *search->spare = (struct reader){instruction, *readers};
        *readers = search->spare++;
    }
}

static void run(struct search *search)
{
    const struct ptx_function *function = search->function;
    for (const struct ptx_variable *parameter = function->parameters; parameter;
         parameter = parameter->next)
        if (parameter->reg)
            search->origins[parameter->reg->index] = plain;
    for (const struct ptx_statement *statement = function->body.first; statement;
         statement = statement->next) {
        if (statement->kind == PTX_INSTRUCTION) {
            note_reads(search, statement);
            execute(search, statement);
        }
    }
    while (search->changed_count > 0) {
        const unsigned index = search->changed[--search->changed_count];
        for (const struct reader *reader = search->readers[index]; reader; reader = reader->next)
            execute(search, reader->instruction);
    }
}

struct ptx_origin *ptx_find_origins(const struct ptx_function *function)
{
    const size_t registers = function->register_count + 1;
    struct reader *readers =
        calloc((size_t)function->statement_count * (MAX_TRACED_OPERANDS - 1) + 1, sizeof *readers);
    struct search search = {.function = function,
                            .origins = calloc(registers, sizeof *search.origins),
                            .readers = (struct reader **)calloc(registers, sizeof(struct reader *)),
                            .spare = readers,
                            .changed = calloc(2 * registers, sizeof *search.changed)};
    const bool has_memory = readers && search.origins && search.readers && search.changed;
    if (has_memory)
        run(&search);
    else
        free(search.origins);
    free(readers);
    free((void *)search.readers);
    free(search.changed);
    return has_memory ? search.origins : NULL;
}
