/* The code inside a region: around its stores, its barriers and its assertions.
 *
 * %ck_places is a digest of the addresses that a thread has stored to. Under duplication %ck_values
 * is one of what it stored, and each store is read back, since a fault can strike on the way out.
 */
#include <inttypes.h>
#include <string.h>

#include "passes/checkpoint_plan.h"
#include "ptx/effects.h"

/* A write to global memory, whose address is in %ck_address and whose bytes are in %ck_word<4>. */
struct write {
    const struct checkpoint_plan *plan;
    struct ptx_statement *instruction;
    struct ptx_cursor before, after;
    unsigned bytes, words;
};

void emit_mix(struct ptx_cursor *cursor, const char *digest, const char *word)
{
    ptx_emit(cursor, "shf.l.wrap.b32 %1$s, %1$s, %1$s, %3$d; mad.lo.u32 %1$s, %1$s, %4$d, %2$s;",
             digest, word, MIX_ROTATION, MIX_FACTOR);
}

const char *guard_operand(struct ptx_module *module, const struct ptx_statement *instruction)
{
    return instruction->guard ? ptx_text(module, "%s%s", instruction->guard_negated ? "!" : "",
                                         instruction->guard->name)
                              : "%ck_true";
}

/* Leaves one element of the stored value in %ck_value. */
static void emit_element(struct write *write, const struct ptx_operand *element)
{
    const enum ptx_type type = write->instruction->form->types[0];
    const char *text = ptx_operand_text(write->plan->module, element);
    const unsigned bits =
        element->kind == PTX_OPERAND_REGISTER ? ptx_types[element->reg->type].bits : 0;
    if (element->kind >= PTX_OPERAND_INTEGER && element->kind <= PTX_OPERAND_F64)
        ptx_emit(&write->before, "mov.b64 %%ck_value, %#" PRIx64 ";", ptx_immediate(element, type));
    else if (bits == 16 || bits == 32)
        ptx_emit(&write->before,
                 "mov.b%1$u %%ck_t%1$u, %2$s; cvt.u64.u%1$u %%ck_value, %%ck_t%1$u;", bits, text);
    else
        ptx_emit(&write->before, "%s %%ck_value, %s;", bits == 8 ? "cvt.u64.u8" : "mov.b64", text);
}

static void emit_words(struct write *write)
{
    const struct ptx_operand *value = ptx_address(write->instruction, 0) + 1;
    const unsigned bits = ptx_types[write->instruction->form->types[0]].bits;
    for (unsigned i = 0; i < write->instruction->form->vector; i++) {
        const unsigned word = i * bits / 32;
        emit_element(write, value->count ? &value->elements[i] : value);
        if (bits == 64)
            ptx_emit(&write->before, "mov.b64 {%%ck_word%u, %%ck_word%u}, %%ck_value;", word,
                     word + 1);
        else if (bits == 32)
            ptx_emit(&write->before, "cvt.u32.u64 %%ck_word%u, %%ck_value;", word);
        else
            ptx_emit(&write->before,
                     "cvt.u32.u64 %%ck_t32, %%ck_value; bfi.b32 %%ck_word%u, %%ck_t32, %s, %u, %u;",
                     word, i * bits % 32 ? ptx_text(write->plan->module, "%%ck_word%u", word) : "0",
                     i * bits % 32, bits);
    }
}

/* Loads the bytes at the write's address into the registers `name`0 and up. */
static void emit_load(const struct write *write, struct ptx_cursor *cursor, const char *prefix,
                      const char *name)
{
    if (write->words == 4)
        ptx_emit(cursor, "%1$s.global.v4.u32 {%2$s0, %2$s1, %2$s2, %2$s3}, [%%ck_address];", prefix,
                 name);
    else if (write->words == 2)
        ptx_emit(cursor, "%1$s.global.v2.u32 {%2$s0, %2$s1}, [%%ck_address];", prefix, name);
    else
        ptx_emit(cursor, "%s.global.u%u %s0, [%%ck_address];", prefix, 8 * write->bytes, name);
}

