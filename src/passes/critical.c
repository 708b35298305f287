/* Builds a graph in which each value points to those it is made from, marks the uses that steer a
 * thread, and lets the marks spread. The order of instructions matters only between two labels.
 *
 * Any two pointers to global memory may be the same, in this launch or another, so one index that
 * is loaded would protect all that the module stores. The one assumption made against that is C's
 * own: the result of floating-point arithmetic, stored through one pointer, is not loaded through
 * an unrelated one to be used as an integer. */
#include "passes/critical.h"

#include <stdlib.h>

#include "passes/graph.h"
#include "ptx/effects.h"

enum mark {
    AS_FLOAT = 1 << 0,
    AS_INTEGER = 1 << 1,
    AS_ALIASED_INTEGER = 1 << 2, /* only if two unrelated pointers are the same */
};

enum link {
    COPIES,
    COMPUTES_INTEGER,
    COMPUTES_FLOAT,
    CONVERTS_INTEGER,
    CONVERTS_FLOAT,
    MAY_ALIAS
};

enum {
    GLOBAL,
    SHARED,
    PRIVATE,
    MEMORY_KINDS
};

/* Variables follow these, and then each function's statements, carry flag and registers. */
enum {
    UNNAMED_STORES = 0,                         /* by kind of memory */
    ALL_STORES = UNNAMED_STORES + MEMORY_KINDS, /* likewise */
    INDIRECT_ARGUMENTS = ALL_STORES + MEMORY_KINDS,
    INDIRECT_RESULTS,
    DYNAMIC_SHARED, /* all its arrays are one */
    FIRST_VARIABLE,
};

struct critical {
    struct graph graph;
    size_t carry[]; /* each function's node for that flag */
};

/* Compilers reuse a register, for example to start both a sum and a counter at 0. So a read goes
 * straight to the write before it, unless another path could come between. */
struct last_write {
    size_t node;
    unsigned stretch;
};

struct visit {
    struct critical *critical;
    const struct ptx_function *function;
    const struct ptx_origin *origins;
    struct last_write *last_writes; /* by register */
    unsigned stretch;               /* counts the labels and calls passed, from 1 */
    const struct ptx_statement *instruction;
    size_t node; /* the instruction's */
    enum link link;
    bool steers; /* by all its operands */
};

static uint32_t transfer(unsigned link, uint32_t marks)
{
    const bool is_direct = marks & (AS_FLOAT | AS_INTEGER);
    switch (link) {
    case COMPUTES_INTEGER:
        return AS_INTEGER;
    case CONVERTS_FLOAT:
        return AS_FLOAT;
    case COMPUTES_FLOAT:
        return is_direct ? AS_FLOAT : 0;
    case CONVERTS_INTEGER:
        return is_direct ? AS_INTEGER : 0;
    case MAY_ALIAS:
        return (marks & AS_FLOAT) | (marks & ~AS_FLOAT ? AS_ALIASED_INTEGER : 0);
    default:
        return marks;
    }
}

static bool is_float(enum ptx_type type)
{
    return ptx_types[type].kind == PTX_KIND_FLOAT;
}

static enum link link_of(const struct ptx_form *form)
{
    const bool gives_float = is_float(form->types[0]);
    const bool takes_float = is_float(form->types[form->type_count > 1]);
    switch (ptx_opcodes[form->opcode].class) {
    case PTX_CLASS_COMPARE:
        return takes_float ? CONVERTS_FLOAT : COMPUTES_INTEGER;
    case PTX_CLASS_ARITHMETIC:
    case PTX_CLASS_SPECIAL_FUNCTION:
    case PTX_CLASS_TENSOR:
    case PTX_CLASS_CONVERT:
        if (gives_float)
            return takes_float ? COMPUTES_FLOAT : CONVERTS_INTEGER;
        return takes_float ? CONVERTS_FLOAT : COMPUTES_INTEGER;
    default: /* a logic operation may be taking a float apart, so the use stays what it was */
        return COPIES;
    }
}

static size_t register_node(const struct critical *critical, const struct ptx_function *function,
                            const struct ptx_register *reg)
{
    return critical->carry[function->index] + 1 + reg->index;
}

