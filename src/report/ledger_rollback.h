/* What one process's kernels with checkpoints have come to. */
#pragma once

#include <stdbool.h>

#include "driver/gpu.h"
#include "passes/checkpoint_state.h"

enum {
    ROLLBACK_CONTEXT_LIMIT = 16, /* that are alive at once */
    LEDGER_KERNELS_KEPT = 64,
};

struct ledger_kernel {
    char name[FAILED_NAME_SIZE];
    char detector[16]; /* empty if it is not protected */
    char remark[256];  /* why not, or which checkpoint was dropped */
    uint32_t checkpoints, thread_bytes;
    uint64_t launches, logged_launches;
};

struct ledger_context {
    _Alignas(4096) struct rollback_mirror mirror; /* pages are what the driver maps */
    char uuid[GPU_UUID_SIZE];
};

struct ledger_rollback {
    uint64_t earlier_saves, earlier_rollbacks; /* in contexts whose place has been used again */
    uint64_t backup_bytes, spill_bytes;        /* the most that were held at once */
    uint32_t kernel_count;                     /* launched, of which the first are kept */
    struct ledger_kernel kernels[LEDGER_KERNELS_KEPT];
    struct ledger_context contexts[ROLLBACK_CONTEXT_LIMIT];
};

static inline uint64_t mirror_saves(const struct rollback_mirror *mirror)
{
    uint64_t saves = 0;
    for (unsigned sm = 0; sm < BACKUP_SM_LIMIT; sm++)
        saves += mirror->finished[sm];
    return saves;
}

/* An SM on which a block has started and not finished, or -1. The counts wrap round. */
static inline int mirror_busy_sm(const volatile struct rollback_mirror *mirror)
{
    for (int sm = 0; sm < BACKUP_SM_LIMIT; sm++)
        if ((int32_t)(mirror->started[sm] - mirror->finished[sm]) > 0)
            return sm;
    return -1;
}
