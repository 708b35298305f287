/* The code around one instruction: whether a fault fires there, and what it does to the value. */
#include <inttypes.h>
#include <math.h>

#include "passes/checkpoint.h"
#include "passes/faulty_code.h"
#include "passes/injection_state.h"
#include "ptx/effects.h"

/* One site as it is being written. Each trigger narrows `condition`, the name of a predicate. */
struct strike {
    struct faulty_code *code;
    struct ptx_cursor *cursor;
    const struct site *site;
    const struct fault *fault;
    const char *value;
    const char *condition;
    struct ptx_cursor rare_path;
};

static const char hit[] = "%cushion_hit";

static uint64_t low_bits(uint64_t value, unsigned bits)
{
    return bits < 64 ? value & (((uint64_t)1 << bits) - 1) : value;
}

/* Memory and registers only carry a value, so there the pattern is of that value itself. */
static bool has_pattern_on_sources(const struct fault *fault)
{
    return fault->pattern_mask && fault->unit < UNIT_LOAD;
}

/* Adds to %cushion_p whether the value has the pattern. */
static void emit_match(const struct strike *strike, const char *value, unsigned bits)
{
    const struct fault *fault = strike->fault;
    if (bits >= 16 && bits <= 64 && low_bits(fault->pattern, bits) == fault->pattern)
        ptx_emit(strike->cursor,
                 "and.b%u %%cushion_x%u, %s, %#" PRIx64 ";"
                 "setp.eq.or.b%u %%cushion_p, %%cushion_x%u, %#" PRIx64 ", %%cushion_p;",
                 bits, bits, value, low_bits(fault->pattern_mask, bits), bits, bits,
                 fault->pattern);
}

static void emit_match_of_sources(const struct strike *strike, const struct ptx_statement *copy)
{
    const enum ptx_type type = copy->form->types[0];
    ptx_emit(strike->cursor, "setp.ne.u32 %%cushion_p, 0, 0;");
    if (copy->form->opcode == PTX_OP_WGMMA_WAIT) /* the factors were never in registers */
        emit_match(strike, strike->site->value->reg->name, strike->site->bits);
    for (unsigned i = 1; i < copy->operand_count; i++) {
        const struct ptx_operand *source = &copy->operands[i];
        source = source->count ? &source->elements[0] : source;
        if (source->kind == PTX_OPERAND_REGISTER)
            emit_match(strike, source->reg->name, ptx_types[source->reg->type].bits);
        else if (source->kind >= PTX_OPERAND_INTEGER && source->kind <= PTX_OPERAND_F64 &&
                 (low_bits(ptx_immediate(source, type), ptx_types[type].bits) &
                  strike->fault->pattern_mask) == strike->fault->pattern)
            ptx_emit(strike->cursor, "setp.eq.u32 %%cushion_p, 0, 0;");
    }
}

static void narrow(struct strike *strike, const char *into, const char *predicate, bool negated)
{
    if (negated)
        ptx_emit(strike->cursor, "not.pred %%cushion_p, %s;", predicate);
    ptx_emit(strike->cursor, "and.pred %s, %s, %s;", into, strike->condition,
             negated ? "%cushion_p" : predicate);
    strike->condition = into;
}

/* What must be asked before the instruction, which may overwrite its own operands. */
static void emit_preconditions(struct strike *strike, const struct ptx_statement *copy)
{
    struct ptx_module *module = strike->code->module;
    const struct site *site = strike->site;
    const bool is_guarded = copy->guard && site->kind != SITE_BRANCH;
    strike->condition = ptx_text(module, "%%cushion_on%u", site->fault);
    if (!is_guarded && site->space == ANY_SPACE && !has_pattern_on_sources(strike->fault))
        return;
    const char *may = ptx_text(module, "%%cushion_may%u", site->fault);
    if (is_guarded)
        narrow(strike, may, copy->guard->name, copy->guard_negated);
    if (site->space != ANY_SPACE) {
        ptx_emit(strike->cursor, "isspacep.%s %%cushion_p, %s;",
                 site->space == IF_GLOBAL ? "global" : "shared",
                 ptx_address(site->instruction, 0)->elements[0].reg->name);
        narrow(strike, may, "%cushion_p", site->space == UNLESS_SHARED);
    }
    if (has_pattern_on_sources(strike->fault)) {
        emit_match_of_sources(strike, copy);
        narrow(strike, may, "%cushion_p", false);
    }
}

