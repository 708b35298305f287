/* Saves, digests and restores local memory, and the live registers that have no recipe. */
#include "passes/checkpoint_thread.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ptx/effects.h"

/* Shows ptxas that a restored word is the same in all lanes, so that branches on it stay uniform.
 */
enum {
    BROADCAST = TRANSFER_RESTORE << 1
};

static unsigned words_of(const struct ptx_register *reg)
{
    return (ptx_types[reg->type].bits + 31) / 32;
}

/* Returns their size in words. */
static uint64_t find_locals(struct thread_state *state)
{
    size_t count = 0;
    uint64_t words = 0;
    for (const struct ptx_statement *at = state->plan->kernel->body.first; at; at = at->next) {
        for (unsigned i = 0; at->kind == PTX_INSTRUCTION && i < at->operand_count; i++) {
            const struct ptx_variable *local = ptx_variable_in(&at->operands[i], PTX_SPACE_LOCAL);
            if (!local)
                continue;
            size_t place = 0;
            while (place < count && state->locals[place] != local)
                place++;
            words += place == count ? local->size / 4 : 0;
            state->locals[place] = local;
            count += place == count;
        }
    }
    return words;
}

static bool add_site(struct thread_state *state, const struct ptx_liveness *liveness,
                     struct ptx_statement *label)
{
    struct site *site = &state->sites[state->site_count];
    *site =
        (struct site){state->site_count++, label, calloc(state->register_count + 1, sizeof(bool))};
    if (site->live && label)
        ptx_live_after(liveness, label, site->live);
    return site->live;
}

static bool find_sites(struct thread_state *state, const struct ptx_liveness *liveness,
                       unsigned *writes, struct error *error)
{
    const struct checkpoint_plan *plan = state->plan;
    bool has_memory =
        add_site(state, liveness, plan->kernel->body.first) && add_site(state, liveness, NULL);
    for (unsigned i = 0; has_memory && i < plan->flow.block_count; i++)
        if (plan->blocks[i].is_checkpoint)
            has_memory = add_site(state, liveness, plan->flow.blocks[i].first);
    if (!has_memory)
        return error_set(error, "out of memory for the PTX");
    find_recipes(state, writes);
    const uint64_t local_words = find_locals(state);
    state->rows = FIRST_SAVED_ROW;
    for (unsigned number = FIRST_CHECKPOINT; number < state->site_count; number++) {
        uint64_t rows = FIRST_SAVED_ROW + local_words;
        for (unsigned i = 0; i < state->register_count; i++)
            if (state->sites[number].live[i] && !state->recipes[i].instruction)
                rows += words_of(plan->kernel->registers[i]);
        if (rows * ROW_BYTES > UNITS_PER_SM * UNIT_BYTES)
            return error_set(error, "its threads have too much local memory to save");
        state->rows = rows > state->rows ? (unsigned)rows : state->rows;
    }
    return true;
}

bool thread_state_find(struct thread_state *state, const struct checkpoint_plan *plan,
                       struct error *error)
{
    const size_t registers = plan->kernel->register_count + 1;
    *state = (struct thread_state){
        .plan = plan,
        .register_count = plan->kernel->register_count,
        .recipes = calloc(registers, sizeof *state->recipes),
        .scratch = calloc(registers, sizeof(bool)),
        .in_order = (const struct ptx_statement **)calloc(registers, sizeof(void *)),
        .locals =
            (const struct ptx_variable **)calloc(plan->module->variable_count + 1, sizeof(void *)),
        .sites = calloc(FIRST_CHECKPOINT + plan->checkpoint_count, sizeof *state->sites)};
    unsigned *writes = calloc(registers, sizeof *writes);
    struct ptx_liveness *liveness = ptx_liveness_build(&plan->flow, error);
    const bool found = state->recipes && state->scratch && state->in_order && state->locals &&
                               state->sites && writes && liveness
                           ? find_sites(state, liveness, writes, error)
                           : error_set(error, "out of memory for the PTX");
    ptx_liveness_free(liveness);
    free(writes);
    return found;
}

void thread_state_free(struct thread_state *state)
{
    for (unsigned i = 0; i < state->site_count; i++)
        free(state->sites[i].live);
    free(state->recipes);
    free(state->scratch);
    free((void *)state->in_order);
    free((void *)state->locals);
    free(state->sites);
}

