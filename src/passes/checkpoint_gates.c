/* The code between regions. Each checkpoint and the exit have a gate. All gates share one way back,
 * which undoes the region and sends each thread to where it last saved. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "passes/checkpoint_thread.h"
#include "passes/kernel_name.h"
#include "ptx/effects.h"
#include "ptx/flatten.h"

#define REPORTS_MARK "$ck_wants_reports"

extern const char checkpoint_steps[];

struct gates {
    const struct checkpoint_plan *plan;
    struct thread_state thread;
    const char *shared_span; /* code that sets %ck_shared_begin and %ck_shared_end */
    bool has_shared, copies_async;
    bool duplicates;
};

/* The body of the step's kernel, whose one ret becomes a jump to its end. */
static const char *step_text(struct ptx_module *module, const char *name)
{
    const char *entry = strstr(checkpoint_steps, ptx_text(module, " step_%s(", name));
    const char *body = strstr(entry, "\n{");
    const char *ret = strstr(body, "\tret;");
    const char *rest = ret + strlen("\tret;");
    return ptx_text(module, "%.*s bra $ck_step_end; %.*s\n$ck_step_end: }", (int)(ret - body), body,
                    (int)(strstr(rest, "\n}") - rest), rest);
}

void emit_step(struct ptx_cursor *cursor, const char *name)
{
    ptx_emit(cursor, "%s", step_text(cursor->module, name));
}

static void emit_sweep(const struct gates *gates, struct ptx_cursor *cursor, const char *name)
{
    if (gates->has_shared)
        ptx_emit(cursor, "%s %s", gates->shared_span, step_text(cursor->module, name));
}

static void note_shared(struct gates *gates, const struct ptx_variable *variable)
{
    struct ptx_module *module = gates->plan->module;
    const char *move = ptx_text(module, "mov.u32 %%ck_t32, %s;", variable->name);
    if (strstr(gates->shared_span, move))
        return;
    gates->has_shared = true;
    gates->shared_span = ptx_text(module,
                                  "%s%s and.b32 %%ck_u32, %%ck_t32, -16; min.u32 "
                                  "%%ck_shared_begin, %%ck_shared_begin, %%ck_u32;"
                                  "mov.u32 %%ck_u32, %s; add.u32 %%ck_t32, %%ck_t32, %%ck_u32;"
                                  "max.u32 %%ck_shared_end, %%ck_shared_end, %%ck_t32;",
                                  gates->shared_span, move,
                                  variable->size ? ptx_text(module, "%" PRIu64, variable->size)
                                                 : "%dynamic_smem_size");
}

static void survey(struct gates *gates)
{
    gates->shared_span = "mov.u32 %ck_shared_begin, -1; mov.u32 %ck_shared_end, 0;";
    for (const struct ptx_statement *at = gates->plan->kernel->body.first; at; at = at->next) {
        for (unsigned i = 0; at->kind == PTX_INSTRUCTION && i < at->operand_count; i++) {
            const struct ptx_variable *shared = ptx_variable_in(&at->operands[i], PTX_SPACE_SHARED);
            if (shared && gates->plan->checkpoint_count > 0)
                note_shared(gates, shared);
            gates->copies_async |= at->form->opcode == PTX_OP_CP;
        }
    }
    if (!gates->has_shared)
        gates->shared_span = "mov.u32 %ck_shared_begin, 0; mov.u32 %ck_shared_end, 0;";
}