/* Appends two words. An entry past the log's end is dropped, which the gate sees from the count. */
static void emit_entry(struct write *write, unsigned kind, const char *name, unsigned first_word)
{
    struct ptx_module *module = write->plan->module;
    const char *high = write->words > 1 ? ptx_text(module, "%s%u", name, first_word + 1) : "0";
    ptx_emit(&write->before,
             "{ .reg .pred %%far, %%fits; .reg .b32 %%index, %%near, %%all, %%low, %%high, "
             "%%check, %%part, %%second;"
             ".reg .b64 %%head, %%log, %%spill;"
             "atom.shared.add.u32 %%index, [" BLOCK_SYMBOL "+%1$zu], 1;"
             "ld.shared.v2.u32 {%%near, %%all}, [" BLOCK_SYMBOL "+%2$zu];"
             "ld.shared.v2.u64 {%%log, %%spill}, [" BLOCK_SYMBOL "+%3$zu];"
             "setp.ge.u32 %%far, %%index, %%near; setp.lt.u32 %%fits, %%index, %%all;"
             "selp.b64 %%log, %%spill, %%log, %%far; mad.wide.u32 %%log, %%index, %4$d, %%log;"
             "add.u64 %%head, %%ck_address, %5$" PRIu64 "; mov.b64 {%%low, %%high}, %%head;"
             "mov.b32 %%second, %8$s; xor.b32 %%check, %%low, %%high;"
             "xor.b32 %%check, %%check, %6$s%7$u; xor.b32 %%check, %%check, %%second;"
             "shr.u32 %%part, %%check, %9$d; xor.b32 %%check, %%check, %%part;"
             "shr.u32 %%part, %%check, %10$d; xor.b32 %%check, %%check, %%part;"
             "xor.b32 %%check, %%check, %11$d; mad.lo.u32 %%high, %%check, %12$u, %%high;"
             "@%%fits st.global.v4.u32 [%%log], {%6$s%7$u, %%second, %%low, %%high};"
             "@!%%fits st.shared.u32 [" BLOCK_SYMBOL
             "+%1$zu], 0x80000000; }", /* so that it cannot wrap */
             BLOCK_FIELD(entries), BLOCK_FIELD(capacities), BLOCK_FIELD(logs), ENTRY_BYTES,
             ((uint64_t)kind << KIND_SHIFT) + sizeof(uint32_t) * first_word, name, first_word, high,
             2 * CHECK_BITS, CHECK_BITS, CHECK_SALT, 1U << (CHECK_SHIFT - 32));
}

/* With the old value at hand, a damaged store can be told from one that landed elsewhere. */
static void emit_check_of_logged(struct write *write)
{
    emit_load(write, &write->after, "ld.relaxed.gpu", "%ck_seen");
    for (unsigned i = 0; i < write->words; i++)
        ptx_emit(&write->after,
                 i ? "setp.ne.or.u32 %%ck_p, %%ck_seen%1$u, %%ck_word%1$u, %%ck_p;"
                     "setp.eq.and.u32 %%ck_q, %%ck_seen%1$u, %%ck_old%1$u, %%ck_q;"
                   : "setp.ne.u32 %%ck_p, %%ck_seen%1$u, %%ck_word%1$u;"
                     "setp.eq.u32 %%ck_q, %%ck_seen%1$u, %%ck_old%1$u;",
                 i);
    ptx_emit(&write->after, "and.pred %%ck_q, %%ck_q, %%ck_p; @%%ck_q mov.u32 %%ck_lost, 1;");
    checkpoint_report_fault(&write->after, "%ck_p");
}

