/* Private to the checkpoint pass: a thread's registers and local memory at each checkpoint, and the
 * code that digests, saves and restores them. */
#pragma once

#include "passes/checkpoint_plan.h"

struct site {
    unsigned number;
    struct ptx_statement *label; /* the checkpoint's; NULL at the exit, where nothing is live */
    bool *live;                  /* by register */
};

/* How to make a register's value again, so that it need not be saved. */
struct recipe {
    const struct ptx_statement *instruction; /* its only one; NULL if it must be saved */
    bool loads;                              /* it depends on memory that the kernel only reads */
};

struct thread_state {
    const struct checkpoint_plan *plan;
    unsigned register_count;
    struct recipe *recipes;                /* by register */
    const struct ptx_statement **in_order; /* their instructions; ends with NULL */
    const struct ptx_variable **locals;    /* ends with NULL */
    struct site *sites;                    /* by number; that of the entry has what is never set */
    bool *scratch;                         /* by register */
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

/* checkpoint_recipes.c */
void find_recipes(struct thread_state *state, unsigned *writes);

/* Makes again what the site does not save: the values that need loads after a rollback, and the
 * others after a commit too, so that they are not live in the gate. */
void emit_recipes(const struct thread_state *state, struct ptx_cursor *cursor,
                  const struct site *site, bool loads);

/* Repeats, in each basic block that uses them, the recipes that ptxas folds into their users. It
 * cannot do so with a register that is set both at the entry and after a checkpoint. */
void repeat_folded_recipes(const struct thread_state *state, struct ptx_statement **instructions);

/* Registers that some path leaves unset would differ between two runs. */
void emit_clearing(const struct thread_state *state, struct ptx_cursor *cursor);
