/* The registers that can be made again from the launch, the thread's place and read-only memory. */
#include <string.h>

#include "passes/checkpoint_thread.h"
#include "ptx/effects.h"

struct search {
    struct thread_state *state;
    const unsigned *writes; /* by register */
    struct recipe recipe;   /* of the instruction in hand */
    bool is_repeatable;
};

static void count_write(void *writes, struct ptx_register *reg, unsigned use)
{
    ((unsigned *)writes)[reg->index] += (use & PTX_USE_WRITE) != 0;
}

static bool loads_parameter(const struct ptx_statement *at)
{
    const struct ptx_variable *source =
        at->form->opcode == PTX_OP_LD ? ptx_variable_in(&at->operands[1], PTX_SPACE_PARAM) : NULL;
    return source && source->text;
}

/* Floating-point arithmetic is left out: ptxas might fuse a second copy differently. */
static bool computes_alike(const struct ptx_statement *at)
{
    const struct ptx_form *form = at->form;
    const enum ptx_class class = ptx_opcodes[form->opcode].class;
    const bool is_integer = ptx_types[form->types[0]].kind != PTX_KIND_FLOAT;
    for (unsigned i = 1; i < at->operand_count; i++) {
        const struct ptx_operand *operand = &at->operands[i];
        if (operand->count > 0 ||
            (operand->kind == PTX_OPERAND_SPECIAL &&
             (operand->special < PTX_SR_TID_X || operand->special > PTX_SR_NCTAID_Z)))
            return false;
    }
    return !ptx_is(form, PTX_CARRY) && !ptx_has(form, PTX_MOD_CC) &&
           (class == PTX_CLASS_MOVE || (class < PTX_CLASS_MOVE && is_integer));
}

/* A register that is live at the entry is unset on some path, where a load from it could fault. */
static void examine_register(void *context, struct ptx_register *reg, unsigned use)
{
    struct search *search = context;
    const struct recipe *source = &search->state->recipes[reg->index];
    search->is_repeatable &=
        !search->state->sites[SITE_ENTRY].live[reg->index] &&
        (use & PTX_USE_READ ? source->instruction != NULL : search->writes[reg->index] == 1);
    search->recipe.loads |= source->loads;
}

static void give_recipe(void *context, struct ptx_register *reg, unsigned use)
{
    const struct search *search = context;
    if (use & PTX_USE_WRITE)
        search->state->recipes[reg->index] = search->recipe;
}

void find_recipes(struct thread_state *state, unsigned *writes)
{
    const struct checkpoint_plan *plan = state->plan;
    for (const struct ptx_statement *at = plan->kernel->body.first; at; at = at->next)
        ptx_visit_registers(at, count_write, writes);
    size_t count = 0;
    for (const struct ptx_statement *at = plan->kernel->body.first; at; at = at->next) {
        if (at->kind != PTX_INSTRUCTION || at->guard || !ptx_destination(at))
            continue;
        const bool loads = can_load_again(plan, at);
        struct search search = {
            state, writes, {at, loads}, loads || loads_parameter(at) || computes_alike(at)};
        ptx_visit_registers(at, examine_register, &search);
        if (!search.is_repeatable || ptx_destination(at)->kind == PTX_OPERAND_SINK)
            continue;
        ptx_visit_registers(at, give_recipe, &search);
        state->in_order[count++] = at;
    }
}

struct needs {
    const struct thread_state *state;
    bool *registers;
    bool is_needed;
};

static void test_result(void *context, struct ptx_register *reg, unsigned use)
{
    struct needs *needs = context;
    needs->is_needed |= (use & PTX_USE_WRITE) && needs->registers[reg->index];
}

static void note_source(void *context, struct ptx_register *reg, unsigned use)
{
    ((struct needs *)context)->registers[reg->index] |= (use & PTX_USE_READ) != 0;
}

static bool is_needed(struct needs *needs, const struct ptx_statement *instruction)
{
    needs->is_needed = false;
    ptx_visit_registers(instruction, test_result, needs);
    return needs->is_needed;
}

void emit_recipes(const struct thread_state *state, struct ptx_cursor *cursor,
                  const struct site *site, bool loads)
{
    struct needs needs = {state, state->scratch, false};
    for (unsigned i = 0; i < state->register_count; i++)
        needs.registers[i] =
            site->live[i] && state->recipes[i].instruction && state->recipes[i].loads == loads;
    size_t count = 0;
    while (state->in_order[count])
        count++;
    for (size_t i = count; i-- > 0;)
        if (is_needed(&needs, state->in_order[i]))
            ptx_visit_registers(state->in_order[i], note_source, &needs);
    for (size_t i = 0; i < count; i++)
        if (is_needed(&needs, state->in_order[i]))
            ptx_emit(cursor, "%s", ptx_instruction_text(cursor->module, state->in_order[i]));
}

/* An operand in the constant bank, or part of an address. */
static bool is_folded(const struct recipe *recipe)
{
    const struct ptx_statement *at = recipe->instruction;
    if (!at || recipe->loads)
        return false;
    const struct ptx_operand *last = &at->operands[at->operand_count - 1];
    switch (at->form->opcode) {
    case PTX_OP_LD:
    case PTX_OP_CVTA:
        return true;
    case PTX_OP_MUL:
        return ptx_has(at->form, PTX_MOD_WIDE) && last->kind == PTX_OPERAND_INTEGER;
    case PTX_OP_CVT:
        return ptx_types[at->form->types[0]].bits == 64;
    default:
        return false;
    }
}

struct repetition {
    const struct thread_state *state;
    struct ptx_cursor cursor;
    unsigned block;
};

/* The scratch says which registers this basic block has made. */
static void repeat_source(void *context, struct ptx_register *reg, unsigned use)
{
    struct repetition *repetition = context;
    const struct thread_state *state = repetition->state;
    const struct recipe *recipe = &state->recipes[reg->index];
    if (!(use & PTX_USE_READ) || !is_folded(recipe) || state->scratch[reg->index] ||
        state->plan->flow.block_of[recipe->instruction->index] == repetition->block)
        return;
    state->scratch[reg->index] = true;
    ptx_visit_registers(recipe->instruction, repeat_source, repetition);
    ptx_emit(&repetition->cursor, "%s",
             ptx_instruction_text(state->plan->module, recipe->instruction));
}

void repeat_folded_recipes(const struct thread_state *state, struct ptx_statement **instructions)
{
    const struct checkpoint_plan *plan = state->plan;
    struct repetition repetition = {.state = state, .block = plan->flow.block_count};
    for (; *instructions && plan->checkpoint_count > 0; instructions++) {
        const unsigned block = plan->flow.block_of[(*instructions)->index];
        if (block != repetition.block)
            memset(state->scratch, 0, state->register_count);
        repetition.block = block;
        repetition.cursor = ptx_before(plan->module, *instructions);
        ptx_visit_registers(*instructions, repeat_source, &repetition);
    }
}
