/* Makes a kernel one plain list of instructions, for passes that jump into the middle of it. */
#pragma once

#include "ptx/edit.h"

#define PTX_FLAT_EXIT "$flat_exit"

/* Gives the kernel a body of one inner scope, in which every function with a body is inlined and
 * every name has "$N" added. It ends `PTX_FLAT_EXIT: ret; }`, and nothing else returns or exits.
 *
 * False, with the statement that prevents it in `obstacle`, leaves the kernel as it was. Assigning
 * the old `body` to the kernel undoes a success. Failed edits are as in edit.h. */
bool ptx_flatten(struct ptx_module *module, struct ptx_function *kernel,
                 const struct ptx_statement **obstacle, struct error *error);

/* The place after a flat kernel's declarations. */
struct ptx_cursor ptx_flat_start(struct ptx_module *module, const struct ptx_function *kernel);
