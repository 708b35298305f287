/* Decides which values of an instruction belong to a unit. */
#include "passes/sites.h"

#include <stdlib.h>

#include "ptx/effects.h"

enum {
    MAX_STORED_VALUES = 8,
    REGISTERS_PER_BAD_ONE = 8,
};

struct search {
    struct site_list *list;
    const struct ptx_function *function;
    const struct critical *critical;
    const struct fault *fault;
    struct site site; /* what the sites of this instruction and fault have in common */
    bool *may_fuse;   /* by register */
    const struct ptx_statement *unfinished_product; /* the last wgmma before here */
    bool out_of_memory;
};

static bool is_open_to_fusion(const struct ptx_form *form)
{
    return !form->rounding && ptx_types[form->types[0]].kind == PTX_KIND_FLOAT;
}

/* ptxas fuses mul and add when they name no rounding. Code between the two would prevent that, and
 * so change results where no fault fires. Such a product counts as a part of its sum. */
static void find_fusable(struct search *search)
{
    for (const struct ptx_statement *at = search->function->body.last; at; at = at->previous) {
        const struct ptx_operand *result = at->kind == PTX_INSTRUCTION ? ptx_destination(at) : NULL;
        if (!result || result->kind != PTX_OPERAND_REGISTER)
            continue;
        const enum ptx_opcode opcode = at->form->opcode;
        const bool adds =
            (opcode == PTX_OP_ADD || opcode == PTX_OP_SUB) && is_open_to_fusion(at->form);
        const bool forwards =
            (opcode == PTX_OP_MOV || opcode == PTX_OP_NEG) && search->may_fuse[result->reg->index];
        for (unsigned i = 1; (adds || forwards) && i < at->operand_count; i++)
            if (at->operands[i].kind == PTX_OPERAND_REGISTER)
                search->may_fuse[at->operands[i].reg->index] = true;
    }
}

static bool vanishes_in_fusion(const struct search *search, const struct ptx_register *reg)
{
    const struct ptx_form *form = search->site.instruction->form;
    return search->may_fuse[reg->index] &&
           (form->opcode == PTX_OP_MOV || form->opcode == PTX_OP_NEG ||
            (form->opcode == PTX_OP_MUL && is_open_to_fusion(form)));
}

static void add_site(struct search *search, const struct ptx_operand *value, unsigned bits,
                     uint64_t mask)
{
    struct site_list *list = search->list;
    if (list->count == list->capacity) {
        struct site *sites = realloc(list->sites, (2 * list->capacity + 16) * sizeof *sites);
        search->out_of_memory |= !sites;
        if (!sites)
            return;
        list->sites = sites;
        list->capacity = 2 * list->capacity + 16;
    }
    struct site *site = &list->sites[list->count++];
    *site = search->site;
    site->value = value;
    site->bits = bits;
    site->mask = mask;
}

static uint64_t mask_for(const struct search *search, unsigned bits)
{
    const struct ptx_form *form = search->site.instruction->form;
    const unsigned type_bits = ptx_types[form->types[0]].bits;
    if (search->fault->unit == UNIT_FP16)
        return fault_mask(search->fault, 16) * (bits == 32 ? 0x10001 : 1);
    if (search->fault->unit == UNIT_FP32)
        return fault_mask(search->fault, 32) * (bits == 64 ? 0x100000001 : 1);
    /* ld.u8 and st.u8 move a byte, whatever the size of the register. */
    const bool is_narrower = (form->opcode == PTX_OP_LD || form->opcode == PTX_OP_ST) &&
                             search->site.kind != SITE_ADDRESS && type_bits && type_bits < bits;
    return fault_mask(search->fault, is_narrower ? type_bits : bits);
}

/* 0 for what cannot be damaged, such as predicates and sinks. */
static unsigned bits_of(const struct search *search, const struct ptx_operand *value)
{
    unsigned bits = 0;
    if (value->kind == PTX_OPERAND_REGISTER && !value->text && !value->negated && !value->value) {
        bits = ptx_types[value->reg->type].bits;
    } else if (value->kind >= PTX_OPERAND_INTEGER && value->kind <= PTX_OPERAND_F64 &&
               search->site.kind == SITE_STORED) {
        bits = ptx_types[search->site.instruction->form->types[0]].bits;
        bits = bits == 8 ? 16 : bits;
    }
    return bits == 16 || bits == 32 || bits == 64 ? bits : 0;
}

