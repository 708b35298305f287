/* What the pass has said of each kernel that is launched. The caller holds the one lock. */
#pragma once

#include "passes/checkpoint.h"
#include "rollback/backups.h"

struct kernel {
    enum {
        KERNEL_UNPROTECTED,
        KERNEL_PROTECTED,
        KERNEL_REFUSED
    } status;
    enum log_use logs;
    uint64_t read, written, deferred; /* sets of parameters */
    uint64_t thread_bytes[2];         /* of `function` and of `unlogged` */
    CUfunction function, unlogged, unprotected;
    struct ledger_kernel *record; /* in the ledger while that has room, and else `own_record` */
    struct ledger_kernel own_record;
};

bool kernels_add_code(void *handle, bool is_library, const char *text, struct error *error);
void kernels_forget_code(const void *handle);

/* Gives the current context's modules its backups, if there are any such modules. Leaves
 * `*backups` NULL otherwise. */
bool kernels_arm(struct backups **backups, struct error *error);

/* `handle` is a CUfunction or a CUkernel. NULL if the driver does not know it. */
struct kernel *kernels_find(CUfunction handle);