static void emit_rate_test(struct strike *strike)
{
    const unsigned bits = random_bits(strike->fault);
    const char *random =
        ptx_text(strike->code->module, "%%cushion_random%u_%u", bits, strike->site->fault);
    emit_next_random(strike->cursor, random, bits);
    ptx_emit(strike->cursor, "setp.lt.and.u%u %s, %s, %#" PRIx64 ", %s;", bits, hit, random,
             (uint64_t)ldexp(strike->fault->rate, (int)bits), strike->condition);
    strike->condition = hit;
}

/* A stuck bit that already has that value would waste one of a few transient faults. */
static void emit_change_test(struct strike *strike)
{
    const struct site *site = strike->site;
    const bool at_1 = strike->fault->damage == DAMAGE_STUCK_AT_1;
    if (site->kind == SITE_BRANCH) {
        narrow(strike, hit, strike->value, at_1);
        return;
    }
    ptx_emit(strike->cursor,
             "and.b%u %%cushion_x%u, %s, %#" PRIx64 "; setp.ne.and.b%u %s, %%cushion_x%u, %#" PRIx64
             ", %s;",
             site->bits, site->bits, strike->value, site->mask, site->bits, hit, site->bits,
             at_1 ? site->mask : 0, strike->condition);
    strike->condition = hit;
}

/* Of the lanes in t0, keeps `hit` in a few, from a seeded one on. In a launch with threads to spare
 * that is one lane, so the faults fall in different warps. A small one may need every lane. */
static void emit_choice_of_lanes(const struct strike *strike)
{
    enum {
        THREADS_PER_FAULT = 128
    };
    const struct fault *fault = strike->fault;
    const unsigned first = fault_random(fault, strike->site->instruction->index) % 32;
    ptx_emit(
        strike->cursor,
        "mov.u32 %%cushion_t1, %%lanemask_eq;"
        "shf.r.wrap.b32 %%cushion_t0, %%cushion_t0, %%cushion_t0, %u;"
        "shf.r.wrap.b32 %%cushion_t1, %%cushion_t1, %%cushion_t1, %u;"
        "sub.u32 %%cushion_t1, %%cushion_t1, 1; and.b32 %%cushion_t0, %%cushion_t0, %%cushion_t1;"
        "popc.b32 %%cushion_t0, %%cushion_t0;"
        "mov.u32 %%cushion_t1, %%ntid.x; mov.u32 %%cushion_t2, %%ntid.y;"
        "mul.lo.u32 %%cushion_t1, %%cushion_t1, %%cushion_t2; mov.u32 %%cushion_t2, %s;"
        "mul.wide.u32 %%cushion_w0, %%cushion_t1, %%cushion_t2;"
        "setp.ge.u64 %%cushion_p, %%cushion_w0, %" PRIu64 ";"
        "selp.u32 %%cushion_t1, 1, %" PRIu64 ", %%cushion_p;"
        "setp.lt.and.u32 %s, %%cushion_t0, %%cushion_t1, %s;",
        first, first, fault_is_on_every_sm(fault) ? "%nctaid.x" : "1",
        fault->count * THREADS_PER_FAULT, fault->count, hit, hit);
}

