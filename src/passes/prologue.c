/* The code at the start of a faulty copy, which works out the faults that apply to the thread. */
#include <inttypes.h>

#include "passes/faulty_code.h"
#include "passes/injection_state.h"

struct ptx_cursor emit_declarations(struct faulty_code *code)
{
    struct ptx_cursor start = ptx_at_start(code->module, code->function);
    ptx_emit(&start,
             ".reg .pred %%cushion_p, %%cushion_hit, %%cushion_taken, %%cushion_on<%d>,"
             " %%cushion_may<%d>;"
             ".reg .b16 %%cushion_x16, %%cushion_copy16_<9>;"
             ".reg .b32 %%cushion_x32, %%cushion_copy32_<9>, %%cushion_t<3>, %%cushion_fired,"
             " %%cushion_random32_<%d>;"
             ".reg .b64 %%cushion_x64, %%cushion_copy64_<9>, %%cushion_w<3>, %%cushion_seed,"
             " %%cushion_random64_<%d>, %%cushion_state, %%cushion_mirror;",
             FAULT_LIMIT, FAULT_LIMIT, FAULT_LIMIT, FAULT_LIMIT);
    return start;
}

/* Sets %cushion_p to whether this is one of the SMs. */
static void emit_sm_test(struct ptx_cursor *cursor, const struct smset *sms)
{
    ptx_emit(cursor, "mov.u32 %%cushion_t0, %%smid; setp.ne.u32 %%cushion_p, 0, 0;");
    for (unsigned first = 0; first < SM_LIMIT; first++) {
        if (!smset_has(sms, first))
            continue;
        unsigned end = first + 1;
        while (end < SM_LIMIT && smset_has(sms, end))
            end++;
        ptx_emit(cursor,
                 "sub.u32 %%cushion_t1, %%cushion_t0, %u;"
                 "setp.lt.or.u32 %%cushion_p, %%cushion_t1, %u, %%cushion_p;",
                 first, end - first);
        first = end;
    }
}

/* All of a block must take the same copy, or its threads would wait at different barriers. So lanes
 * and times play no part here. */
void emit_dispatch(struct faulty_code *code, struct ptx_cursor *start, struct ptx_cursor *cursor,
                   const char *label)
{
    emit_sm_test(start, &code->sms);
    ptx_emit(start, "@%%cushion_p bra.uni %s; $cushion_healthy:", label);
    ptx_emit(cursor, "ld.global.nc.u64 %%cushion_state, [" INJECTION_SYMBOL "];"
                     "setp.eq.u64 %%cushion_p, %%cushion_state, 0;"
                     "@%%cushion_p bra.uni $cushion_healthy;");
}

/* Linear congruential generators: one instruction a step, and only their high bits decide. */
void emit_next_random(struct ptx_cursor *cursor, const char *state, unsigned bits)
{
    ptx_emit(cursor, "mad.lo.u%u %s, %s, %s;", bits, state, state,
             bits == 32 ? "747796405, 2891336453" : "6364136223846793005, 1442695040888963407");
}

unsigned random_bits(const struct fault *fault)
{
    return fault->rate >= 1e-7 ? 32 : 64; /* 32 bits give the rate to within 0.12% */
}

/* SplitMix64's output function. */
static void emit_scramble(struct ptx_cursor *cursor, const char *reg)
{
    static const struct {
        int shift;
        const char *factor;
    } rounds[] = {{30, "0xBF58476D1CE4E5B9"}, {27, "0x94D049BB133111EB"}, {31, NULL}};
    for (int i = 0; i < 3; i++) {
        ptx_emit(cursor, "shr.u64 %%cushion_x64, %s, %d; xor.b64 %s, %s, %%cushion_x64;", reg,
                 rounds[i].shift, reg, reg);
        if (rounds[i].factor)
            ptx_emit(cursor, "mul.lo.u64 %s, %s, %s;", reg, reg, rounds[i].factor);
    }
}

