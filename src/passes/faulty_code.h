/* Private to the injection pass: writing the PTX of one faulty copy of a function.
 *
 * Each copy has, for fault i, the predicate %cushion_on<i> (it applies to this thread) and the
 * random state %cushion_random<bits>_<i>. %cushion_fired counts until it is added to the SM's
 * tally, and %cushion_seed gives callees their randomness. The other registers are scratch. */
#pragma once

#include "passes/inject.h"
#include "passes/sites.h"
#include "ptx/edit.h"

struct faulty_code {
    struct ptx_module *module;
    const struct injection *injection;
    struct ptx_function *function; /* that holds the copy */
    uint32_t faults;               /* a bit for each that has a site in it */
    struct smset sms;              /* it runs only on these */
    bool is_seeded;                /* some fault has a rate, so seeds are passed down in calls */
    bool reports;                  /* tells the block, for --detect reported */
    unsigned label_count;
    /* Consecutive sites that fire every time share one addition to %cushion_fired. */
    struct ptx_statement *open_counts[FAULT_LIMIT];
};

#define SEED_PARAMETER "__cushion_seed"

static inline const char *new_label(struct faulty_code *code)
{
    return ptx_text(code->module, "$cushion_%u", code->label_count++);
}

/* prologue.c */
/* Returns the place after them, where the function's code starts. */
struct ptx_cursor emit_declarations(struct faulty_code *code);
/* Sends the blocks on `code->sms` from `start` to `label`, where `cursor` is. */
void emit_dispatch(struct faulty_code *code, struct ptx_cursor *start, struct ptx_cursor *cursor,
                   const char *label);
void emit_prologue(struct faulty_code *code, struct ptx_cursor *cursor);
void emit_next_random(struct ptx_cursor *cursor, const char *state, unsigned bits);
unsigned random_bits(const struct fault *fault);

/* tally.c */
void emit_thread_arrives(struct ptx_cursor *cursor);
/* Adds %cushion_fired to the SM's tally, and clears it. */
void emit_flush(struct faulty_code *code, struct ptx_cursor *cursor);
/* Flushes, publishes the tally if it is time to, and exits. */
void emit_thread_exits(struct faulty_code *code, struct ptx_cursor *cursor);

/* damage.c */
/* `sites` are all of one instruction, and `copy` is that instruction in the faulty code. */
void emit_damage(struct faulty_code *code, struct ptx_statement *copy, const struct site *sites,
                 size_t count);