/* Other contexts and processes may have had the N faults already. */
static void emit_claim_in_run(const struct strike *strike)
{
    enum {
        FIRST_WITH_SCOPES = 60
    };
    ptx_emit(strike->cursor,
             "ld.global.nc.u64 %%cushion_w1, [%%cushion_state+%zu];"
             "@%s atom%s.global.add.u64 %%cushion_w0, [%%cushion_w1+%zu], 1;"
             "setp.lt.and.u64 %s, %%cushion_w0, %" PRIu64 ", %s;",
             offsetof(struct injection_state, run_claims), hit,
             strike->code->module->architecture >= FIRST_WITH_SCOPES ? ".sys" : "",
             strike->site->fault * sizeof(uint64_t), hit, strike->fault->count, hit);
}

/* Asks for one of the N faults. The warp skips that as one, since the next instruction may need it
 * whole, and the cursor stays inside the part that is skipped. */
static void emit_claim(struct strike *strike)
{
    struct ptx_module *module = strike->code->module;
    const unsigned number = strike->site->fault;
    const uint64_t count = strike->fault->count;
    const char *end = new_label(strike->code);
    struct ptx_statement *label =
        ptx_emit(strike->cursor,
                 "mov.pred %s, %s; activemask.b32 %%cushion_t0;"
                 "vote.sync.ballot.b32 %%cushion_t0, %s, %%cushion_t0;"
                 "setp.eq.u32 %%cushion_p, %%cushion_t0, 0; @%%cushion_p bra.uni %s; %s:",
                 hit, strike->condition, hit, end, end);
    if (label)
        strike->rare_path = ptx_before(module, label);
    strike->cursor = label ? &strike->rare_path : strike->cursor;
    strike->condition = hit;
    if (strike->fault->rate == 0)
        emit_choice_of_lanes(strike);
    ptx_emit(strike->cursor,
             "ld.global.nc.u64 %%cushion_state, [" INJECTION_SYMBOL "]; mov.u64 %%cushion_w0, 0;"
             "@%s atom.global.add.u64 %%cushion_w0, [%%cushion_state+%zu], 1;"
             "setp.lt.and.u64 %s, %%cushion_w0, %" PRIu64 ", %s;"
             "setp.lt.u64 %%cushion_p, %%cushion_w0, %" PRIu64 "; activemask.b32 %%cushion_t0;"
             "vote.sync.all.pred %%cushion_p, %%cushion_p, %%cushion_t0;"
             "and.pred %%cushion_on%u, %%cushion_on%u, %%cushion_p;",
             hit, offsetof(struct injection_state, claims) + number * sizeof(uint64_t), hit, count,
             hit, count, number, number);
    emit_claim_in_run(strike);
}

static void emit_count(const struct strike *strike, bool fires_every_time)
{
    struct ptx_statement **open = &strike->code->open_counts[strike->site->fault];
    if (fires_every_time && *open) {
        (*open)->operands[2].value++;
        return;
    }
    if (!strike->code->injection->real_card)
        ptx_emit(strike->cursor,
                 "setp.eq.and.u32 %%cushion_p, %%cushion_fired, 0, %s;"
                 "@%%cushion_p st.volatile.global.u64 [%%cushion_mirror+%zu], 1;",
                 strike->condition, offsetof(struct injection_mirror, has_fired));
    struct ptx_statement *addition = ptx_emit(
        strike->cursor, "@%s add.u32 %%cushion_fired, %%cushion_fired, 1;", strike->condition);
    if (fires_every_time)
        *open = addition;
}

static void emit_harm(const struct strike *strike)
{
    static const char *const operations[] = {
        [DAMAGE_FLIP] = "xor", [DAMAGE_STUCK_AT_0] = "and", [DAMAGE_STUCK_AT_1] = "or"};
    const struct site *site = strike->site;
    const enum fault_damage damage = strike->fault->damage;
    const uint64_t operand =
        low_bits(damage == DAMAGE_STUCK_AT_0 ? ~site->mask : site->mask, site->bits);
    if (site->kind == SITE_BRANCH)
        ptx_emit(strike->cursor, "setp.eq.u32 %%cushion_p, 1, %d; @%s %s.pred %s, %s, %%cushion_p;",
                 (int)operand, strike->condition, operations[damage], strike->value, strike->value);
    else
        ptx_emit(strike->cursor, "@%s %s.b%u %s, %s, %#" PRIx64 ";", strike->condition,
                 operations[damage], site->bits, strike->value, strike->value, operand);
}

