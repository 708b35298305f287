/* Private to the injection pass: the sites of every function, and what each call can lead to. */
#pragma once

#include "passes/graph.h"
#include "passes/inject.h"
#include "passes/sites.h"

/* Beside a bit for each fault: a thread may end inside the function. */
enum {
    LEADS_TO_EXIT = 1 << FAULT_LIMIT
};

struct plan {
    const struct injection *injection;
    unsigned function_count; /* before any was added */
    struct site_list *sites; /* by function */
    struct graph calls;      /* a node for each function, and one for all indirect calls */
};

enum pass_result plan_make(struct plan *plan, const struct ptx_module *module,
                           const struct injection *injection, struct error *error);
void plan_free(struct plan *plan);

/* The faults with a site in the function or in what it calls, and LEADS_TO_EXIT. NULL stands for
 * whatever an indirect call may reach. */
uint32_t plan_reach(const struct plan *plan, const struct ptx_function *function);

/* The faults that select the kernel, and that it can reach. */
uint32_t plan_kernel_faults(const struct plan *plan, const struct ptx_function *kernel);

/* The function with the body, behind any alias. NULL if the call is indirect. */
struct ptx_function *callee_of(const struct ptx_statement *call);
