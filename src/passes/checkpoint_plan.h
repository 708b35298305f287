/* Private to the checkpoint pass: what is known of one flattened kernel, and the code added to it.
 *
 * A region is what a block runs from one checkpoint to the next. It ends in a gate, where all
 * threads meet, and either commit it or roll back. A thread that leaves early waits in the gate at
 * the exit, since it may be needed again. */
#pragma once

#include "passes/checkpoint.h"
#include "passes/checkpoint_state.h"
#include "ptx/edit.h"
#include "ptx/flow.h"

#define CHECKPOINT_MARK "cushion_checkpoint"
#define ASSERT_MARK "cushion_assert"
#define BLOCK_FIELD(name) offsetof(struct block_state, name)

enum effect {
    EFFECT_NONE,
    EFFECT_REPEATABLE,        /* a store to memory that its region does not read */
    EFFECT_UNDONE_IF_ALIASED, /* the same, provided that the arguments do not overlap */
    EFFECT_UNDONE,
    EFFECT_DEFERRED,
};

struct block_facts {
    bool is_checkpoint; /* it starts with one, which is kept */
    bool leads_to_sync, leads_to_checkpoint;
    bool diverges;       /* threads may part at its end */
    bool is_partial;     /* some threads may pass it by, and go on */
    bool is_unsafe;      /* and may wait for the others meanwhile */
    bool is_shorthanded; /* some threads may have left for the exit */
};

struct checkpoint_plan {
    struct ptx_module *module;
    struct ptx_function *kernel;
    enum detector detector;
    bool watches_damage; /* the module can call cushion_damage */
    struct ptx_flow flow;

    /* checkpoint_meetings.c */
    struct block_facts *blocks;
    uint64_t *postdominators; /* a set for each block */
    bool meets_apart;         /* threads may wait for each other at different instructions */
    bool counts_barriers;     /* threads may wait at the exit while others pass a barrier */
    bool warps_part;          /* a warp's instruction may name lanes that wait at the exit */
    unsigned checkpoint_count;
    const struct ptx_statement *dropped; /* the first checkpoint that only some threads reach */

    /* checkpoint_effects.c */
    enum effect *effects;             /* by statement */
    uint64_t read, written, deferred; /* parameters */
    bool has_effect[EFFECT_DEFERRED + 1];
    bool keeps_order; /* deferred effects are made one by one */
    const char *deferred_forms[KIND_LIMIT - FIRST_DEFERRED_KIND];
    unsigned deferred_form_count;
    const struct ptx_statement *obstacle;

    /* How this copy of the kernel is written. */
    bool logs_aliased;
    bool is_dry_at_first;  /* the first of two runs stores nothing */
    unsigned thread_bytes; /* that its largest checkpoint saves for each thread */
};

/* checkpoint_meetings.c */
bool is_mark(const struct ptx_statement *statement, const char *mark);
bool is_block_barrier(const struct ptx_statement *statement);
/* The operand that says which lanes an instruction waits for, or NULL. */
struct ptx_operand *member_mask(const struct ptx_statement *statement);
bool find_meetings(struct checkpoint_plan *plan, struct error *error);
bool always_follows(const struct checkpoint_plan *plan, unsigned later, unsigned earlier);

/* checkpoint_effects.c. False, with `obstacle`, for a kernel that cannot be rolled back. */
bool find_effects(struct checkpoint_plan *plan, struct error *error);
/* The `red` or `st` that makes a deferred effect, such as "red.global.add.f32". */
const char *deferred_form(struct ptx_module *module, const struct ptx_statement *instruction);

static inline bool is_logged(const struct checkpoint_plan *plan, enum effect effect)
{
    return effect == EFFECT_UNDONE || (effect == EFFECT_UNDONE_IF_ALIASED && plan->logs_aliased);
}

static inline bool has_undo_log(const struct checkpoint_plan *plan)
{
    return plan->has_effect[EFFECT_UNDONE] ||
           (plan->has_effect[EFFECT_UNDONE_IF_ALIASED] && plan->logs_aliased);
}

/* checkpoint_placement.c. Marks a kernel that has none, which leaves the plan out of date. */
bool place_checkpoints(const struct checkpoint_plan *plan, struct error *error);

/* checkpoint_tracking.c: the code inside regions. */
void emit_mix(struct ptx_cursor *cursor, const char *digest, const char *word);
void emit_wait_for_lanes(struct ptx_cursor *cursor);
void track_instruction(const struct checkpoint_plan *plan, struct ptx_statement *instruction);

/* checkpoint_gates.c: writes all the code, which leaves the plan out of date. */
bool add_gates(struct checkpoint_plan *plan, struct error *error);
