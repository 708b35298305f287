/* Decides what the injection pass will change, before it changes anything. */
#include "passes/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "passes/checkpoint.h"

struct ptx_function *callee_of(const struct ptx_statement *call)
{
    const struct ptx_operand *target = ptx_call_parts(call).target;
    if (target->kind != PTX_OPERAND_FUNCTION)
        return NULL;
    return target->function->alias_of ? target->function->alias_of : target->function;
}

static size_t node_of(const struct plan *plan, const struct ptx_function *function)
{
    return function ? function->index : plan->function_count;
}

uint32_t plan_reach(const struct plan *plan, const struct ptx_function *function)
{
    return plan->calls.marks[node_of(plan, function)];
}

static uint32_t faults_selecting(const struct fault_list *faults, const struct ptx_function *kernel)
{
    char symbol[strlen(kernel->name) + 1];
    snprintf(symbol, sizeof symbol, "%.*s", (int)checkpoint_own_length(kernel->name), kernel->name);
    uint32_t selecting = 0;
    for (unsigned i = 0; kernel->is_kernel && kernel->is_defined && i < faults->count; i++)
        if (faults->faults[i].unit != UNIT_GEMM && fault_selects_kernel(&faults->faults[i], symbol))
            selecting |= 1U << i;
    return selecting;
}

uint32_t plan_kernel_faults(const struct plan *plan, const struct ptx_function *kernel)
{
    return faults_selecting(plan->injection->faults, kernel) & plan_reach(plan, kernel);
}

static void link_to_callers(struct plan *plan, const struct ptx_function *function)
{
    struct graph *calls = &plan->calls;
    const struct site_list *list = &plan->sites[function->index];
    for (size_t i = 0; i < list->count; i++)
        calls->marks[function->index] |= 1U << list->sites[i].fault;
    if (function->address_taken && !function->is_kernel)
        graph_link(calls, node_of(plan, function->alias_of ? function->alias_of : function),
                   node_of(plan, NULL), 0);
    for (const struct ptx_statement *at = function->body.first; at; at = at->next) {
        if (at->kind == PTX_INSTRUCTION && at->form->opcode == PTX_OP_CALL)
            graph_link(calls, node_of(plan, callee_of(at)), function->index, 0);
        if (at->kind == PTX_INSTRUCTION && at->form->opcode == PTX_OP_EXIT)
            calls->marks[function->index] |= LEADS_TO_EXIT;
    }
}

static uint32_t unchanged(unsigned kind, uint32_t marks)
{
    (void)kind;
    return marks;
}

static bool find_all_sites(struct plan *plan, const struct ptx_module *module, uint32_t wanted,
                           struct error *error)
{
    const struct fault_list *faults = plan->injection->faults;
    struct critical *critical = plan->injection->real_card ? critical_find(module) : NULL;
    plan->sites = calloc(plan->function_count + 1, sizeof *plan->sites);
    bool found = plan->sites && graph_create(&plan->calls, plan->function_count + 1) &&
                 (critical || !plan->injection->real_card);
    error_set(error, "out of memory for the PTX");
    for (const struct ptx_function *function = module->functions; function && found;
         function = function->next) {
        struct site_list *list = &plan->sites[function->index];
        found = sites_find(list, function, faults,
                           function->is_kernel ? faults_selecting(faults, function) : wanted,
                           critical, error) &&
                sites_thin(list, function, faults, error);
        link_to_callers(plan, function);
    }
    critical_free(critical);
    return found && graph_spread(&plan->calls, unchanged);
}

static void explain_no_kernel(const struct fault_list *faults, const struct ptx_module *module,
                              struct error *error)
{
    const struct ptx_function *kernel = module->functions;
    while (kernel && !kernel->is_kernel)
        kernel = kernel->next;
    error_set(error, kernel ? "unit=gemm strikes only inside cuBLAS" : "the module has no kernel");
    for (unsigned i = 0; kernel && i < faults->count; i++)
        if (faults->faults[i].unit != UNIT_GEMM)
            error_set(error, "no kernel is named %.200s (* stands for any text); one is %.200s",
                      faults->faults[i].kernel, kernel_name_of(kernel->name).text);
}

static void explain_no_site(const struct plan *plan, uint32_t wanted, struct error *error)
{
    const char *unit =
        fault_unit_names[plan->injection->faults->faults[__builtin_ctz(wanted)].unit];
    size_t spared = 0;
    for (unsigned i = 0; i < plan->function_count; i++)
        spared += plan->sites[i].spared;
    if (spared)
        error_set(error,
                  "every value of unit=%s can feed an address, a branch or a barrier, and damage "
                  "there could hang a real GPU; use --virtual",
                  unit);
    else
        error_set(error, "no kernel uses unit=%s on values with those bits", unit);
}

enum pass_result plan_make(struct plan *plan, const struct ptx_module *module,
                           const struct injection *injection, struct error *error)
{
    *plan = (struct plan){.injection = injection, .function_count = module->function_count};
    uint32_t wanted = 0;
    for (const struct ptx_function *kernel = module->functions; kernel; kernel = kernel->next)
        wanted |= faults_selecting(injection->faults, kernel);
    if (!wanted) {
        explain_no_kernel(injection->faults, module, error);
        return PASS_NOTHING_TO_DO;
    }
    if (!find_all_sites(plan, module, wanted, error))
        return PASS_FAILED;
    for (const struct ptx_function *kernel = module->functions; kernel; kernel = kernel->next)
        if (plan_kernel_faults(plan, kernel))
            return PASS_CHANGED;
    explain_no_site(plan, wanted, error);
    return PASS_NOTHING_TO_DO;
}

void plan_free(struct plan *plan)
{
    for (unsigned i = 0; plan->sites && i < plan->function_count; i++)
        free(plan->sites[i].sites);
    free(plan->sites);
    graph_free(&plan->calls);
}