/* The comparison is left to the next store or the gate, so that nothing waits for this load. */
static void emit_late_check(struct write *write, const char *guard)
{
    for (unsigned i = 0; i < write->words; i++)
        ptx_emit(&write->after,
                 "xor.b32 %%ck_t32, %%ck_meant%1$u, %%ck_landed%1$u; or.b32 %%ck_lost, %%ck_lost, "
                 "%%ck_t32;"
                 "%2$smov.b32 %%ck_meant%1$u, %%ck_word%1$u;",
                 i, guard);
    emit_load(write, &write->after, ptx_text(write->plan->module, "%sld.relaxed.gpu", guard),
              "%ck_landed");
}

static void emit_digest_of_address(struct write *write, const char *digest)
{
    ptx_emit(&write->before,
             "mov.b64 {%%ck_t32, %%ck_u32}, %%ck_address; xor.b32 %%ck_t32, %%ck_t32, %%ck_u32;");
    emit_mix(&write->before, digest, "%ck_t32");
}

static void track_store(struct write *write)
{
    const struct checkpoint_plan *plan = write->plan;
    const bool logs = is_logged(plan, plan->effects[write->instruction->index]);
    emit_digest_of_address(write, "%ck_places");
    if (checks_loads(plan))
        emit_stamp(&write->before);
    if (logs) {
        emit_load(write, &write->before, "ld", "%ck_old");
        for (unsigned word = 0; word < write->words; word += 2)
            emit_entry(write, (unsigned)__builtin_ctz(write->bytes | 8), "%ck_old", word);
    }
    if (plan->is_dry_at_first) {
        const struct ptx_statement *test =
            ptx_emit(&write->before, "setp.ne.u32 %%ck_p, %%ck_is_storing, 0;");
        write->instruction->guard = test ? test->operands->reg : NULL;
        write->instruction->guard_negated = false;
    }
    if (plan->detector == DETECT_DUPLICATE && logs)
        emit_check_of_logged(write);
    else if (plan->detector == DETECT_DUPLICATE)
        emit_late_check(write, plan->is_dry_at_first ? "@%ck_p " : "");
}

static void defer_write(struct write *write)
{
    const struct checkpoint_plan *plan = write->plan;
    const char *form = deferred_form(plan->module, write->instruction);
    unsigned kind = 0;
    while (kind + 1 < plan->deferred_form_count && strcmp(plan->deferred_forms[kind], form) != 0)
        kind++;
    if (plan->detector == DETECT_DUPLICATE)
        emit_digest_of_address(write, "%ck_values");
    emit_entry(write, FIRST_DEFERRED_KIND + kind, "%ck_word", 0);
    ptx_remove(write->instruction);
}

/* Leaves it in %ck_address. Returns whether that is a generic address. */
static bool emit_address(struct ptx_cursor *cursor, const struct ptx_statement *instruction,
                         const struct ptx_operand *address)
{
    const struct ptx_operand *base = address->elements;
    ptx_emit(cursor, "mov.u64 %%ck_address, %s; add.s64 %%ck_address, %%ck_address, %" PRId64 ";",
             base->kind == PTX_OPERAND_REGISTER   ? base->reg->name
             : base->kind == PTX_OPERAND_VARIABLE ? base->variable->name
                                                  : "0",
             address->value);
    return instruction->form->space == PTX_SPACE_GENERIC && base->kind != PTX_OPERAND_VARIABLE;
}

static void track_load(const struct checkpoint_plan *plan, struct ptx_statement *load)
{
    struct ptx_cursor before = ptx_before(plan->module, load);
    if (emit_address(&before, load, global_source(load)))
        ptx_emit(&before, "isspacep.global %%ck_p, %%ck_address;"
                          "@%%ck_p cvta.to.global.u64 %%ck_address, %%ck_address;");
    emit_check_of_stamp(&before, load);
}

