/* Finds the arguments and variables that accesses go through, and so what each load may see. */
#include "passes/checkpoint_effects.h"

static enum ptx_space space_of(const struct search *search, const struct ptx_access *access)
{
    if (access->space != PTX_SPACE_GENERIC || !access->address)
        return access->space;
    const struct ptx_origin origin = ptx_origin_of(search->origins, access->address);
    return origin.kind == PTX_ORIGIN_VARIABLE ? origin.variable->space : PTX_SPACE_GENERIC;
}

bool may_be_global(const struct search *search, const struct ptx_access *access)
{
    const enum ptx_space space = space_of(search, access);
    return space == PTX_SPACE_GLOBAL || space == PTX_SPACE_GENERIC;
}

/* The pointer argument or the variable that an access goes through, as a set. */
uint64_t root_of(struct search *search, const struct ptx_access *access)
{
    const struct ptx_origin origin =
        access->address ? ptx_origin_of(search->origins, access->address) : (struct ptx_origin){0};
    unsigned number = 0;
    if (origin.kind == PTX_ORIGIN_ARGUMENT && origin.variable->size == sizeof(uint64_t)) {
        for (const struct ptx_variable *each = search->plan->kernel->parameters;
             each != origin.variable; each = each->next)
            number++;
        return number < PARAMETER_ROOTS ? 1ULL << number : any_root;
    }
    for (; origin.kind == PTX_ORIGIN_VARIABLE && number < ROOT_LIMIT - PARAMETER_ROOTS; number++) {
        if (!search->variables[number])
            search->variables[number] = origin.variable;
        if (search->variables[number] == origin.variable)
            return 1ULL << (PARAMETER_ROOTS + number);
    }
    return any_root;
}

/* A load that is declared read-only is taken at its word, unless the launch can be checked. */
void note_roots(struct search *search, const struct ptx_statement *at, struct roots *roots)
{
    struct ptx_access accesses[PTX_MAX_ACCESSES];
    for (unsigned i = ptx_accesses(at, accesses); i-- > 0;) {
        if (!may_be_global(search, &accesses[i]) ||
            search->plan->effects[at->index] == EFFECT_DEFERRED)
            continue;
        const uint64_t root = root_of(search, &accesses[i]);
        const bool is_read_only = ptx_has(at->form, PTX_MOD_NC) || !accesses[i].address;
        if (accesses[i].writes)
            roots->written |= root;
        else if (!is_read_only || !(root & ~parameter_roots))
            roots->read |= root;
    }
}

/* An argument could point into a variable, which no launch is checked for. */
bool may_mix(uint64_t some, uint64_t others)
{
    return ((some & parameter_roots) && (others & ~parameter_roots)) ||
           ((some & ~parameter_roots) && (others & parameter_roots));
}

const struct ptx_operand *global_source(const struct ptx_statement *instruction)
{
    struct ptx_access accesses[PTX_MAX_ACCESSES];
    for (unsigned i = ptx_accesses(instruction, accesses); i-- > 0;)
        if (!accesses[i].writes &&
            (accesses[i].space == PTX_SPACE_GLOBAL || accesses[i].space == PTX_SPACE_GENERIC))
            return accesses[i].address;
    return NULL;
}

struct watch {
    const struct ptx_register *reg;
    bool is_changed;
};

static void note_change(void *context, struct ptx_register *reg, unsigned use)
{
    struct watch *watch = context;
    watch->is_changed |= reg == watch->reg && (use & PTX_USE_WRITE);
}

/* The thread always stores back to that place. Another block that did so too would lose updates,
 * with checkpoints or without. */
static bool is_own_update(const struct checkpoint_plan *plan, const struct ptx_statement *load,
                          const struct ptx_operand *address)
{
    const struct ptx_block *block = &plan->flow.blocks[plan->flow.block_of[load->index]];
    struct watch base = {address->elements->reg, address->elements->kind != PTX_OPERAND_REGISTER};
    for (const struct ptx_statement *at = load; at != block->last->next && !base.is_changed;
         at = at->next) {
        const struct ptx_operand *target = plan->effects[at->index] ? ptx_address(at, 0) : NULL;
        if (target && !at->guard && target->elements->reg == base.reg &&
            target->value == address->value)
            return true;
        ptx_visit_registers(at, note_change, &base);
    }
    return false;
}

static enum source source_of(struct search *search, const struct ptx_statement *at,
                             uint64_t written)
{
    struct checkpoint_plan *plan = search->plan;
    if (at->form->opcode == PTX_OP_LD && at->form->space == PTX_SPACE_CONST)
        return SOURCE_READ_ONLY;
    const struct ptx_access load = {.space = at->form->opcode == PTX_OP_CP ? PTX_SPACE_GLOBAL
                                                                           : at->form->space,
                                    .address = global_source(at)};
    if (!load.address || !may_be_global(search, &load))
        return SOURCE_OTHER;
    const uint64_t root = root_of(search, &load);
    const bool is_declared = ptx_has(at->form, PTX_MOD_NC);
    if (root & written)
        return is_declared || is_own_update(plan, at, load.address) ? SOURCE_OTHER : SOURCE_WRITTEN;
    if (root == any_root || may_mix(root, written))
        return SOURCE_OTHER;
    if (!(written & parameter_roots))
        return SOURCE_READ_ONLY;
    plan->read |= root;
    plan->written |= written;
    return is_declared ? SOURCE_DECLARED_READ_ONLY : SOURCE_WRITTEN_IF_ALIASED;
}

void find_sources(struct search *search)
{
    struct checkpoint_plan *plan = search->plan;
    struct roots all = {0};
    for (const struct ptx_statement *at = plan->kernel->body.first; at; at = at->next)
        if (at->kind == PTX_INSTRUCTION)
            note_roots(search, at, &all);
    for (const struct ptx_statement *at = plan->kernel->body.first; at; at = at->next) {
        if (at->kind == PTX_INSTRUCTION)
            plan->sources[at->index] = source_of(search, at, all.written);
        plan->has_source[plan->sources[at->index]] = true;
    }
}
