/* What one process's kernels with checkpoints have come to. */
#pragma once

#include <stdbool.h>

#include "base/smset.h"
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
    uint32_t checkpoints;
    uint64_t launches, logged_launches, thread_bytes;
};

struct ledger_context {
    _Alignas(4096) struct rollback_mirror mirror; /* pages are what the driver maps */
    struct gpu gpu;
    struct smset convicted; /* and put into the fault map by the process itself */
};
_Static_assert(sizeof(struct ledger_context) == 4096, "one page");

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

static inline bool mirror_accuses(const volatile struct rollback_mirror *mirror, unsigned sm)
{
    return mirror->accused[sm / 32] >> sm % 32 & 1;
}

/* A kernel with a race fails on all SMs alike. So an accused SM is guilty if that would put as many
 * of the failing blocks on any one SM less than once in 10,000 times. */
static inline struct smset mirror_guilty_sms(const volatile struct rollback_mirror *mirror)
{
    unsigned sms = 0, failed = 0;
    for (unsigned sm = 0; sm < BACKUP_SM_LIMIT; sm++) {
        sms += mirror->started[sm] != 0;
        failed += (unsigned)__builtin_popcount(mirror->failed_blocks[sm]);
    }
    struct smset guilty = {0};
    for (unsigned sm = 0; sm < BACKUP_SM_LIMIT && sms > 1; sm++) {
        double chance = sms;
        for (int k = 0; k < __builtin_popcount(mirror->failed_blocks[sm]); k++)
            chance *= (double)(failed - k) / (k + 1) / sms;
        if (mirror_accuses(mirror, sm) && chance < 1e-4)
            smset_add(&guilty, sm);
    }
    return guilty;
}
