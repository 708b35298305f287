/* The memory in which one context's blocks keep their backups. The caller holds the one lock. */
#pragma once

#include "driver/driver.h"
#include "report/ledger_rollback.h"

struct backups {
    CUcontext context;
    CUdeviceptr pool;           /* a struct backup_pool, and after it the units */
    unsigned long long pool_id; /* tells whether it has gone, with a reset of the context */
    unsigned sm_count;
    uint64_t spill_bytes;
    unsigned long code_armed; /* see kernels.c; 0 in new backups */
};

/* The current context's, made at first use. */
struct backups *backups_get(struct error *error);

/* Gives their logs room in host memory. */
bool backups_add_spill(struct backups *backups, struct error *error);

/* Records each context in which a kernel with checkpoints has died. */
void backups_note_deaths(void);
