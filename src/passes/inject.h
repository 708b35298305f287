/* The fault injection pass. docs/injection.md has the fault model. */
#pragma once

#include "passes/fault_spec.h"
#include "passes/pass.h"
#include "ptx/ir.h"

struct injection {
    const struct fault_list *faults;
    bool real_card; /* leave alone every value that can feed an address, a branch or a barrier */
};

enum pass_result inject_faults(struct ptx_module *module, const struct injection *injection,
                               struct error *error);

/* A bit for each fault that some kernel of this rewritten text was given. */
uint32_t inject_faults_in(const char *text);
