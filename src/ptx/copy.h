/* Second copies of code, for passes that keep the original beside a changed version. Errors are as
 * in edit.h. `copies` has room for the function's statement_count, and receives the copy of each
 * instruction at that instruction's index. */
#pragma once

#include "ptx/edit.h"

/* Appends `ret; label:` and then the body once more, in a scope of its own. The two share their
 * registers and memory. Returns the label, or NULL after an error. */
struct ptx_statement *ptx_copy_body(struct ptx_module *module, struct ptx_function *function,
                                    const char *label, struct ptx_statement **copies);

/* Declares, for the whole module, a function with the results and parameters of `model`, and one
 * more parameter unless `extra` is "". Returns NULL after an error. */
struct ptx_function *ptx_declare_twin(struct ptx_module *module, const struct ptx_function *model,
                                      const char *name, const char *extra);

/* Gives the twin the body of `model`. The two share their .shared and .global variables. */
void ptx_define_twin(struct ptx_module *module, struct ptx_function *twin,
                     struct ptx_function *model, struct ptx_statement **copies);

/* Defines a kernel like `model`, with `extra` as its last parameter. Returns NULL after an error.
 */
struct ptx_function *ptx_copy_kernel(struct ptx_module *module, struct ptx_function *model,
                                     const char *name, const char *extra);

/* Moves to module level the variables that a copy must share but would declare again. */
void ptx_hoist_variables(struct ptx_module *module, struct ptx_function *function,
                         bool from_outermost_scope);