static void emit_declarations(const struct gates *gates, struct ptx_cursor *cursor,
                              const char *name)
{
    const struct checkpoint_plan *plan = gates->plan;
    ptx_emit(cursor,
             ".reg .pred %%ck_p, %%ck_q, %%ck_true, %%ck_others_run; .reg .b16 %%ck_t16;"
             ".reg .b32 %%ck_t32, %%ck_u32, %%ck_word<4>, %%ck_old<4>, %%ck_seen<4>, "
             "%%ck_meant<4>, %%ck_landed<4>,"
             " %%ck_barriers, %%ck_lost, %%ck_places, %%ck_values, %%ck_is_storing, "
             "%%ck_is_second_run, %%ck_sum, "
             "%%ck_checksum,"
             " %%ck_shared_begin, %%ck_shared_end, %%ck_entries, %%ck_again, %%ck_site, %%ck_kind,"
             " %%ck_rows, %%ck_logs, %%ck_duplicates, %%ck_watches_damage, %%ck_order, %%ck_races, "
             "%%ck_mask;"
             ".reg .b64 %%ck_address, %%ck_value, %%ck_record, %%ck_name;"
             "setp.eq.u32 %%ck_true, 0, 0; mov.u32 %%ck_rows, %u; mov.u32 %%ck_logs, %d; mov.u32 "
             "%%ck_duplicates, %d;"
             "mov.u32 %%ck_watches_damage, %d; mov.u32 %%ck_order, %d; mov.u32 "
             "%%ck_is_storing, %d; mov.u32 %%ck_races, %d; mov.u64 %%ck_name, %s; %s",
             gates->thread.rows, has_undo_log(plan) || plan->has_effect[EFFECT_DEFERRED],
             gates->duplicates, plan->watches_damage, plan->order, !plan->is_dry_at_first,
             !checks_loads(plan) ? RACES_IMPOSSIBLE
             : plan->is_marked   ? RACES_FATAL
                                 : RACES_REPORTED,
             name, plan->detector == DETECT_REPORTED ? REPORTS_MARK ":" : "");
}

bool checkpoint_wants_reports(const struct ptx_function *kernel)
{
    for (const struct ptx_statement *at = kernel->body.first; at; at = at->next)
        if (at->kind == PTX_LABEL && strcmp(at->text, REPORTS_MARK) == 0)
            return true;
    return false;
}

static void emit_region_start(const struct gates *gates, struct ptx_cursor *cursor)
{
    ptx_emit(cursor, "mov.u32 %%ck_places, 0; mov.u32 %%ck_values, 0; mov.u32 %%ck_lost, 0;"
                     "mov.u32 %%ck_barriers, 0;");
    if (gates->plan->keeps_rolls)
        emit_step(cursor, "clear_roll");
    for (unsigned i = 0; gates->duplicates && i < 4; i++)
        ptx_emit(cursor, "mov.u32 %%ck_meant%1$u, 0; mov.u32 %%ck_landed%1$u, 0;", i);
}

/* Until a barrier is not one of the kernel's own. */
static void emit_passing_of_barriers(const struct gates *gates, struct ptx_cursor *cursor)
{
    struct ptx_statement *close = ptx_emit(cursor, "{ $ck_pass: }");
    struct ptx_cursor loop = close ? ptx_before(cursor->module, close) : *cursor;
    if (gates->plan->warps_part)
        emit_wait_for_lanes(&loop);
    if (gates->plan->counts_barriers)
        ptx_emit(&loop,
                 "add.u32 %%ck_barriers, %%ck_barriers, 1; barrier.sync 0;"
                 "ld.volatile.shared.u32 %%ck_t32, [" BLOCK_SYMBOL
                 "+%zu]; sub.u32 %%ck_t32, %%ck_t32, %%ck_barriers;"
                 "setp.ge.s32 %%ck_p, %%ck_t32, 0; @%%ck_p bra $ck_pass;",
                 BLOCK_FIELD(barriers));
}

