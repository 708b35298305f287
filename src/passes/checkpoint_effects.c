/* Decides, for each write to global memory, how a region that made it can run again: as it is,
 * after undoing it, or by holding it back until the commit. A kernel with any other effect is
 * refused. */
#include "passes/checkpoint_effects.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "passes/plan.h"

static bool refuse(struct search *search, const struct ptx_statement *at, const char *reason)
{
    search->plan->obstacle = at;
    return error_set(search->error, "%s", reason);
}

static bool is_for_other_blocks(const struct ptx_form *form)
{
    return !ptx_has(form, PTX_MOD_CTA) &&
           (ptx_has(form, PTX_MOD_VOLATILE) || ptx_has(form, PTX_MOD_RELAXED) ||
            ptx_has(form, PTX_MOD_ACQUIRE) || ptx_has(form, PTX_MOD_RELEASE));
}

static bool uses_result(const struct search *search, const struct ptx_statement *instruction)
{
    const struct ptx_operand *result = ptx_destination(instruction);
    return result && result->kind != PTX_OPERAND_SINK &&
           (result->kind != PTX_OPERAND_REGISTER || search->is_read[result->reg->index]);
}

const char *deferred_form(struct ptx_module *module, const struct ptx_statement *instruction)
{
    static const struct {
        enum ptx_modifier modifier;
        const char *name;
    } operations[] = {{PTX_MOD_ADD, "add"}, {PTX_MOD_MIN, "min"}, {PTX_MOD_MAX, "max"},
                      {PTX_MOD_AND, "and"}, {PTX_MOD_OR, "or"},   {PTX_MOD_XOR, "xor"},
                      {PTX_MOD_INC, "inc"}, {PTX_MOD_DEC, "dec"}};
    const struct ptx_form *form = instruction->form;
    const struct ptx_type_info *type = &ptx_types[form->types[0]];
    if (form->vector != 1 || type->bits > 64 || ptx_has(form, PTX_MOD_CAS))
        return NULL;
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (ptx_has(form, operations[i].modifier))
            return ptx_text(module, "red%s.global.%s%s.%s",
                            ptx_has(form, PTX_MOD_SYS) ? ".sys" : "", operations[i].name,
                            ptx_has(form, PTX_MOD_NOFTZ) ? ".noftz" : "", type->name);
    return ptx_text(module, "st.volatile.global.b%u", type->bits);
}

/* Integer additions commute, and so do the uses of any one other reduction but these. */
static enum order order_for(const struct checkpoint_plan *plan, const struct ptx_statement *at,
                            const char *form)
{
    const char *first = plan->deferred_forms[0];
    if (form[0] == 's' || ptx_has(at->form, PTX_MOD_RELEASE) || ptx_has(at->form, PTX_MOD_ACQ_REL))
        return ORDER_WITH_FENCES;
    const bool commutes =
        ptx_types[at->form->types[0]].kind != PTX_KIND_FLOAT && !ptx_has(at->form, PTX_MOD_INC) &&
        !ptx_has(at->form, PTX_MOD_DEC) &&
        (!strcmp(form, first) || (strstr(form, ".add.") && strstr(first, ".add.")));
    return commutes ? ORDER_ANY : ORDER_AT_EACH_ADDRESS;
}

static bool defer(struct search *search, const struct ptx_statement *at)
{
    struct checkpoint_plan *plan = search->plan;
    const char *form = deferred_form(plan->module, at);
    if (uses_result(search, at))
        return refuse(search, at,
                      "it uses the result of an atomic on global memory, which can "
                      "neither be undone nor wait for the commit");
    unsigned kind = 0;
    while (form && kind < plan->deferred_form_count &&
           strcmp(plan->deferred_forms[kind], form) != 0)
        kind++;
    if (!form || kind == IDLE_KIND - FIRST_DEFERRED_KIND)
        return refuse(search, at, "other blocks can see this write, and it cannot be deferred");
    plan->deferred_forms[kind] = form;
    plan->deferred_form_count += kind == plan->deferred_form_count;
    plan->order = MAX(plan->order, order_for(plan, at, form));
    plan->effects[at->index] = EFFECT_DEFERRED;
    return true;
}

/* The parser leaves this to ptxas. */
static bool has_address_and_value(const struct ptx_statement *write)
{
    const struct ptx_operand *address = ptx_address(write, 0);
    return address && address->count == 1 && address + 1 < write->operands + write->operand_count &&
           MAX(address[1].count, 1) == write->form->vector &&
           ptx_types[write->form->types[0]].bits >= 8;
}