/* Between a register and %ck_word<4>. */
static void emit_conversion(struct ptx_cursor *cursor, const struct ptx_register *reg,
                            bool to_words)
{
    const char *name = reg->name;
    switch (ptx_types[reg->type].bits) {
    case 1:
        ptx_emit(cursor,
                 to_words ? "selp.u32 %%ck_word0, 1, 0, %s;" : "setp.ne.u32 %s, %%ck_word0, 0;",
                 name);
        break;
    case 8:
        ptx_emit(cursor, to_words ? "cvt.u32.u8 %%ck_word0, %s;" : "cvt.u8.u32 %s, %%ck_word0;",
                 name);
        break;
    case 16:
        ptx_emit(cursor,
                 to_words ? "mov.b16 %%ck_t16, %s; cvt.u32.u16 %%ck_word0, %%ck_t16;"
                          : "cvt.u16.u32 %%ck_t16, %%ck_word0; mov.b16 %s, %%ck_t16;",
                 name);
        break;
    case 32:
        ptx_emit(cursor, to_words ? "mov.b32 %%ck_word0, %s;" : "mov.b32 %s, %%ck_word0;", name);
        break;
    case 64:
        ptx_emit(cursor,
                 to_words ? "mov.b64 {%%ck_word0, %%ck_word1}, %s;"
                          : "mov.b64 %s, {%%ck_word0, %%ck_word1};",
                 name);
        break;
    default:
        ptx_emit(cursor,
                 to_words ? "mov.b128 {%%ck_value, %%ck_address}, %s; mov.b64 {%%ck_word0, "
                            "%%ck_word1}, %%ck_value;"
                            "mov.b64 {%%ck_word2, %%ck_word3}, %%ck_address;"
                          : "mov.b64 %%ck_value, {%%ck_word0, %%ck_word1}; mov.b64 %%ck_address, "
                            "{%%ck_word2, %%ck_word3};"
                            "mov.b128 %s, {%%ck_value, %%ck_address};",
                 name);
    }
}

static void emit_word(struct ptx_cursor *cursor, const char *base, unsigned row, unsigned word,
                      unsigned transfer)
{
    if (transfer & TRANSFER_RESTORE)
        ptx_emit(cursor, "ld.global.u32 %%ck_word%u, [%s+%u];", word, base, row * ROW_BYTES);
    if (transfer & BROADCAST)
        ptx_emit(cursor, "shfl.sync.idx.b32 %%ck_word%1$u, %%ck_word%1$u, 0, 31, -1;", word);
    if (transfer & TRANSFER_SAVE)
        ptx_emit(cursor, "st.global.u32 [%s+%u], %%ck_word%u;", base, row * ROW_BYTES, word);
    if (transfer & TRANSFER_DIGEST)
        emit_mix(cursor, "%ck_sum", ptx_text(cursor->module, "%%ck_word%u", word));
}

static void emit_local(struct ptx_cursor *cursor, const struct ptx_variable *local, unsigned row,
                       unsigned transfer)
{
    struct ptx_statement *close =
        ptx_emit(cursor,
                 "{ .reg .b32 %%left; .reg .b64 %%from, %%to; mov.u32 %%left, %" PRIu64 ";"
                 "mov.u64 %%from, %s; mov.u64 %%to, %%ck_record; $ck_copy: }",
                 local->size / 4, local->name);
    if (!close)
        return;
    struct ptx_cursor loop = ptx_before(cursor->module, close);
    if (!(transfer & TRANSFER_RESTORE))
        ptx_emit(&loop, "ld.local.u32 %%ck_word0, [%%from];");
    emit_word(&loop, "%to", row, 0, transfer);
    if (transfer & TRANSFER_RESTORE)
        ptx_emit(&loop, "st.local.u32 [%%from], %%ck_word0;");
    ptx_emit(&loop,
             "add.u64 %%from, %%from, 4; add.u64 %%to, %%to, %d; sub.u32 %%left, %%left, 1;"
             "setp.ne.u32 %%ck_p, %%left, 0; @%%ck_p bra $ck_copy;",
             ROW_BYTES);
}

void emit_transfer(const struct thread_state *state, struct ptx_cursor *cursor,
                   const struct site *site, unsigned transfer)
{
    unsigned row = FIRST_SAVED_ROW;
    emit_mix(cursor, "%ck_sum", ptx_text(cursor->module, "%u", site->number));
    if (!site->label)
        return;
    for (const struct ptx_variable **local = state->locals; *local; local++) {
        if ((*local)->size > 0)
            emit_local(cursor, *local, row, transfer);
        row += (unsigned)((*local)->size / 4);
    }
    for (unsigned i = 0; i < state->register_count; i++) {
        const struct ptx_register *reg = state->plan->kernel->registers[i];
        if (!site->live[i] || state->recipes[i].instruction)
            continue;
        const bool is_common =
            (transfer & TRANSFER_RESTORE) && !state->plan->meets_apart && !state->plan->varies[i];
        if (!(transfer & TRANSFER_RESTORE))
            emit_conversion(cursor, reg, true);
        for (unsigned word = 0; word < words_of(reg); word++)
            emit_word(cursor, "%ck_record", row++, word, transfer | (is_common ? BROADCAST : 0));
        if (transfer & TRANSFER_RESTORE)
            emit_conversion(cursor, reg, false);
    }
}

void emit_clearing(const struct thread_state *state, struct ptx_cursor *cursor)
{
    for (unsigned i = 0; i < 4; i++)
        ptx_emit(cursor, "mov.u32 %%ck_word%u, 0;", i);
    for (unsigned i = 0; i < state->register_count; i++)
        if (state->sites[SITE_ENTRY].live[i])
            emit_conversion(cursor, state->plan->kernel->registers[i], false);
}