static void emit_meeting(const struct gates *gates, struct ptx_cursor *cursor, bool is_exit)
{
    const bool may_be_mixed = gates->plan->meets_apart && gates->plan->checkpoint_count > 0;
    if (gates->copies_async)
        ptx_emit(cursor, "cp.async.wait_all;");
    if (may_be_mixed && !is_exit)
        ptx_emit(cursor, "st.shared.u8 [" BLOCK_SYMBOL "+%zu], 1;", BLOCK_FIELD(some_go_on));
    if (gates->plan->keeps_rolls)
        emit_step(cursor, "go_absent");
    emit_passing_of_barriers(gates, cursor);
    ptx_emit(cursor, GATE_BARRIER "mov.u32 %%ck_t32, 0;");
    if (may_be_mixed && is_exit)
        ptx_emit(cursor, "ld.shared.u8 %%ck_t32, [" BLOCK_SYMBOL "+%zu];", BLOCK_FIELD(some_go_on));
    ptx_emit(cursor, "setp.ne.u32 %%ck_others_run, %%ck_t32, 0;");
}

/* Emits a jump over what the returned cursor is given, for an exit that ends the whole block. */
static struct ptx_cursor unless_block_ends(struct ptx_cursor *cursor, const struct site *site,
                                           const char *name)
{
    struct ptx_statement *end =
        site->label ? NULL
                    : ptx_emit(cursor, "@!%%ck_others_run bra.uni $ck_%1$s; $ck_%1$s:", name);
    return end ? ptx_before(cursor->module, end) : *cursor;
}

static void emit_digest(const struct gates *gates, struct ptx_cursor *cursor,
                        const struct site *site)
{
    for (unsigned i = 0; i < 4; i++)
        ptx_emit(cursor,
                 "xor.b32 %%ck_t32, %%ck_meant%1$u, %%ck_landed%1$u; or.b32 %%ck_lost, %%ck_lost, "
                 "%%ck_t32;",
                 i);
    ptx_emit(cursor, "mov.u32 %%ck_sum, 0;");
    struct ptx_cursor shared = unless_block_ends(cursor, site, "digested");
    emit_sweep(gates, &shared, "digest_shared");
    emit_transfer(&gates->thread, cursor, site, TRANSFER_DIGEST);
    ptx_emit(cursor, "mov.u32 %%ck_checksum, %%ck_sum;");
    emit_mix(cursor, "%ck_values", "%ck_sum");
    emit_mix(cursor, "%ck_values", "%ck_places");
}

static void emit_deferred(const struct checkpoint_plan *plan, struct ptx_cursor *cursor)
{
    const char *step = step_text(plan->module, "make_deferred");
    const char *hole = strstr(step, "%ck_kind");
    const char *rest = hole ? strchr(hole, ';') + 1 : step;
    const char *effects = "cvt.u32.u64 %ck_t32, %ck_value; cvt.u16.u64 %ck_t16, %ck_value;";
    for (unsigned i = 0; i < plan->deferred_form_count; i++) {
        const char *form = plan->deferred_forms[i];
        const char *width = strrchr(form, '.');
        effects = ptx_text(plan->module,
                           "%s setp.eq.u32 %%ck_p, %%ck_kind, %u; @%%ck_p %s [%%ck_address], %s;",
                           effects, FIRST_DEFERRED_KIND + i, form,
                           strstr(width, "64")                          ? "%ck_value"
                           : strstr(width, "32") || strstr(width, "x2") ? "%ck_t32"
                                                                        : "%ck_t16");
    }
    ptx_emit(cursor, "%.*s%s%s", (int)(rest - step), step, effects, rest);
}

/* Under duplication the checksum is the digest that both runs agreed on. */
static void emit_save(const struct gates *gates, struct ptx_cursor *cursor, const struct site *site)
{
    ptx_emit(cursor, "mov.u32 %%ck_sum, 0;");
    emit_sweep(gates, cursor, "save_shared");
    emit_step(cursor, "locate");
    emit_transfer(&gates->thread, cursor, site,
                  TRANSFER_SAVE | (gates->duplicates ? 0 : TRANSFER_DIGEST));
    ptx_emit(cursor, "st.global.u32 [%%ck_record+%d], %u; st.global.u32 [%%ck_record+%d], %s;",
             ROW_SITE * ROW_BYTES, site->number, ROW_CHECKSUM * ROW_BYTES,
             gates->duplicates ? "%ck_checksum" : "%ck_sum");
    emit_step(cursor, "seal");
    if (gates->plan->is_dry_at_first)
        ptx_emit(cursor, "mov.u32 %%ck_is_storing, 0;");
    ptx_emit(cursor, "$ck_resume%u:", site->number);
    emit_recipes(&gates->thread, cursor, site, false);
    emit_region_start(gates, cursor);
}