/* Sends a write past the added code when its guard is false, or its address is not global. */
static void emit_bypass(struct write *write)
{
    struct ptx_module *module = write->plan->module;
    struct ptx_statement *at = write->instruction;
    const bool is_generic = at->form->space == PTX_SPACE_GENERIC;
    struct ptx_statement *end =
        at->guard || is_generic ? ptx_emit(&write->after, "$ck_past%u:", at->index) : NULL;
    write->before = ptx_before(module, at);
    if (end)
        write->after = ptx_before(module, end);
    if (at->guard)
        ptx_emit(&write->before, "@%s%s bra $ck_past%u;", at->guard_negated ? "" : "!",
                 at->guard->name, at->index);
    at->guard = NULL;
    if (!emit_address(&write->before, at, ptx_address(at, 0)))
        return;
    ptx_emit(&write->before,
             "isspacep.global %%ck_p, %%ck_address; @!%%ck_p %s @!%%ck_p bra $ck_past%u;"
             "cvta.to.global.u64 %%ck_address, %%ck_address;",
             ptx_instruction_text(module, at), at->index);
}

static void track_write(const struct checkpoint_plan *plan, struct ptx_statement *instruction)
{
    const unsigned bytes =
        instruction->form->vector * ptx_types[instruction->form->types[0]].bits / 8;
    struct write write = {.plan = plan,
                          .instruction = instruction,
                          .after = ptx_after(plan->module, instruction),
                          .bytes = bytes,
                          .words = (bytes + 3) / 4};
    const bool defers = plan->effects[instruction->index] == EFFECT_DEFERRED;
    emit_bypass(&write);
    if (defers || plan->detector == DETECT_DUPLICATE)
        emit_words(&write);
    for (unsigned i = 0; i < write.words && plan->detector == DETECT_DUPLICATE; i++)
        emit_mix(&write.before, "%ck_values", ptx_text(plan->module, "%%ck_word%u", i));
    if (defers)
        defer_write(&write);
    else
        track_store(&write);
}

/* Lanes that wait in a gate answer the others' roll calls, until those come to a barrier too. */
void emit_wait_for_lanes(struct ptx_cursor *cursor)
{
    ptx_emit(cursor,
             "{ .reg .b32 %%present; $ck_roll_call: vote.sync.ballot.b32 %%present, !%%ck_true, -1;"
             "setp.ne.u32 %%ck_p, %%present, 0; @%%ck_p bra $ck_roll_call; }");
}

/* Lanes that have left would not be waited for, but those in a gate would. So a mask that names all
 * lanes is cut down to those that answer a roll call. Any other is cut down in shared memory. */
static void track_mask(const struct checkpoint_plan *plan, struct ptx_statement *instruction)
{
    struct ptx_operand *mask = member_mask(instruction);
    struct ptx_cursor before = ptx_before(plan->module, instruction);
    ptx_emit(&before, "mov.b32 %%ck_mask, %s; setp.eq.and.u32 %%ck_p, %%ck_mask, -1, %s;",
             ptx_operand_text(plan->module, mask), guard_operand(plan->module, instruction));
    if (may_name_part_of_warp(instruction))
        emit_step(&before, "call_roll");
    const struct ptx_statement *call =
        ptx_emit(&before, "@%%ck_p vote.sync.ballot.b32 %%ck_mask, %%ck_true, -1;");
    if (call)
        *mask = call->operands[0];
}

/* Threads in a gate take part in the kernel's own barriers, and know them by this count. */
static void emit_count_of_barrier(struct ptx_cursor *cursor)
{
    ptx_emit(cursor,
             "add.u32 %%ck_barriers, %%ck_barriers, 1; st.shared.u32 [" BLOCK_SYMBOL
             "+%zu], %%ck_barriers;",
             BLOCK_FIELD(barriers));
}

static void emit_own_barrier(const struct checkpoint_plan *plan, struct ptx_cursor *cursor)
{
    if (plan->warps_part)
        emit_wait_for_lanes(cursor);
    emit_count_of_barrier(cursor);
    ptx_emit(cursor, "barrier.sync 0;");
}

