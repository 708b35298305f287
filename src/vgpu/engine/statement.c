/* Translates one PTX statement: binds its operands and fills in its op. */
#include <string.h>
#include <xmmintrin.h>

#include "vgpu/engine/match.h"
#include "vgpu/engine/ops/ops.h"
#include "vgpu/engine/translator.h"

/* Values start with two for each of the function's registers; only one of 128 bits uses both. */
static unsigned value_of(const struct ptx_register *reg, unsigned half)
{
    return 2 * reg->index + half;
}

/* A source that is no register: a number, plus a special register unless that is PTX_SR_OTHER. */
struct quantity {
    int special;
    uint64_t number;
    bool unknown;
};

static bool is_kernel_parameter(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_PARAM && variable->owner && variable->owner->is_kernel &&
           variable->text;
}

/* The parameters of calls are kept in local memory. */
static enum ptx_space space_of(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_PARAM && !is_kernel_parameter(variable) ? PTX_SPACE_LOCAL
                                                                                : variable->space;
}

static struct quantity address_of(const struct function *function,
                                  const struct ptx_operand *operand)
{
    const struct ptx_variable *variable = operand->variable;
    uint64_t address = function->module->addresses[variable->index];
    struct quantity quantity = {.number = address + (uint64_t)operand->value};
    enum ptx_space space = space_of(variable);
    if (space == PTX_SPACE_SHARED && !variable->size)
        quantity.special = SPECIAL_DYNAMIC_SHARED;
    else if (space == PTX_SPACE_LOCAL && !function->source->is_kernel)
        quantity.special = SPECIAL_LOCAL_FRAME;
    else if (!window_of(space))
        quantity.unknown = !address;
    return quantity;
}

static struct quantity special_named(const struct ptx_operand *operand)
{
    if (operand->special == PTX_SR_CURRENT_GRAPH_EXEC)
        return (struct quantity){.unknown = true};
    if (operand->special != PTX_SR_OTHER)
        return (struct quantity){.special = (int)operand->special};
    if (!strcmp(operand->text, "%envreg1"))
        return (struct quantity){.special = SPECIAL_COOPERATIVE_HIGH};
    if (!strcmp(operand->text, "%envreg2"))
        return (struct quantity){.special = SPECIAL_COOPERATIVE_LOW};
    /* The reserved shared memory starts at address 0. */
    return (struct quantity){.unknown = strcmp(operand->text, "%reserved_smem_offset_1") != 0};
}

static struct quantity quantity_of(const struct function *function,
                                   const struct ptx_operand *operand, enum ptx_type type)
{
    switch (operand->kind) {
    case PTX_OPERAND_SPECIAL:
        return special_named(operand);
    case PTX_OPERAND_VARIABLE:
        return address_of(function, operand);
    case PTX_OPERAND_FUNCTION:
        return (struct quantity){.number = function_address(operand->function)};
    case PTX_OPERAND_INTEGER:
    case PTX_OPERAND_F32:
    case PTX_OPERAND_F64:
        return (struct quantity){.number = ptx_immediate(operand, type)};
    default:
        return (struct quantity){.unknown = operand->kind != PTX_OPERAND_REGISTER};
    }
}

static void emit_special(struct translator *translator, struct quantity quantity, unsigned value,
                         unsigned line)
{
    struct operand *out = keep(translator, sizeof *out);
    bind_value(translator, out, value, true);
    struct op *op = emit(translator, run_special, FLOW_STRAIGHT, line);
    op->out = out;
    op->out_count = 1;
    op->variant = quantity.special;
    op->displacement[0] = (int64_t)quantity.number;
}

static struct op *emit_guarded(struct translator *translator, const struct ptx_statement *statement,
                               warp_function *run, enum flow flow)
{
    if (statement->guard)
        touch_value(translator, value_of(statement->guard, 0), false);
    struct op *op = emit(translator, run, flow, statement->line);
    op->form = statement->form;
    if (statement->guard) {
        op->guard = value_of(statement->guard, 0);
        op->guard_keep = ALL_LANES;
        op->guard_flip = statement->guard_negated ? ALL_LANES : 0;
    }
    return op;
}

