/* Which values can feed an address, a branch or a barrier, by any path that the module shows:
 * registers, predicates, shuffles, calls and memory. Damage to them could hang a real GPU. */
#pragma once

#include "ptx/ir.h"

struct critical;

/* NULL when out of memory. */
struct critical *critical_find(const struct ptx_module *module);
void critical_free(struct critical *critical);

/* Of the value that the instruction leaves in the register. */
bool critical_result(const struct critical *critical, const struct ptx_function *function,
                     const struct ptx_statement *instruction, const struct ptx_register *reg);

/* Of the values that the instruction writes to memory. */
bool critical_store(const struct critical *critical, const struct ptx_function *function,
                    const struct ptx_statement *instruction);