static size_t statement_node(const struct critical *critical, const struct ptx_function *function,
                             const struct ptx_statement *statement)
{
    return critical->carry[function->index] - 1 - statement->index;
}

static size_t variable_node(const struct critical *critical, const struct ptx_variable *variable)
{
    return variable->reg ? register_node(critical, variable->owner, variable->reg)
                         : FIRST_VARIABLE + variable->index;
}

static void connect(const struct visit *visit, size_t from, size_t to, enum link kind)
{
    graph_link(&visit->critical->graph, from, to, kind);
}

static void steers(const struct visit *visit, size_t node)
{
    visit->critical->graph.marks[node] |= AS_INTEGER;
}

static bool only_computes(const struct ptx_form *form)
{
    return ptx_opcodes[form->opcode].class <= PTX_CLASS_SPECIAL_FUNCTION;
}

static void link_register(void *context, struct ptx_register *reg, unsigned use)
{
    const struct visit *visit = context;
    struct last_write *last = &visit->last_writes[reg->index];
    const size_t any_write = register_node(visit->critical, visit->function, reg);
    const size_t node = last->stretch == visit->stretch ? last->node : any_write;
    if (use & PTX_USE_WRITE) {
        connect(visit, any_write, visit->node, COPIES);
        *last = (struct last_write){visit->node, use & PTX_USE_READ ? 0 : visit->stretch};
    }
    if (!(use & PTX_USE_READ))
        return;
    if (visit->steers || (use & PTX_USE_ADDRESS) ||
        ((use & PTX_USE_GUARD) && !only_computes(visit->instruction->form)))
        steers(visit, node);
    else
        connect(visit, visit->node, node, reg->type == PTX_PRED ? COMPUTES_INTEGER : visit->link);
}

static bool steers_by_all_operands(const struct ptx_form *form)
{
    const enum ptx_class class = ptx_opcodes[form->opcode].class;
    return form->opcode != PTX_OP_CALL &&
           (class == PTX_CLASS_BARRIER || class == PTX_CLASS_CONTROL || class == PTX_CLASS_SYSTEM ||
            form->opcode == PTX_OP_CP || ptx_is(form, PTX_OPAQUE));
}

/* Beside their data, these have scalars that say where it is or who takes part: member masks,
 * lanes, strides, descriptors and cache policies. */
static void mark_steering_scalars(const struct visit *visit)
{
    const struct ptx_statement *instruction = visit->instruction;
    const struct ptx_form *form = instruction->form;
    const enum ptx_class class = ptx_opcodes[form->opcode].class;
    unsigned first = instruction->operand_count;
    if (class == PTX_CLASS_WARP && form->opcode != PTX_OP_MOVMATRIX)
        first = form->opcode == PTX_OP_ELECT || first < 3 ? 1 : 2;
    else if (class == PTX_CLASS_TENSOR || form->opcode == PTX_OP_WMMA_LOAD ||
             form->opcode == PTX_OP_WMMA_STORE || ptx_has(form, PTX_MOD_BULK))
        first = 1;
    else if (form->has_cache_hint && first > 0)
        first--;
    for (unsigned i = first; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_OPERAND_REGISTER)
            steers(visit,
                   register_node(visit->critical, visit->function, instruction->operands[i].reg));
}

static int kind_of_memory(enum ptx_space space)
{
    if (space == PTX_SPACE_LOCAL || space == PTX_SPACE_PARAM)
        return PRIVATE;
    return space == PTX_SPACE_SHARED ? SHARED : GLOBAL;
}

/* `named` is the node of the variable, or of the kernel argument that points there, or else 0. */
static void link_memory(const struct visit *visit, const struct ptx_access *access, int kind,
                        size_t named, bool is_variable)
{
    if (access->writes) {
        connect(visit, ALL_STORES + kind, visit->node, COPIES);
        if (named)
            connect(visit, named, visit->node, COPIES);
        if (!is_variable)
            connect(visit, UNNAMED_STORES + kind, visit->node, COPIES);
    }
    if (access->reads) {
        if (named)
            connect(visit, visit->node, named, COPIES);
        connect(visit, visit->node, (is_variable ? UNNAMED_STORES : ALL_STORES) + kind,
                kind == GLOBAL ? MAY_ALIAS : COPIES);
    }
}

