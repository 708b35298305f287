/* A block can wait for another only by reading memory again and again in a way that shows fresh
 * values. Any loop with such a read counts: a false alarm costs time, and a miss a deadlock. */
#include "passes/block_traits.h"

#include <stdlib.h>
#include <string.h>

#include "passes/graph.h"
#include "passes/plan.h"
#include "ptx/effects.h"

int index_component(const struct ptx_operand *operand)
{
    const bool is_index = operand->kind == PTX_OPERAND_SPECIAL &&
                          operand->special >= PTX_SR_CTAID_X && operand->special <= PTX_SR_NCTAID_Z;
    return is_index ? (int)operand->special - PTX_SR_CTAID_X : -1;
}

/* Cluster ids, whole vectors such as %ctaid, and indices inside braces. */
static bool names_place(const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_SPECIAL)
        return (strstr(operand->text, "ctaid") && !strstr(operand->text, "cluster_")) ||
               strstr(operand->text, "clusterid");
    for (unsigned i = 0; i < operand->count; i++)
        if (names_place(&operand->elements[i]))
            return true;
    return false;
}

static void note_read(void *is_read, struct ptx_register *reg, unsigned use)
{
    ((bool *)is_read)[reg->index] |= (use & ~(unsigned)PTX_USE_WRITE) != 0;
}

static bool watches_others(const struct ptx_statement *instruction, const bool *is_read)
{
    const struct ptx_form *form = instruction->form;
    const struct ptx_operand *result = ptx_destination(instruction);
    if (form->space != PTX_SPACE_GENERIC && form->space != PTX_SPACE_GLOBAL)
        return false;
    switch (form->opcode) {
    case PTX_OP_LD:
        return ptx_has(form, PTX_MOD_VOLATILE) || ptx_has(form, PTX_MOD_RELAXED) ||
               ptx_has(form, PTX_MOD_ACQUIRE) ||
               (!ptx_has(form, PTX_MOD_NC) &&
                (ptx_has(form, PTX_MOD_CG) || ptx_has(form, PTX_MOD_CV) ||
                 ptx_has(form, PTX_MOD_CS) || ptx_has(form, PTX_MOD_LU)));
    case PTX_OP_ATOM:
        return !result || result->kind != PTX_OPERAND_REGISTER || is_read[result->reg->index];
    case PTX_OP_MEMBAR: /* these make a plain load fresh, or show that the thread is waiting */
    case PTX_OP_FENCE:
    case PTX_OP_NANOSLEEP:
    case PTX_OP_MULTIMEM:
    case PTX_OP_UNKNOWN:
        return true;
    default:
        return false;
    }
}

static uint32_t traits_of(const struct ptx_statement *instruction, const bool *is_read)
{
    uint32_t traits =
        !instruction->is_scaffolding && watches_others(instruction, is_read) ? WATCHES_OTHERS : 0;
    if (instruction->form->opcode == PTX_OP_CLUSTERLAUNCHCONTROL)
        traits |= NEEDS_ITS_PLACE;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        traits |= index_component(operand) >= 0 ? READS_INDEX
                  : names_place(operand)        ? NEEDS_ITS_PLACE
                                                : 0;
        if (operand->kind != PTX_OPERAND_SPECIAL)
            continue;
        if (operand->special == PTX_SR_CTAID_Y || operand->special == PTX_SR_TID_Y)
            traits |= READS_Y;
        if (operand->special == PTX_SR_CTAID_Z || operand->special == PTX_SR_TID_Z)
            traits |= READS_Z;
    }
    return traits;
}

enum edge {
    CALLED_ONCE,
    CALLED_IN_A_LOOP
};

static uint32_t seen_by_caller(unsigned edge, uint32_t traits)
{
    return (traits & ~(uint32_t)READS_INDEX) | (traits & READS_INDEX ? CALLEE_READS_INDEX : 0) |
           (edge == CALLED_IN_A_LOOP && (traits & WATCHES_OTHERS) ? MAY_WAIT : 0);
}

/* Walks backwards. Whatever lies on a cycle lies between some backward branch and its label. */
static bool examine(struct graph *graph, struct ptx_function *function, size_t any_pointer)
{
    bool *is_read = calloc(function->register_count + 1, sizeof *is_read);
    if (!is_read)
        return false;
    unsigned position = 0;
    for (struct ptx_statement *at = function->body.first; at; at = at->next) {
        at->index = position++;
        if (at->kind == PTX_INSTRUCTION)
            ptx_visit_registers(at, note_read, is_read);
    }
    unsigned loop_start = position;
    for (const struct ptx_statement *at = function->body.last; at; at = at->previous) {
        if (at->kind != PTX_INSTRUCTION)
            continue;
        if (ptx_is(at->form, PTX_JUMPS)) {
            const bool has_label =
                at->operand_count == 1 && at->operands->kind == PTX_OPERAND_LABEL;
            const unsigned target = has_label ? at->operands->label->index : 0;
            loop_start = target < loop_start ? target : loop_start;
        }
        const bool in_loop = loop_start <= at->index;
        const uint32_t traits = traits_of(at, is_read);
        graph->marks[function->index] |=
            traits | (in_loop && (traits & WATCHES_OTHERS) ? MAY_WAIT : 0);
        if (at->form->opcode == PTX_OP_CALL) {
            const struct ptx_function *callee = callee_of(at);
            graph_link(graph, callee ? callee->index : any_pointer, function->index,
                       in_loop || callee == function ? CALLED_IN_A_LOOP : CALLED_ONCE);
        }
    }
    free(is_read);
    return true;
}

uint32_t *find_block_traits(const struct ptx_module *module)
{
    struct graph graph;
    const size_t any_pointer = module->function_count;
    bool found = graph_create(&graph, any_pointer + 1);
    for (struct ptx_function *function = module->functions; found && function;
         function = function->next) {
        const struct ptx_function *body = function->alias_of ? function->alias_of : function;
        if (function->address_taken && !function->is_kernel)
            graph_link(&graph, body->index, any_pointer, CALLED_ONCE);
        found = examine(&graph, function, any_pointer);
    }
    uint32_t *traits = found && graph_spread(&graph, seen_by_caller) ? graph.marks : NULL;
    if (traits)
        graph.marks = NULL;
    graph_free(&graph);
    return traits;
}
