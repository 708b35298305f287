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

/* Whether the kernel, in any region, stores to the memory that an instruction reads. */
enum source {
    SOURCE_OTHER, /* it is neither checked nor loaded again */
    SOURCE_READ_ONLY,
    SOURCE_DECLARED_READ_ONLY, /* and it is, provided that the arguments do not overlap */
    SOURCE_WRITTEN_IF_ALIASED,
    SOURCE_WRITTEN,
};

struct block_facts {
    bool is_checkpoint; /* it starts with one, which is kept */
    bool leads_to_sync, leads_to_checkpoint;
    bool is_end;         /* for the postdominators */
    bool diverges;       /* threads may part at its end */
    bool is_partial;     /* some threads may pass it by, and go on */
    bool is_unsafe;      /* and may wait for the others meanwhile */
    bool is_shorthanded; /* some threads may have left for the exit */
};

struct checkpoint_plan {
    struct ptx_module *module;
    struct ptx_function *kernel;
    enum detector detector;
    bool is_marked;
    bool watches_damage; /* the module can call cushion_damage */
    struct ptx_flow flow;

    /* checkpoint_meetings.c */
    struct block_facts *blocks;
    bool *varies;             /* between threads, by register */
    uint64_t *postdominators; /* a set for each block */
    bool meets_apart;         /* threads may wait for each other at different instructions */
    bool counts_barriers;     /* threads may wait at the exit while others pass a barrier */
    bool warps_part;          /* a warp's instruction may name lanes that wait at the exit */
    bool keeps_rolls;         /* and may do so without naming all lanes */
    unsigned checkpoint_count;
    const struct ptx_statement *dropped; /* the first checkpoint that only some threads reach */

    /* checkpoint_effects.c */
    enum effect *effects;             /* by statement */
    enum source *sources;             /* by statement */
    uint64_t read, written, deferred; /* parameters */
    bool has_source[SOURCE_WRITTEN + 1];
    bool has_effect[EFFECT_DEFERRED + 1];
    enum order order; /* of the deferred effects */
    const char *deferred_forms[IDLE_KIND - FIRST_DEFERRED_KIND];
    unsigned deferred_form_count;
    const struct ptx_statement *obstacle;

    /* How this copy of the kernel is written. */
    bool may_alias;
    bool is_dry_at_first;  /* the first of two runs stores nothing */
    unsigned thread_bytes; /* that its largest checkpoint saves for each thread */
};

/* checkpoint.c. The source's line, or the PTX's with IS_PTX_LINE. */
uint32_t line_of(const struct ptx_statement *statement);

/* checkpoint_meetings.c */
bool is_mark(const struct ptx_statement *statement, const char *mark);
bool is_block_barrier(const struct ptx_statement *statement);
/* The operand that says which lanes an instruction waits for, or NULL. */
struct ptx_operand *member_mask(const struct ptx_statement *statement);
bool may_name_part_of_warp(const struct ptx_statement *statement);
bool find_meetings(struct checkpoint_plan *plan, struct error *error);
bool always_follows(const struct checkpoint_plan *plan, unsigned later, unsigned earlier);

/* checkpoint_effects.c. False, with `obstacle`, for a kernel that cannot be rolled back. */
bool find_effects(struct checkpoint_plan *plan, struct error *error);
/* The address in global memory that an instruction may read, or NULL. */
const struct ptx_operand *global_source(const struct ptx_statement *instruction);
/* The `red` or `st` that makes a deferred effect, such as "red.global.add.f32". */
const char *deferred_form(struct ptx_module *module, const struct ptx_statement *instruction);

static inline bool is_logged(const struct checkpoint_plan *plan, enum effect effect)
{
    return effect == EFFECT_UNDONE || (effect == EFFECT_UNDONE_IF_ALIASED && plan->may_alias);
}

static inline bool has_undo_log(const struct checkpoint_plan *plan)
{
    return plan->has_effect[EFFECT_UNDONE] ||
           (plan->has_effect[EFFECT_UNDONE_IF_ALIASED] && plan->may_alias);
}

/* Whether arguments that do not overlap allow a cheaper copy of the kernel. */
static inline bool has_twin(const struct checkpoint_plan *plan)
{
    return plan->has_effect[EFFECT_UNDONE_IF_ALIASED] ||
           plan->has_source[SOURCE_WRITTEN_IF_ALIASED] ||
           plan->has_source[SOURCE_DECLARED_READ_ONLY];
}

/* With deferred effects the kernel may tell others that they can overwrite its input. */
static inline bool can_load_again(const struct checkpoint_plan *plan,
                                  const struct ptx_statement *instruction)
{
    const enum source source = plan->sources[instruction->index];
    return instruction->form->opcode == PTX_OP_LD && !plan->has_effect[EFFECT_DEFERRED] &&
           !plan->watches_damage && source != SOURCE_OTHER && source != SOURCE_WRITTEN &&
           (source == SOURCE_READ_ONLY || !plan->may_alias);
}

static inline bool may_see_other_blocks(const struct checkpoint_plan *plan, enum source source)
{
    return source == SOURCE_WRITTEN || (source == SOURCE_WRITTEN_IF_ALIASED && plan->may_alias);
}

static inline bool checks_loads(const struct checkpoint_plan *plan)
{
    return plan->has_source[SOURCE_WRITTEN] ||
           (plan->has_source[SOURCE_WRITTEN_IF_ALIASED] && plan->may_alias);
}

/* checkpoint_placement.c. Marks a kernel that has none, which leaves the plan out of date. */
bool place_checkpoints(const struct checkpoint_plan *plan, struct error *error);

/* checkpoint_tracking.c: the code inside regions. */
void emit_mix(struct ptx_cursor *cursor, const char *digest, const char *word);
const char *guard_operand(struct ptx_module *module, const struct ptx_statement *instruction);
void emit_wait_for_lanes(struct ptx_cursor *cursor);
void track_instruction(const struct checkpoint_plan *plan, struct ptx_statement *instruction);

/* checkpoint_races.c. Both are about the global address in %ck_address. */
void emit_stamp(struct ptx_cursor *cursor);
void emit_check_of_stamp(struct ptx_cursor *cursor, const struct ptx_statement *load);

/* checkpoint_gates.c. The second writes all the code, which leaves the plan out of date. */
void emit_step(struct ptx_cursor *cursor, const char *name);
bool add_gates(struct checkpoint_plan *plan, struct error *error);