static void link_access(const struct visit *visit, const struct ptx_access *access)
{
    const struct ptx_origin origin =
        access->address ? ptx_origin_of(visit->origins, access->address) : (struct ptx_origin){0};
    const struct ptx_variable *name = origin.variable;
    const bool is_variable = origin.kind == PTX_ORIGIN_VARIABLE;
    if (access->space == PTX_SPACE_CONST)
        return; /* only the host writes it, and a kernel's parameters */
    if (is_variable && name->space == PTX_SPACE_PARAM && name->text && visit->function->is_kernel)
        return;
    const int kind = kind_of_memory(is_variable ? name->space : access->space);
    const size_t named = name ? FIRST_VARIABLE + name->index : 0;
    if (is_variable && access->space == PTX_SPACE_PARAM) {
        connect(visit, access->writes ? named : visit->node, access->writes ? visit->node : named,
                COPIES);
    } else if (is_variable) {
        link_memory(visit, access, kind, kind == SHARED && !name->size ? DYNAMIC_SHARED : named,
                    true);
    } else if (access->space != PTX_SPACE_GENERIC) {
        link_memory(visit, access, kind, kind == GLOBAL ? named : 0, false);
    } else {
        for (int any = 0; any < MEMORY_KINDS; any++)
            link_memory(visit, access, any, any == GLOBAL ? named : 0, false);
    }
}

/* Code that we cannot see, such as printf's, may follow a pointer that is stored. */
static void mark_stored_pointers(const struct visit *visit, const struct ptx_operand *value)
{
    for (unsigned i = 0; value->kind == PTX_OPERAND_VECTOR && i < value->count; i++)
        mark_stored_pointers(visit, &value->elements[i]);
    if (value->kind == PTX_OPERAND_REGISTER && ptx_types[value->reg->type].bits == 64 &&
        ptx_origin_of(visit->origins, value).kind > PTX_ORIGIN_PLAIN)
        steers(visit, visit->node);
}

static bool node_of_operand(const struct visit *visit, const struct ptx_operand *operand,
                            size_t *node)
{
    if (operand->kind == PTX_OPERAND_REGISTER)
        *node = register_node(visit->critical, visit->function, operand->reg);
    else if (operand->kind == PTX_OPERAND_VARIABLE)
        *node = variable_node(visit->critical, operand->variable);
    else
        return false;
    return true;
}

/* Values go from actual to formal parameters, and the other way for results. Without a formal one
 * to pair with, `other` stands in. */
static void link_parameters(const struct visit *visit, const struct ptx_operand *actuals,
                            const struct ptx_variable *formal, size_t other, bool are_results)
{
    for (unsigned i = 0; i < actuals->count; i++, formal = formal ? formal->next : NULL) {
        const size_t inside = formal ? variable_node(visit->critical, formal) : other;
        size_t outside = 0;
        if (node_of_operand(visit, &actuals->elements[i], &outside))
            connect(visit, are_results ? outside : inside, are_results ? inside : outside, COPIES);
    }
}

static void link_call(const struct visit *visit)
{
    const struct ptx_call call = ptx_call_parts(visit->instruction);
    size_t target = 0;
    if (visit->instruction->guard)
        steers(visit, register_node(visit->critical, visit->function, visit->instruction->guard));
    if (node_of_operand(visit, call.target, &target)) {
        steers(visit, target);
        link_parameters(visit, call.arguments, NULL, INDIRECT_ARGUMENTS, false);
        link_parameters(visit, call.results, NULL, INDIRECT_RESULTS, true);
        return;
    }
    const struct ptx_function *callee = call.target->function;
    callee = callee->alias_of ? callee->alias_of : callee;
    steers(visit, visit->node); /* stands for a callee without a body, which may do anything */
    link_parameters(visit, call.arguments, callee->is_defined ? callee->parameters : NULL,
                    visit->node, false);
    link_parameters(visit, call.results, callee->results, visit->node, true);
}