/* A reduction is counted in shared memory, where threads in a gate have no vote. */
static void emit_reduction(const struct checkpoint_plan *plan, struct ptx_cursor *cursor,
                           const struct ptx_statement *barrier)
{
    const bool is_and = ptx_has(barrier->form, PTX_MOD_AND);
    const char *result = ptx_operand_text(plan->module, &barrier->operands[0]);
    ptx_emit(cursor,
             "setp.eq.and.u32 %%ck_q, 0, 0, %s; selp.s32 %%ck_u32, %d, %d, %%ck_q;"
             "red.shared.add.s32 [" BLOCK_SYMBOL "+%zu], %%ck_u32;",
             ptx_operand_text(plan->module, &barrier->operands[2]), !is_and, is_and,
             BLOCK_FIELD(votes));
    emit_own_barrier(plan, cursor);
    ptx_emit(cursor, "ld.shared.u32 %%ck_t32, [" BLOCK_SYMBOL "+%zu];", BLOCK_FIELD(votes));
    emit_own_barrier(plan, cursor);
    ptx_emit(cursor,
             "neg.s32 %%ck_u32, %%ck_u32; red.shared.add.s32 [" BLOCK_SYMBOL "+%zu], %%ck_u32;",
             BLOCK_FIELD(votes));
    if (ptx_has(barrier->form, PTX_MOD_POPC))
        ptx_emit(cursor, "mov.u32 %s, %%ck_t32;", result);
    else
        ptx_emit(cursor, "setp.%s.u32 %s, %%ck_t32, 0;", is_and ? "eq" : "ne", result);
}

static void track_barrier(const struct checkpoint_plan *plan, struct ptx_statement *barrier,
                          bool is_shorthanded)
{
    struct ptx_cursor cursor = ptx_before(plan->module, barrier);
    if (barrier->guard) {
        struct ptx_statement *end = ptx_emit(
            &cursor, "@%1$s%2$s bra $ck_past%3$u; $ck_past%3$u:", barrier->guard_negated ? "" : "!",
            barrier->guard->name, barrier->index);
        cursor = end ? ptx_before(plan->module, end) : cursor;
    }
    if (!is_shorthanded)
        emit_count_of_barrier(&cursor);
    else if (ptx_has(barrier->form, PTX_MOD_RED))
        emit_reduction(plan, &cursor, barrier);
    else
        emit_own_barrier(plan, &cursor);
    if (is_shorthanded)
        ptx_remove(barrier);
}

static void track_assertion(const struct checkpoint_plan *plan, struct ptx_statement *mark)
{
    struct ptx_cursor cursor = ptx_before(plan->module, mark);
    ptx_emit(&cursor,
             "mov.u32 %%ck_t32, %s; setp.ne.and.u32 %%ck_p, %%ck_t32, 0, %s;"
             "@%%ck_p st.shared.u32 [" BLOCK_SYMBOL "+%zu], %%ck_t32;",
             ptx_operand_text(plan->module, &mark->operands[1]), guard_operand(plan->module, mark),
             BLOCK_FIELD(failed));
    ptx_remove(mark);
}

void checkpoint_report_fault(struct ptx_cursor *cursor, const char *condition)
{
    ptx_emit(cursor, "@%s st.shared.u32 [" BLOCK_SYMBOL "+%zu], %u;", condition,
             BLOCK_FIELD(failed), FAILED_WITHOUT_LINE);
}

void track_instruction(const struct checkpoint_plan *plan, struct ptx_statement *instruction)
{
    const bool is_shorthanded =
        plan->blocks[plan->flow.block_of[instruction->index]].is_shorthanded;
    if (plan->effects[instruction->index] != EFFECT_NONE)
        track_write(plan, instruction);
    else if (may_see_other_blocks(plan, plan->sources[instruction->index]))
        track_load(plan, instruction);
    else if (is_block_barrier(instruction) && plan->counts_barriers)
        track_barrier(plan, instruction, is_shorthanded);
    else if (is_shorthanded && member_mask(instruction))
        track_mask(plan, instruction);
    else if (is_mark(instruction, ASSERT_MARK))
        track_assertion(plan, instruction);
    else if (is_mark(instruction, CHECKPOINT_MARK))
        ptx_remove(instruction);
}
