/* Which values can feed an address, a branch or a barrier, by any path that the module shows:
 * registers, predicates, shuffles, calls and memory. Damage to them could hang a real GPU. */
#pragma once

#include "ptx/ir.h"

struct critical;

/* NULL when out of memory. */
struct critical *critical_find(const struct ptx_module *module);
void critical_free(struct critical *critical);

/* Whether any value that the instruction writes, to a register or to memory, is critical. */
bool critical_values(const struct critical *critical, const struct ptx_function *function,
                     const struct ptx_statement *instruction);