/* `name` is the operand at fault, if it is not the instruction. */
static void emit_unsupported(struct translator *translator, const struct ptx_statement *statement,
                             const char *name)
{
    emit_guarded(translator, statement, run_unsupported, FLOW_STRAIGHT)->unsupported = name;
}

static uint8_t relation_of(enum ptx_comparison comparison)
{
    enum {
        L = RELATION_LESS,
        E = RELATION_EQUAL,
        G = RELATION_GREATER,
        U = RELATION_UNORDERED
    };
    static const uint8_t relations[] = {
        [PTX_CMP_EQ] = E,          [PTX_CMP_NE] = L | G,      [PTX_CMP_LT] = L,
        [PTX_CMP_LE] = L | E,      [PTX_CMP_GT] = G,          [PTX_CMP_GE] = G | E,
        [PTX_CMP_LO] = L,          [PTX_CMP_LS] = L | E,      [PTX_CMP_HI] = G,
        [PTX_CMP_HS] = G | E,      [PTX_CMP_EQU] = E | U,     [PTX_CMP_NEU] = L | G | U,
        [PTX_CMP_LTU] = L | U,     [PTX_CMP_LEU] = L | E | U, [PTX_CMP_GTU] = G | U,
        [PTX_CMP_GEU] = G | E | U, [PTX_CMP_NUM] = L | E | G, [PTX_CMP_NAN] = U,
    };
    return relations[comparison];
}

static uint16_t host_rounding(enum ptx_rounding rounding)
{
    if (rounding == PTX_ROUND_RZ || rounding == PTX_ROUND_RZI)
        return _MM_ROUND_TOWARD_ZERO;
    if (rounding == PTX_ROUND_RM || rounding == PTX_ROUND_RMI)
        return _MM_ROUND_DOWN;
    return rounding == PTX_ROUND_RP || rounding == PTX_ROUND_RPI ? _MM_ROUND_UP : _MM_ROUND_NEAREST;
}

static enum ptx_space space_accessed(const struct function *function, const struct ptx_form *form,
                                     const struct pieces *pieces)
{
    const struct piece *first = &pieces->at[pieces->out_count];
    if (pieces->count > pieces->out_count && first->address &&
        first->operand->kind == PTX_OPERAND_VARIABLE)
        return space_of(first->operand->variable);
    bool own_parameter = form->space == PTX_SPACE_PARAM && !function->source->is_kernel &&
                         !strstr(form->text, "::entry");
    return own_parameter ? PTX_SPACE_LOCAL : form->space;
}

static void decode_form(struct op *op, const struct ptx_form *form)
{
    op->bits = (uint8_t)ptx_types[form->types[0]].bits;
    op->is_signed = ptx_types[form->types[0]].kind == PTX_KIND_SIGNED;
    op->ftz = ptx_has(form, PTX_MOD_FTZ);
    op->saturate = ptx_has(form, PTX_MOD_SAT);
    op->polls = ptx_has(form, PTX_MOD_VOLATILE) || ptx_has(form, PTX_MOD_RELAXED) ||
                ptx_has(form, PTX_MOD_ACQUIRE) || ptx_has(form, PTX_MOD_CV);
    op->relation = relation_of(form->comparison);
    op->rounding = host_rounding(form->rounding);
}

/* The type that a number in that place is read as. */
static enum ptx_type source_type(const struct ptx_form *form, unsigned source)
{
    bool selected = form->opcode == PTX_OP_SLCT && source < 2;
    return form->types[selected || !form->type_count ? 0 : form->type_count - 1];
}

