/* The fault injection pass. docs/injection.md has the fault model. */
#pragma once

#include "passes/fault_spec.h"
#include "ptx/ir.h"

struct kernel_registers {
    const char *kernel;
    unsigned registers; /* CU_FUNC_ATTRIBUTE_NUM_REGS in the module as it came */
};

struct injection {
    const struct fault_list *faults;
    bool real_card; /* leave alone every value that can feed an address, a branch or a barrier */
    /* Each kernel listed is held to its occupancy, so every launch that fitted still does. On a
     * real card, list them all. */
    const struct kernel_registers *kernels;
    unsigned kernel_count;
};

enum pass_result {
    PASS_CHANGED,
    PASS_NOTHING_TO_DO, /* `error` says why */
    PASS_FAILED,
};

enum pass_result inject_faults(struct ptx_module *module, const struct injection *injection,
                               struct error *error);