static bool examine_access(struct search *search, const struct ptx_statement *at,
                           const struct ptx_access *access)
{
    const struct ptx_form *form = at->form;
    const bool is_atomic = form->opcode == PTX_OP_ATOM || form->opcode == PTX_OP_RED;
    const bool is_global = may_be_global(search, access);
    if (is_atomic && !is_global && search->plan->detector == DETECT_DUPLICATE &&
        (uses_result(search, at) || ptx_has(form, PTX_MOD_EXCH) ||
         ptx_types[form->types[0]].kind == PTX_KIND_FLOAT))
        return refuse(search, at,
                      "the outcome of this atomic depends on the order of threads, so "
                      "two runs cannot be compared; use another --detect");
    if (!is_global)
        return true;
    if (!access->writes)
        return !is_for_other_blocks(form) ||
               refuse(search, at, "it reads what other blocks or the host write while it runs");
    if ((!is_atomic && form->opcode != PTX_OP_ST) || !has_address_and_value(at))
        return refuse(search, at, "this kind of write to global memory cannot be undone");
    if (is_atomic || is_for_other_blocks(form))
        return defer(search, at);
    const unsigned bits = ptx_types[form->types[0]].bits;
    if (bits > 64 || form->vector * bits > 8 * WIDEST_STORE)
        return refuse(search, at, "this store is too wide to be undone");
    search->plan->effects[at->index] = EFFECT_REPEATABLE;
    return true;
}

static bool reads_clock(const struct ptx_statement *instruction)
{
    const struct ptx_operand *source =
        instruction->operand_count > 1 ? &instruction->operands[1] : NULL;
    return source && source->kind == PTX_OPERAND_SPECIAL && source->special >= PTX_SR_CLOCK &&
           source->special <= PTX_SR_GLOBALTIMER_HI;
}

/* Such instructions keep state outside the registers and memory, or reach into other blocks. */
static bool is_beyond_reach(const struct ptx_form *form)
{
    const enum ptx_opcode opcode = form->opcode;
    return ptx_is(form, PTX_OPAQUE) || opcode == PTX_OP_UNKNOWN || opcode == PTX_OP_MBARRIER ||
           opcode == PTX_OP_ALLOCA || opcode == PTX_OP_SETMAXNREG || opcode == PTX_OP_MAPA ||
           opcode == PTX_OP_GRIDDEPCONTROL || opcode == PTX_OP_WGMMA_MMA ||
           opcode == PTX_OP_MULTIMEM || form->space == PTX_SPACE_SHARED_CLUSTER ||
           ptx_has(form, PTX_MOD_CLUSTER) || ptx_has(form, PTX_MOD_BULK) ||
           (opcode != PTX_OP_CP && ptx_has(form, PTX_MOD_ASYNC));
}

static bool is_plain_barrier(const struct ptx_statement *barrier)
{
    const bool reduces = ptx_has(barrier->form, PTX_MOD_RED);
    return barrier->operand_count == (reduces ? 3 : 1) &&
           barrier->operands[reduces].kind == PTX_OPERAND_INTEGER &&
           barrier->operands[reduces].value == 0;
}

static bool examine(struct search *search, const struct ptx_statement *at)
{
    const struct ptx_form *form = at->form;
    struct ptx_module *module = search->plan->module;
    if (is_beyond_reach(form))
        return refuse(search, at, ptx_text(module, "%.60s cannot be rolled back", form->text));
    if (is_block_barrier(at) && !is_plain_barrier(at))
        return refuse(search, at, "only part of the block meets at this barrier");
    if (form->opcode == PTX_OP_CALL && strcmp(callee_of(at)->name, "__assertfail") != 0)
        return refuse(
            search, at,
            ptx_text(module, "a call of %.100s cannot be undone",
                     strcmp(callee_of(at)->name, "vprintf") ? callee_of(at)->name : "printf"));
    if (search->plan->detector == DETECT_DUPLICATE && reads_clock(at))
        return refuse(search, at,
                      "it reads a clock, so two runs cannot be compared; use another "
                      "--detect");
    if ((form->opcode == PTX_OP_MEMBAR || form->opcode == PTX_OP_FENCE) &&
        !ptx_has(form, PTX_MOD_CTA))
        search->plan->order = ORDER_WITH_FENCES;
    struct ptx_access accesses[PTX_MAX_ACCESSES];
    for (unsigned i = ptx_accesses(at, accesses); i-- > 0;)
        if (!examine_access(search, at, &accesses[i]))
            return false;
    return true;
}