/* The seed depends on the context, the launch and the thread's place in it, and not on timing. */
static void emit_seed(const struct faulty_code *code, struct ptx_cursor *cursor)
{
    if (code->function->is_kernel)
        ptx_emit(cursor,
                 "mov.u32 %%cushion_t0, %%tid.z; mov.u32 %%cushion_t1, %%tid.y;"
                 "mad.lo.u32 %%cushion_t0, %%cushion_t0, 1024, %%cushion_t1;"
                 "mov.u32 %%cushion_t1, %%tid.x;"
                 "mad.lo.u32 %%cushion_t0, %%cushion_t0, 1024, %%cushion_t1;"
                 "mov.u32 %%cushion_t1, %%ctaid.x;"
                 "mov.b64 %%cushion_w0, {%%cushion_t0, %%cushion_t1};"
                 "mov.u32 %%cushion_t0, %%ctaid.z; mov.u32 %%cushion_t1, %%ctaid.y;"
                 "mad.lo.u32 %%cushion_t0, %%cushion_t0, 65536, %%cushion_t1;"
                 "mov.u64 %%cushion_w1, %%gridid; cvt.u32.u64 %%cushion_t1, %%cushion_w1;"
                 "mov.b64 %%cushion_w1, {%%cushion_t0, %%cushion_t1};"
                 "mad.lo.u64 %%cushion_seed, %%cushion_w1, 0x9E3779B97F4A7C15, %%cushion_w0;"
                 "ld.global.nc.u64 %%cushion_w1, [%%cushion_state+%zu];"
                 "add.u64 %%cushion_seed, %%cushion_seed, %%cushion_w1;",
                 offsetof(struct injection_state, salt));
    else
        ptx_emit(cursor, "ld.param.b64 %%cushion_seed, [" SEED_PARAMETER "];");
    emit_scramble(cursor, "%cushion_seed");
}

static void emit_first_random(struct ptx_cursor *cursor, const struct fault *fault, unsigned number)
{
    ptx_emit(cursor, "xor.b64 %%cushion_w0, %%cushion_seed, %#" PRIx64 ";",
             fault_random(fault, number));
    emit_scramble(cursor, "%cushion_w0");
    ptx_emit(cursor, "%s %%cushion_random%u_%u, %%cushion_w0;",
             random_bits(fault) == 32 ? "cvt.u32.u64" : "mov.b64", random_bits(fault), number);
}

/* Sets %cushion_p to whether the start time has come. The first thread to ask starts the clock. */
static void emit_time_test(struct ptx_cursor *cursor, const struct fault *fault)
{
    const size_t epoch = offsetof(struct injection_state, epoch_ns);
    ptx_emit(
        cursor,
        "mov.u64 %%cushion_w0, %%globaltimer;"
        "ld.volatile.global.u64 %%cushion_w1, [%%cushion_state+%zu];"
        "setp.eq.u64 %%cushion_p, %%cushion_w1, 0;"
        "@%%cushion_p atom.global.cas.b64 %%cushion_w1, [%%cushion_state+%zu], 0, %%cushion_w0;"
        "sub.u64 %%cushion_w0, %%cushion_w0, %%cushion_w1;"
        "setp.ne.u64 %%cushion_p, %%cushion_w1, 0;"
        "setp.ge.and.s64 %%cushion_p, %%cushion_w0, %" PRIu64 ", %%cushion_p;",
        epoch, epoch, fault->after_ns);
}

static void emit_applies(const struct faulty_code *code, struct ptx_cursor *cursor, unsigned number)
{
    const struct fault *fault = &code->injection->faults->faults[number];
    const char *on = ptx_text(code->module, "%%cushion_on%u", number);
    const struct smset others = smset_difference(&code->sms, &fault->sms);
    ptx_emit(cursor, "setp.eq.u32 %s, 0, 0;", on);
    if (!smset_is_empty(&others)) {
        emit_sm_test(cursor, &fault->sms);
        ptx_emit(cursor, "and.pred %s, %s, %%cushion_p;", on, on);
    }
    if (fault->lanes != UINT32_MAX)
        ptx_emit(cursor,
                 "mov.u32 %%cushion_t0, %%lanemask_eq; and.b32 %%cushion_t0, %%cushion_t0, %u;"
                 "setp.ne.and.u32 %s, %%cushion_t0, 0, %s;",
                 fault->lanes, on, on);
    if (fault->after_ns) {
        emit_time_test(cursor, fault);
        ptx_emit(cursor, "and.pred %s, %s, %%cushion_p;", on, on);
    }
    if (fault->count)
        ptx_emit(cursor,
                 "ld.volatile.global.u64 %%cushion_w0, [%%cushion_state+%zu];"
                 "setp.lt.and.u64 %s, %%cushion_w0, %" PRIu64 ", %s;",
                 offsetof(struct injection_state, claims) + number * sizeof(uint64_t), on,
                 fault->count, on);
    if (fault->rate > 0)
        emit_first_random(cursor, fault, number);
}

void emit_prologue(struct faulty_code *code, struct ptx_cursor *cursor)
{
    ptx_emit(cursor, "mov.u32 %%cushion_fired, 0;");
    if (code->is_seeded)
        emit_seed(code, cursor);
    if (code->faults && !code->function->is_kernel)
        ptx_emit(cursor, "ld.global.nc.u64 %%cushion_state, [" INJECTION_SYMBOL "];");
    if (code->faults && !code->injection->real_card)
        ptx_emit(cursor, "ld.global.nc.u64 %%cushion_mirror, [%%cushion_state];");
    for (unsigned i = 0; i < FAULT_LIMIT; i++)
        if (code->faults >> i & 1)
            emit_applies(code, cursor, i);
}