static void bind_pieces(struct translator *translator, const struct ptx_statement *statement,
                        const struct pieces *pieces, const struct quantity *quantities,
                        struct operand *operands)
{
    unsigned values[MAX_PIECES];
    for (unsigned i = 0; i < pieces->count; i++) {
        const struct piece *piece = &pieces->at[i];
        if (piece->operand->kind == PTX_OPERAND_REGISTER)
            values[i] = value_of(piece->operand->reg, piece->half);
        else if (i < pieces->out_count || quantities[i].special)
            values[i] = new_value(translator, piece->width);
        else
            values[i] = UINT32_MAX;
        if (quantities[i].special)
            emit_special(translator, quantities[i], values[i], statement->line);
    }
    /* Sources first: a register that is read before it is written comes from elsewhere. */
    if (statement->guard)
        touch_value(translator, value_of(statement->guard, 0), false);
    for (unsigned i = pieces->count; i-- > 0;) {
        operands[i].negated = pieces->at[i].operand->negated;
        if (values[i] == UINT32_MAX)
            bind_constant(translator, &operands[i], pieces->at[i].width, quantities[i].number);
        else
            bind_value(translator, &operands[i], values[i],
                       i < pieces->out_count && !statement->guard);
    }
}

static void emit_row(struct translator *translator, const struct ptx_statement *statement,
                     const struct instruction *row, const struct pieces *pieces,
                     struct operand *operands)
{
    struct op *op =
        emit_guarded(translator, statement, row->lane ? run_lanes : row->run, row->flow);
    op->out = operands;
    op->in = operands + pieces->out_count;
    op->out_count = (uint8_t)pieces->out_count;
    op->in_count = (uint8_t)(pieces->count - pieces->out_count);
    op->lane = row->lane;
    op->variant = row->variant;
    op->space = space_accessed(translator->function, statement->form, pieces);
    decode_form(op, statement->form);
    for (unsigned i = 0; i < op->in_count && i < ADDRESS_SOURCES; i++) {
        const struct ptx_operand *address = pieces->at[op->out_count + i].address;
        if (address)
            op->displacement[i] = address->value;
    }
    if (row->flow == FLOW_BRANCH)
        op->variant = (int)translator->blocks[translator->current_block].successors[0];
    else if (row->run == run_indexed_branch)
        op->variant = (int)translator->current_block;
}

static void translate_instruction(struct translator *translator,
                                  const struct ptx_statement *statement)
{
    struct pieces pieces;
    const struct ptx_form *form = statement->form;
    const struct instruction *row =
        match_statement(statement, translator->function->module->vectors, &pieces);
    if (!row) {
        emit_unsupported(translator, statement, NULL);
        return;
    }
    struct quantity quantities[MAX_PIECES] = {0};
    for (unsigned i = pieces.out_count; i < pieces.count; i++) {
        const struct ptx_operand *operand = pieces.at[i].operand;
        quantities[i] =
            quantity_of(translator->function, operand, source_type(form, i - pieces.out_count));
        if (quantities[i].unknown) {
            bool is_variable = operand->kind == PTX_OPERAND_VARIABLE;
            emit_unsupported(translator, statement,
                             is_variable ? operand->variable->name : operand->text);
            return;
        }
    }
    if (form->opcode == PTX_OP_MOV && pieces.count == 2 && quantities[1].special &&
        !statement->guard && pieces.at[0].operand->kind == PTX_OPERAND_REGISTER) {
        emit_special(translator, quantities[1], value_of(pieces.at[0].operand->reg, 0),
                     statement->line);
        return;
    }
    struct operand *operands = keep(translator, pieces.count * sizeof *operands);
    bind_pieces(translator, statement, &pieces, quantities, operands);
    emit_row(translator, statement, row, &pieces, operands);
}

static void register_slot(struct translator *translator, struct slot *slot,
                          const struct ptx_register *reg)
{
    slot->operand = keep(translator, sizeof *slot->operand);
    bind_value(translator, slot->operand, value_of(reg, 0), false);
}

static void memory_slot(struct translator *translator, struct slot *slot,
                        const struct ptx_variable *variable)
{
    slot->offset = (uint32_t)translator->function->module->addresses[variable->index];
    slot->size = (uint32_t)variable->size;
}

static bool can_pass(const struct ptx_register *reg)
{
    return reg->type != PTX_PRED && reg->type != PTX_B128;
}