static void consider(struct search *search, const struct ptx_operand *value)
{
    if (value->kind == PTX_OPERAND_VECTOR || value->kind == PTX_OPERAND_PAIR) {
        for (unsigned i = 0; i < value->count; i++)
            consider(search, &value->elements[i]);
        return;
    }
    const unsigned bits = bits_of(search, value);
    const uint64_t mask = bits ? mask_for(search, bits) : 0;
    const bool is_result = search->site.kind == SITE_RESULT;
    if (!mask || (is_result && vanishes_in_fusion(search, value->reg)))
        return;
    const struct ptx_statement *writer = search->site.instruction;
    if (writer->form->opcode == PTX_OP_WGMMA_WAIT && search->unfinished_product)
        writer = search->unfinished_product;
    if (search->critical && critical_values(search->critical, search->function, writer))
        search->list->spared++;
    else
        add_site(search, value, bits, mask);
}

static enum fault_unit unit_of_arithmetic(const struct ptx_form *form)
{
    const enum ptx_type type = form->types[0];
    if (ptx_types[type].kind != PTX_KIND_FLOAT)
        return UNIT_INT;
    if (form->opcode == PTX_OP_NEG || form->opcode == PTX_OP_ABS || form->opcode == PTX_OP_COPYSIGN)
        return UNIT_COUNT; /* the hardware does these for free, on the way into a unit */
    return type == PTX_F64                        ? UNIT_FP64
           : type == PTX_F32 || type == PTX_F32X2 ? UNIT_FP32
                                                  : UNIT_FP16;
}

/* The unit whose result the instruction gives; UNIT_COUNT for none. */
static enum fault_unit unit_of(const struct ptx_form *form)
{
    switch (ptx_opcodes[form->opcode].class) {
    case PTX_CLASS_ARITHMETIC:
    case PTX_CLASS_LOGIC:
        return unit_of_arithmetic(form);
    case PTX_CLASS_SPECIAL_FUNCTION:
        return UNIT_SFU;
    case PTX_CLASS_TENSOR:
        return UNIT_TENSOR;
    default:
        return UNIT_COUNT;
    }
}

static bool has_register_base(const struct ptx_access *access)
{
    return access->address && access->address->elements[0].kind == PTX_OPERAND_REGISTER;
}

/* Whether the access is the unit's, or may be; in that case the site gets a test. */
static bool belongs_to_unit(struct search *search, const struct ptx_access *access)
{
    const enum fault_unit unit = search->fault->unit;
    enum ptx_space space = access->space;
    if (space == PTX_SPACE_GENERIC && has_register_base(access)) {
        search->site.space = unit == UNIT_SHARED ? IF_SHARED
                             : unit == UNIT_LOAD ? UNLESS_SHARED
                                                 : IF_GLOBAL;
        return true;
    }
    if (space == PTX_SPACE_GENERIC && access->address &&
        access->address->elements[0].kind == PTX_OPERAND_VARIABLE)
        space = access->address->elements[0].variable->space;
    if (unit == UNIT_LOAD)
        return space != PTX_SPACE_SHARED;
    return space == (unit == UNIT_SHARED ? PTX_SPACE_SHARED : PTX_SPACE_GLOBAL);
}

static void consider_access(struct search *search, const struct ptx_access *access)
{
    const struct ptx_statement *instruction = search->site.instruction;
    const struct ptx_operand *result = ptx_destination(instruction);
    if (search->fault->unit == UNIT_ADDRESS) {
        search->site.kind = SITE_ADDRESS;
        if (has_register_base(access))
            consider(search, &access->address->elements[0]);
    } else if (search->fault->unit == UNIT_GLOBAL) {
        search->site.kind = SITE_STORED;
        const struct ptx_operand *value = access->address ? access->address + 1 : NULL;
        if (access->writes && !ptx_has(instruction->form, PTX_MOD_CAS) && value &&
            value < instruction->operands + instruction->operand_count && !value->text &&
            value->count <= MAX_STORED_VALUES && belongs_to_unit(search, access))
            consider(search, value);
    } else if (result && !access->writes && belongs_to_unit(search, access)) {
        consider(search, result);
    }
}