static bool saves_at(const struct gates *gates, const struct site *site)
{
    return site->label || (gates->plan->meets_apart && gates->plan->checkpoint_count > 0);
}

static void emit_gate(const struct gates *gates, struct ptx_cursor *cursor, const struct site *site)
{
    const struct checkpoint_plan *plan = gates->plan;
    emit_meeting(gates, cursor, !site->label);
    if (gates->duplicates)
        emit_digest(gates, cursor, site);
    if (plan->watches_damage)
        emit_step(cursor, "find_damage");
    emit_step(cursor, "judge");
    ptx_emit(cursor, "setp.ne.u32 %%ck_p, %%ck_again, 0; @%%ck_p bra.uni $ck_roll_back;");
    if (plan->has_effect[EFFECT_DEFERRED])
        emit_deferred(plan, cursor);
    if (saves_at(gates, site)) {
        struct ptx_cursor save = unless_block_ends(cursor, site, "block_ends");
        emit_save(gates, &save, site);
        if (!site->label)
            ptx_emit(&save, "bra " PTX_FLAT_EXIT ";");
    }
    if (!site->label)
        emit_step(cursor, "leave");
}

static void emit_restore(const struct gates *gates, struct ptx_cursor *cursor,
                         const struct site *site)
{
    const char *jump = gates->plan->meets_apart ? "bra" : "bra.uni";
    struct ptx_statement *end =
        ptx_emit(cursor,
                 "setp.ne.u32 %%ck_p, %%ck_site, %1$u; @%%ck_p %2$s $ck_not_site%1$u;"
                 "$ck_not_site%1$u:",
                 site->number, jump);
    struct ptx_cursor inside = end ? ptx_before(cursor->module, end) : *cursor;
    emit_transfer(&gates->thread, &inside, site, TRANSFER_RESTORE | TRANSFER_DIGEST);
    emit_step(&inside, "trust_backup");
    emit_recipes(&gates->thread, &inside, site, true);
    ptx_emit(&inside, "%s $ck_resume%u;", jump, site->number);
}

static void emit_way_back(const struct gates *gates, struct ptx_cursor *cursor)
{
    if (has_undo_log(gates->plan))
        emit_step(cursor, "undo");
    emit_step(cursor, "retry");
    if (gates->plan->is_dry_at_first)
        ptx_emit(cursor, "mov.u32 %%ck_is_storing, %%ck_is_second_run;");
    if (gates->plan->checkpoint_count == 0) {
        ptx_emit(cursor, "bra.uni $ck_resume%d;", SITE_ENTRY);
        return;
    }
    ptx_emit(
        cursor,
        "setp.eq.u32 %%ck_p, %%ck_again, 0; @%%ck_p bra.uni $ck_resume%d; mov.u32 %%ck_sum, 0;",
        SITE_ENTRY);
    emit_sweep(gates, cursor, "restore_shared");
    emit_step(cursor, "locate");
    for (unsigned number = SITE_EXIT; number < gates->thread.site_count; number++)
        if (saves_at(gates, &gates->thread.sites[number]))
            emit_restore(gates, cursor, &gates->thread.sites[number]);
    ptx_emit(cursor, "st.shared.u8 [" BLOCK_SYMBOL "+%zu], %d; bra $ck_fail;", BLOCK_FIELD(failure),
             FAILURE_DAMAGED_BACKUP);
}