static bool bind_slot(struct translator *translator, struct slot *slot,
                      const struct ptx_operand *operand, bool is_result)
{
    if (operand->kind == PTX_OPERAND_REGISTER && can_pass(operand->reg)) {
        register_slot(translator, slot, operand->reg);
    } else if (operand->kind == PTX_OPERAND_VARIABLE &&
               space_of(operand->variable) == PTX_SPACE_LOCAL && operand->variable->owner) {
        memory_slot(translator, slot, operand->variable);
    } else if (!is_result && operand->kind >= PTX_OPERAND_INTEGER &&
               operand->kind <= PTX_OPERAND_F64) {
        slot->operand = keep(translator, sizeof *slot->operand);
        bind_constant(translator, slot->operand, WIDTH_64, (uint64_t)operand->value);
    } else {
        return false;
    }
    return true;
}

static void translate_call(struct translator *translator, const struct ptx_statement *statement)
{
    struct ptx_call parts = ptx_call_parts(statement);
    struct call *call = keep(translator, sizeof *call);
    struct operand *target = keep(translator, sizeof *target);
    call->caller = translator->function;
    call->result_count = parts.results->count;
    call->slot_count = call->result_count + parts.arguments->count;
    call->slots = keep(translator, call->slot_count * sizeof *call->slots);

    bool bound = true;
    if (parts.target->kind == PTX_OPERAND_FUNCTION)
        bind_constant(translator, target, WIDTH_64, function_address(parts.target->function));
    else if (parts.target->kind == PTX_OPERAND_REGISTER)
        bind_value(translator, target, value_of(parts.target->reg, 0), false);
    else
        bound = false;
    for (unsigned i = 0; bound && i < call->slot_count; i++) {
        bool is_result = i < call->result_count;
        bound = bind_slot(translator, &call->slots[i],
                          is_result ? &parts.results->elements[i]
                                    : &parts.arguments->elements[i - call->result_count],
                          is_result);
    }
    if (!bound) {
        emit_unsupported(translator, statement, NULL);
        return;
    }
    struct op *op = emit_guarded(translator, statement, run_call, FLOW_CONTROL);
    op->in = target;
    op->in_count = 1;
    op->call = call;
}

void translate_statement(struct translator *translator, const struct ptx_statement *statement)
{
    translator->weight++;
    if (statement->guard && statement->guard->type != PTX_PRED) {
        struct ptx_statement unguarded = *statement;
        unguarded.guard = NULL;
        emit_unsupported(translator, &unguarded, statement->guard->name);
    } else if (statement->form->opcode == PTX_OP_CALL) {
        translate_call(translator, statement);
    } else {
        translate_instruction(translator, statement);
    }
}

static struct slot *declare_slots(struct translator *translator, struct slot *slot,
                                  const struct ptx_variable *list)
{
    for (const struct ptx_variable *variable = list; variable; variable = variable->next, slot++) {
        if (variable->space != PTX_SPACE_REG) {
            memory_slot(translator, slot, variable);
        } else if (variable->reg && can_pass(variable->reg)) {
            register_slot(translator, slot, variable->reg);
            translator->values[value_of(variable->reg, 0)].last = UINT32_MAX;
        }
    }
    return slot;
}

void translate_interface(struct translator *translator)
{
    struct function *function = translator->function;
    const struct ptx_function *source = function->source;
    for (unsigned i = 0; i < 2 * source->register_count; i++)
        new_value(translator, width_of(source->registers[i / 2]->type));
    if (source->is_kernel)
        return;
    function->slots =
        keep(translator, (source->result_count + source->parameter_count) * sizeof(struct slot));
    declare_slots(translator, declare_slots(translator, function->slots, source->results),
                  source->parameters);
    unsigned return_to = new_value(translator, WIDTH_64);
    function->return_to = keep(translator, sizeof *function->return_to);
    bind_value(translator, function->return_to, return_to, false);
    translator->values[return_to].last = UINT32_MAX;
}