/* A wgmma's accumulators may not be touched until all such products have been waited for. */
static void consider_finished_product(struct search *search)
{
    const struct ptx_statement *wait = search->site.instruction;
    const struct ptx_statement *product = search->unfinished_product;
    if (!product || wait->operand_count != 1 || wait->operands[0].value != 0)
        return;
    const struct ptx_operand *result = ptx_destination(product);
    if (result && result->kind == PTX_OPERAND_VECTOR)
        consider(search, result);
}

static void consider_instruction(struct search *search)
{
    const struct ptx_statement *instruction = search->site.instruction;
    const struct ptx_form *form = instruction->form;
    const struct ptx_operand *result = ptx_destination(instruction);
    const enum fault_unit unit = search->fault->unit;
    const enum ptx_class class = ptx_opcodes[form->opcode].class;
    struct ptx_access accesses[PTX_MAX_ACCESSES];
    if (form->space == PTX_SPACE_PARAM || form->opcode == PTX_OP_CALL || ptx_is(form, PTX_ASYNC))
        return;
    if (unit == UNIT_BRANCH) {
        search->site.kind = SITE_BRANCH;
        if (form->opcode == PTX_OP_BRA && instruction->guard)
            add_site(search, NULL, 1, 1);
    } else if (unit == UNIT_TENSOR && form->opcode == PTX_OP_WGMMA_WAIT) {
        consider_finished_product(search);
    } else if (unit == UNIT_REGISTER || unit == unit_of(form)) {
        if (result)
            consider(search, result);
    } else if (unit >= UNIT_LOAD && unit <= UNIT_ADDRESS &&
               (class == PTX_CLASS_MEMORY || class == PTX_CLASS_TEXTURE) &&
               ptx_accesses(instruction, accesses) == 1) {
        consider_access(search, &accesses[0]);
    }
}

/* A permanent fault sits in some cells of the register file, not in all. The register with the
 * least draw is always among them. */
static void keep_bad_registers(struct site_list *list, const struct fault *fault, unsigned number)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < list->count; i++) {
        const struct site *site = &list->sites[i];
        if (site->fault == number && fault_random(fault, site->value->reg->index) < least)
            least = fault_random(fault, site->value->reg->index);
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct site *site = &list->sites[i];
        const uint64_t draw =
            site->fault == number ? fault_random(fault, site->value->reg->index) : 0;
        if (draw == least || draw < UINT64_MAX / REGISTERS_PER_BAD_ONE)
            list->sites[kept++] = *site;
    }
    list->count = kept;
}

bool sites_find(struct site_list *list, const struct ptx_function *function,
                const struct fault_list *faults, uint32_t wanted, const struct critical *critical,
                struct error *error)
{
    struct search search = {.list = list,
                            .function = function,
                            .critical = critical,
                            .may_fuse = calloc(function->register_count + 1, sizeof(bool))};
    if (!search.may_fuse)
        return error_set(error, "out of memory for the PTX");
    find_fusable(&search);
    for (const struct ptx_statement *at = function->body.first; at; at = at->next) {
        if (at->kind != PTX_INSTRUCTION || at->is_scaffolding)
            continue;
        for (unsigned i = 0; i < faults->count; i++) {
            search.fault = &faults->faults[i];
            search.site = (struct site){.instruction = at, .fault = i};
            if (wanted >> i & 1)
                consider_instruction(&search);
        }
        if (at->form->opcode == PTX_OP_WGMMA_MMA)
            search.unfinished_product = at;
        if (at->form->opcode == PTX_OP_WGMMA_WAIT && at->operand_count && !at->operands[0].value)
            search.unfinished_product = NULL;
    }
    free(search.may_fuse);
    for (unsigned i = 0; i < faults->count; i++)
        if (faults->faults[i].unit == UNIT_REGISTER && !fault_is_transient(&faults->faults[i]))
            keep_bad_registers(list, &faults->faults[i], i);
    return !search.out_of_memory || error_set(error, "out of memory for the PTX");
}