static void link_instruction(struct visit *visit)
{
    const struct ptx_statement *instruction = visit->instruction;
    const struct ptx_form *form = instruction->form;
    visit->node = statement_node(visit->critical, visit->function, instruction);
    if (form->opcode == PTX_OP_CALL) {
        link_call(visit);
        visit->stretch++;
        return;
    }
    visit->link = link_of(form);
    visit->steers = steers_by_all_operands(form);
    ptx_visit_registers(instruction, link_register, visit);
    mark_steering_scalars(visit);
    if (form->opcode == PTX_OP_MBARRIER)
        return; /* only these instructions may touch the barrier's memory */
    if (ptx_is(form, PTX_OPAQUE))
        steers(visit, visit->node);

    const size_t carry = visit->critical->carry[visit->function->index];
    if (ptx_is(form, PTX_CARRY))
        connect(visit, visit->node, carry, COMPUTES_INTEGER);
    if (ptx_has(form, PTX_MOD_CC))
        connect(visit, carry, visit->node, COPIES);

    struct ptx_access accesses[PTX_MAX_ACCESSES];
    const unsigned count = ptx_accesses(instruction, accesses);
    for (unsigned i = 0; i < count; i++)
        link_access(visit, &accesses[i]);
    if (form->opcode == PTX_OP_ST && form->space != PTX_SPACE_PARAM &&
        instruction->operand_count > 1)
        mark_stored_pointers(visit, &instruction->operands[1]);
}

static void link_indirect_target(const struct visit *visit, const struct ptx_function *function)
{
    function = function->alias_of ? function->alias_of : function;
    if (!function->is_defined)
        steers(visit, INDIRECT_ARGUMENTS);
    for (const struct ptx_variable *formal = function->parameters; formal; formal = formal->next)
        connect(visit, variable_node(visit->critical, formal), INDIRECT_ARGUMENTS, COPIES);
    for (const struct ptx_variable *formal = function->results; formal; formal = formal->next)
        connect(visit, INDIRECT_RESULTS, variable_node(visit->critical, formal), COPIES);
}

static bool link_function(struct critical *critical, const struct ptx_function *function)
{
    struct ptx_origin *origins = ptx_find_origins(function);
    struct visit visit = {.critical = critical,
                          .function = function,
                          .origins = origins,
                          .last_writes =
                              calloc(function->register_count + 1, sizeof *visit.last_writes),
                          .stretch = 1};
    const bool has_memory = origins && visit.last_writes;
    if (function->address_taken && !function->is_kernel)
        link_indirect_target(&visit, function);
    for (visit.instruction = function->body.first; has_memory && visit.instruction;
         visit.instruction = visit.instruction->next) {
        if (visit.instruction->kind == PTX_INSTRUCTION && !visit.instruction->is_scaffolding)
            link_instruction(&visit);
        visit.stretch += visit.instruction->kind == PTX_LABEL;
    }
    free(visit.last_writes);
    free(origins);
    return has_memory;
}

struct critical *critical_find(const struct ptx_module *module)
{
    struct critical *critical =
        calloc(1, sizeof *critical + module->function_count * sizeof critical->carry[0]);
    if (!critical)
        return NULL;
    size_t nodes = FIRST_VARIABLE + module->variable_count;
    for (const struct ptx_function *function = module->functions; function;
         function = function->next) {
        critical->carry[function->index] = nodes + function->statement_count;
        nodes += function->statement_count + 1 + function->register_count;
    }
    bool has_memory = graph_create(&critical->graph, nodes);
    for (const struct ptx_function *function = module->functions; function && has_memory;
         function = function->next)
        has_memory = link_function(critical, function);
    if (has_memory && graph_spread(&critical->graph, transfer))
        return critical;
    critical_free(critical);
    return NULL;
}

void critical_free(struct critical *critical)
{
    if (critical)
        graph_free(&critical->graph);
    free(critical);
}

bool critical_values(const struct critical *critical, const struct ptx_function *function,
                     const struct ptx_statement *instruction)
{
    const uint32_t marks = critical->graph.marks[statement_node(critical, function, instruction)];
    return marks && transfer(link_of(instruction->form), marks);
}