static void find_region(struct search *search, unsigned start)
{
    const struct checkpoint_plan *plan = search->plan;
    memset(search->reached, 0, plan->flow.block_count);
    search->region[0] = start;
    search->region_size = 1;
    for (unsigned done = 0; done < search->region_size; done++) {
        const struct ptx_block *block = &plan->flow.blocks[search->region[done]];
        for (const struct ptx_edge *edge = block->out; edge; edge = edge->next_out) {
            const unsigned to = edge->to->index;
            if (!search->reached[to] && to != start && !plan->blocks[to].is_checkpoint)
                search->region[search->region_size++] = to;
            search->reached[to] = true;
        }
    }
}

static bool classify(struct search *search, const struct ptx_statement *at, struct roots region)
{
    struct checkpoint_plan *plan = search->plan;
    enum effect *effect = &plan->effects[at->index];
    struct ptx_access accesses[PTX_MAX_ACCESSES];
    ptx_accesses(at, accesses);
    const uint64_t root = root_of(search, accesses);
    if (*effect == EFFECT_DEFERRED) {
        plan->deferred |= root & parameter_roots;
        plan->read |= region.read & parameter_roots;
        plan->written |= region.written & parameter_roots;
        return !(root & (region.read | region.written)) ||
               refuse(search, at,
                      "other blocks can see this write, and it cannot wait for the "
                      "commit, because the same region may read or write that memory");
    }
    if ((root & region.read) || may_mix(root, region.read) || plan->watches_damage) {
        *effect = EFFECT_UNDONE;
    } else if (region.read & parameter_roots) {
        *effect = *effect == EFFECT_UNDONE ? EFFECT_UNDONE : EFFECT_UNDONE_IF_ALIASED;
        plan->written |= root;
        plan->read |= region.read;
    }
    return true;
}

static bool examine_region(struct search *search, unsigned start)
{
    const struct checkpoint_plan *plan = search->plan;
    struct roots roots = {0};
    find_region(search, start);
    for (int sweep = 0; sweep < 2; sweep++) {
        for (unsigned i = 0; i < search->region_size; i++) {
            const struct ptx_block *block = &plan->flow.blocks[search->region[i]];
            for (const struct ptx_statement *at = block->first; at != block->last->next;
                 at = at->next) {
                if (sweep == 0 && at->kind == PTX_INSTRUCTION)
                    note_roots(search, at, &roots);
                if (sweep == 1 && plan->effects[at->index] && !classify(search, at, roots))
                    return false;
            }
        }
    }
    return true;
}

static void note_read(void *is_read, struct ptx_register *reg, unsigned use)
{
    ((bool *)is_read)[reg->index] |= use != PTX_USE_WRITE;
}

static bool examine_kernel(struct search *search)
{
    struct checkpoint_plan *plan = search->plan;
    for (const struct ptx_statement *at = plan->kernel->body.first; at; at = at->next)
        ptx_visit_registers(at, note_read, search->is_read);
    for (const struct ptx_statement *at = plan->kernel->body.first; at; at = at->next)
        if (at->kind == PTX_INSTRUCTION && !examine(search, at))
            return false;
    for (unsigned i = 0; i < plan->flow.block_count; i++)
        if ((i == 0 || plan->blocks[i].is_checkpoint) && !examine_region(search, i))
            return false;
    for (unsigned i = 0; i < plan->kernel->statement_count; i++)
        plan->has_effect[plan->effects[i]] = true;
    find_sources(search);
    return true;
}

bool find_effects(struct checkpoint_plan *plan, struct error *error)
{
    struct search search = {.plan = plan,
                            .origins = ptx_find_origins(plan->kernel),
                            .is_read = calloc(plan->kernel->register_count + 1, sizeof(bool)),
                            .reached = calloc(plan->flow.block_count, sizeof(bool)),
                            .region = calloc(plan->flow.block_count, sizeof(unsigned)),
                            .error = error};
    plan->effects = calloc(plan->kernel->statement_count, sizeof *plan->effects);
    plan->sources = calloc(plan->kernel->statement_count, sizeof *plan->sources);
    const bool found = search.origins && search.is_read && search.reached && search.region &&
                               plan->effects && plan->sources
                           ? examine_kernel(&search)
                           : error_set(error, "out of memory for the PTX");
    free(search.origins);
    free(search.is_read);
    free(search.reached);
    free(search.region);
    return found;
}
