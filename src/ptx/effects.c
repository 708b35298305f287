/* The registers and memory that one instruction touches. */
#include "ptx/effects.h"

const struct ptx_variable *ptx_variable_in(const struct ptx_operand *operand, enum ptx_space space)
{
    operand = operand->kind == PTX_OPERAND_ADDRESS ? operand->elements : operand;
    const bool names_one =
        operand->kind == PTX_OPERAND_VARIABLE && operand->variable->space == space;
    return names_one ? operand->variable : NULL;
}

struct ptx_operand *ptx_destination(const struct ptx_statement *instruction)
{
    const struct ptx_form *form = instruction->form;
    struct ptx_operand *first = instruction->operands;
    if (instruction->operand_count == 0 || first->kind == PTX_OPERAND_ADDRESS)
        return NULL;
    if (form->opcode == PTX_OP_CALL)
        return first->kind == PTX_OPERAND_LIST ? first : NULL;
    const bool is_barrier = form->opcode == PTX_OP_BAR || form->opcode == PTX_OP_BARRIER;
    return ptx_is(form, PTX_DEST) || (is_barrier && ptx_has(form, PTX_MOD_RED)) ? first : NULL;
}

struct ptx_operand *ptx_address(const struct ptx_statement *instruction, unsigned nth)
{
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_OPERAND_ADDRESS && nth-- == 0)
            return &instruction->operands[i];
    return NULL;
}

static void visit_operand(const struct ptx_operand *operand, unsigned use,
                          ptx_register_visitor *visit, void *context)
{
    if (operand->kind == PTX_OPERAND_REGISTER) /* writing r.b0 keeps the other bytes */
        visit(context, operand->reg, operand->text ? use | PTX_USE_READ : use);
    if (operand->kind == PTX_OPERAND_ADDRESS)
        use = PTX_USE_READ | PTX_USE_ADDRESS;
    for (unsigned i = 0; i < operand->count; i++)
        visit_operand(&operand->elements[i], use, visit, context);
}

void ptx_visit_registers(const struct ptx_statement *statement, ptx_register_visitor *visit,
                         void *context)
{
    if (statement->kind != PTX_INSTRUCTION)
        return;
    if (statement->guard)
        visit(context, statement->guard, PTX_USE_READ | PTX_USE_GUARD);
    const unsigned both = PTX_USE_READ | PTX_USE_WRITE;
    const struct ptx_operand *destination = ptx_destination(statement);
    const unsigned use = ptx_is(statement->form, PTX_OPAQUE) ? both : PTX_USE_READ;
    /* Sources come first, as they do in time. */
    for (unsigned i = destination ? 1 : 0; i < statement->operand_count; i++)
        visit_operand(&statement->operands[i], use, visit, context);
    const bool keeps_old = statement->guard || ptx_is(statement->form, PTX_ACCUMULATES);
    if (destination)
        visit_operand(destination, keeps_old ? both : PTX_USE_WRITE, visit, context);
}

static enum ptx_space plain_space(enum ptx_space space)
{
    return space == PTX_SPACE_SHARED_CLUSTER ? PTX_SPACE_SHARED : space;
}

static enum ptx_space space_of(const struct ptx_form *form)
{
    switch (form->opcode) {
    case PTX_OP_LDMATRIX:
    case PTX_OP_STMATRIX:
    case PTX_OP_MBARRIER:
    case PTX_OP_WGMMA_MMA:
        return PTX_SPACE_SHARED;
    default:
        return ptx_opcodes[form->opcode].class == PTX_CLASS_TEXTURE ? PTX_SPACE_GLOBAL
                                                                    : plain_space(form->space);
    }
}

unsigned ptx_accesses(const struct ptx_statement *instruction,
                      struct ptx_access accesses[PTX_MAX_ACCESSES])
{
    const struct ptx_form *form = instruction->form;
    if (ptx_is(form, PTX_OPAQUE)) {
        accesses[0] = (struct ptx_access){true, true, PTX_SPACE_GENERIC, NULL};
        return 1;
    }
    if (!ptx_is(form, PTX_READS | PTX_WRITES))
        return 0;
    /* A texture's or a tensor's brackets hold a handle and coordinates, not where the data is. */
    const struct ptx_operand *addresses[2] = {ptx_address(instruction, 0),
                                              ptx_address(instruction, 1)};
    const bool copies = form->opcode == PTX_OP_CP && addresses[1];
    for (int i = 0; i < 2; i++)
        addresses[i] = addresses[i] && addresses[i]->count == 1 ? addresses[i] : NULL;
    accesses[0] =
        (struct ptx_access){ptx_is(form, PTX_READS) && (!copies || ptx_has(form, PTX_MOD_REDUCE)),
                            ptx_is(form, PTX_WRITES), space_of(form), addresses[0]};
    if (!copies)
        return 1;
    accesses[1] = (struct ptx_access){true, false, plain_space(form->source_space), addresses[1]};
    return 2;
}