/* Returns the name of a new variable that holds it. */
static const char *emit_own_name(const struct checkpoint_plan *plan)
{
    struct ptx_module *module = plan->module;
    const struct kernel_name name = kernel_name_of(plan->kernel->name);
    const char *variable = ptx_text(module, "cushion_kernel_name%u", plan->kernel->index);
    const char *bytes = "";
    size_t length = 0;
    for (; length + 1 < FAILED_NAME_SIZE && name.text[length] && name.text[length] != '$'; length++)
        bytes = ptx_text(module, "%s%u, ", bytes, (unsigned char)name.text[length]);
    struct ptx_cursor top = ptx_at_top(module);
    ptx_emit(&top, ".global .b8 %s[%zu] = {%s0};", variable, length + 1, bytes);
    return variable;
}

static void emit_all(const struct gates *gates, struct ptx_statement **instructions)
{
    const struct checkpoint_plan *plan = gates->plan;
    struct ptx_module *module = plan->module;
    struct ptx_statement *exit = plan->kernel->body.last->previous; /* its ret */
    repeat_folded_recipes(&gates->thread, instructions);
    struct ptx_cursor start = ptx_flat_start(module, plan->kernel);
    emit_declarations(gates, &start, emit_own_name(plan));
    struct ptx_cursor end = ptx_after(module, exit);
    ptx_emit(&end, "$ck_fail: %s trap; $ck_roll_back:", step_text(module, "fail"));

    ptx_emit(&start, "%s %s $ck_resume%d:", gates->shared_span, step_text(module, "enter"),
             SITE_ENTRY);
    emit_region_start(gates, &start);
    emit_clearing(&gates->thread, &start);
    for (unsigned number = SITE_EXIT; number < gates->thread.site_count; number++) {
        const struct site *site = &gates->thread.sites[number];
        struct ptx_cursor here =
            site->label ? ptx_after(module, site->label) : ptx_before(module, exit);
        emit_gate(gates, &here, site);
    }
    emit_way_back(gates, &end);

    struct error ignored; /* it stays with the module */
    if (!ptx_edits_succeeded(module, &ignored))
        return;
    /* Where all threads meet at the same instruction, ptxas need not provide for others. */
    for (struct ptx_statement *at = plan->kernel->body.first; at && !plan->meets_apart;
         at = at->next)
        if (is_block_barrier(at) && at->index == 0 && at->form->opcode == PTX_OP_BARRIER)
            ptx_set_mnemonic(module, at,
                             ptx_text(module, "bar%s", at->form->text + strlen("barrier")));
    for (struct ptx_statement **each = instructions; *each; each++)
        track_instruction(plan, *each);
    for (struct ptx_statement *at = plan->kernel->body.first; at; at = at->next)
        at->is_scaffolding = true;
    for (struct ptx_statement **each = instructions; *each; each++)
        (*each)->is_scaffolding = false;
}

bool add_gates(struct checkpoint_plan *plan, struct error *error)
{
    struct gates gates = {.plan = plan, .duplicates = plan->detector == DETECT_DUPLICATE};
    struct ptx_statement **instructions =
        (struct ptx_statement **)calloc(plan->kernel->statement_count + 1, sizeof(void *));
    const bool found = thread_state_find(&gates.thread, plan, error) &&
                       (instructions || error_set(error, "out of memory for the PTX"));
    if (found) {
        size_t count = 0;
        for (struct ptx_statement *at = plan->kernel->body.first; at; at = at->next)
            if (at->kind == PTX_INSTRUCTION)
                instructions[count++] = at;
        plan->thread_bytes = (gates.thread.rows - FIRST_SAVED_ROW) * sizeof(uint32_t);
        survey(&gates);
        emit_all(&gates, instructions);
        ptx_renumber(plan->kernel);
    }
    thread_state_free(&gates.thread);
    free((void *)instructions);
    return found;
}