static void emit_strike(struct strike strike)
{
    const struct fault *fault = strike.fault;
    const bool is_steady = !fault_is_transient(fault) && !fault->pattern_mask &&
                           !strike.site->instruction->guard && strike.site->space == ANY_SPACE;
    if (fault->pattern_mask && !has_pattern_on_sources(fault)) {
        ptx_emit(strike.cursor, "setp.ne.u32 %%cushion_p, 0, 0;");
        emit_match(&strike, strike.value, strike.site->bits);
        narrow(&strike, hit, "%cushion_p", false);
    }
    if (fault->rate > 0)
        emit_rate_test(&strike);
    if (fault_is_transient(fault) && fault->damage != DAMAGE_FLIP)
        emit_change_test(&strike);
    if (fault->count)
        emit_claim(&strike);
    emit_count(&strike, is_steady);
    if (strike.code->reports)
        checkpoint_report_fault(strike.cursor, strike.condition);
    emit_harm(&strike);
}

/* Makes the instruction read a scratch register in place of the site's value, and names it. */
static const char *substitute_copy(const struct strike *strike, struct ptx_statement *copy)
{
    enum {
        ADDRESS_SLOT = 8
    }; /* after those for the elements of a vector */
    const struct site *site = strike->site;
    struct ptx_operand *operand = ptx_address(copy, 0);
    ptrdiff_t slot = ADDRESS_SLOT;
    if (site->kind == SITE_STORED) {
        const struct ptx_operand *original = ptx_address(site->instruction, 0) + 1;
        slot = original->count ? site->value - original->elements : 0;
        operand = original->count ? &operand[1].elements[slot] : &operand[1];
    } else {
        operand = &operand->elements[0];
    }
    const uint64_t constant = low_bits(ptx_immediate(operand, copy->form->types[0]), site->bits);
    const struct ptx_statement *move =
        ptx_emit(strike->cursor, "mov.b%u %%cushion_copy%u_%td, %s;", site->bits, site->bits, slot,
                 operand->kind == PTX_OPERAND_REGISTER
                     ? operand->reg->name
                     : ptx_text(strike->code->module, "%#" PRIx64, constant));
    if (!move)
        return "";
    *operand = move->operands[0];
    return operand->reg->name;
}

/* The branch follows a copy of its condition, and stops promising that the warp agrees on it. */
static const char *substitute_condition(const struct strike *strike, struct ptx_statement *branch)
{
    const struct ptx_statement *move =
        ptx_emit(strike->cursor, "%s.pred %%cushion_taken, %s;",
                 branch->guard_negated ? "not" : "mov", branch->guard->name);
    if (!move)
        return "";
    branch->guard = move->operands[0].reg;
    branch->guard_negated = false;
    ptx_set_mnemonic(strike->code->module, branch, "bra");
    return branch->guard->name;
}

void emit_damage(struct faulty_code *code, struct ptx_statement *copy, const struct site *sites,
                 size_t count)
{
    struct ptx_cursor before = ptx_before(code->module, copy);
    struct ptx_cursor after = ptx_after(code->module, copy);
    struct strike strike = {.code = code};
    for (const struct site *site = sites; site < sites + count; site++) {
        if (!(code->faults >> site->fault & 1))
            continue;
        const bool is_next_fault = !strike.site || strike.site->fault != site->fault;
        strike.site = site;
        strike.fault = &code->injection->faults->faults[site->fault];
        strike.cursor = &before;
        if (is_next_fault)
            emit_preconditions(&strike, copy);
        if (site->kind == SITE_RESULT) {
            strike.value = site->value->reg->name;
            strike.cursor = &after;
        } else if (site->kind == SITE_BRANCH) {
            strike.value = substitute_condition(&strike, copy);
        } else {
            strike.value = substitute_copy(&strike, copy);
        }
        emit_strike(strike);
    }
}
