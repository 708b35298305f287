/* Private to the checkpoint pass: a thread's registers and local memory at each checkpoint, and the
 * code that digests, saves and restores them. */
#pragma once

#include "passes/checkpoint_plan.h"

struct site {
    unsigned number;
    struct ptx_statement *label; /* the checkpoint's; NULL at the exit, where nothing is live */
    bool *live;                  /* by register */
};

struct thread_state {
    const struct checkpoint_plan *plan;
    unsigned register_count;
    /* By register: its only instruction, if that gives the same value whenever it runs. */
    const struct ptx_statement **constants;
    const struct ptx_statement **in_order; /* the same instructions; ends with NULL */
    const struct ptx_variable **locals;    /* ends with NULL */
    struct site *sites;                    /* by number; that of the entry has what is never set */
    unsigned site_count;
    unsigned rows; /* of the longest record */
};

/* Before any edit. */
bool thread_state_find(struct thread_state *state, const struct checkpoint_plan *plan,
                       struct error *error);
void thread_state_free(struct thread_state *state);

enum transfer {
    TRANSFER_DIGEST = 1 << 0, /* adds each word to %ck_sum */
    TRANSFER_SAVE = 1 << 1,   /* to the record at %ck_record */
    TRANSFER_RESTORE = 1 << 2,
};
void emit_transfer(const struct thread_state *state, struct ptx_cursor *cursor,
                   const struct site *site, unsigned transfer);

/* Computes again what the site does not save. After a commit too, so that it is not live in the
 * gate. */
void emit_constants(const struct thread_state *state, struct ptx_cursor *cursor,
                    const struct site *site);

/* Registers that some path leaves unset would differ between two runs. */
void emit_clearing(const struct thread_state *state, struct ptx_cursor *cursor);
