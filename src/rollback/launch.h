/* Readies modules with checkpoints, and chooses for each launch the copy of its kernel to run. */
#pragma once

#include <stdatomic.h>

#include "driver/driver.h"

/* Until a module has checkpoints, or --checkpoint auto is given, launches need look at nothing
 * else. */
extern atomic_bool rollback_is_active;

/* `text` is the rewritten PTX, and lives until rollback_forget. */
CUresult rollback_add_code(void *handle, bool is_library, const char *text);
void rollback_forget(const void *module_or_library);

/* Before a launch. It may replace `*function` with a twin. */
CUresult rollback_prepare(CUfunction *function, const struct kernel_call *call, CUstream stream);

/* Before a kernel goes into a graph, where its arguments can change. */
CUresult rollback_prepare_node(const struct kernel_call *call);

/* Before a graph runs. */
CUresult rollback_prepare_context(void);

/* Reports "refused <what>: <reason>", which fails the run. */
CUresult rollback_refuse(const char *what, const struct error *reason);
