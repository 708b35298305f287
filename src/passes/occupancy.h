/* Keeps rewritten kernels as light as they came, so every launch that fitted still does. */
#pragma once

#include "ptx/ir.h"

struct kernel_registers {
    const char *kernel;
    unsigned registers; /* CU_FUNC_ATTRIBUTE_NUM_REGS in the module as it came */
};

void hold_occupancy(struct ptx_module *module, const struct kernel_registers *original);
