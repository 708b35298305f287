/* The code that counts fired faults: in a register, then for each SM in device memory, and rarely
 * in the host's mirror. See injection_state.h. */
#include "passes/faulty_code.h"
#include "passes/injection_state.h"

/* Leaves the SM's number in t2, and in w0 the address of the state plus the SM's stride. */
static void emit_tally_address(struct ptx_cursor *cursor)
{
    ptx_emit(cursor,
             "ld.global.nc.u64 %%cushion_state, [" INJECTION_SYMBOL
             "]; mov.u32 %%cushion_t2, %%smid;"
             "mad.wide.u32 %%cushion_w0, %%cushion_t2, %zu, %%cushion_state;",
             sizeof((struct injection_state *)NULL)->sms[0]);
}

/* Of the lanes in t0, the first gets %cushion_p and acts for all. t0 becomes their number. */
static void emit_election(struct ptx_cursor *cursor)
{
    ptx_emit(cursor,
             "mov.u32 %%cushion_t1, %%lanemask_lt;"
             "and.b32 %%cushion_t1, %%cushion_t1, %%cushion_t0;"
             "setp.eq.u32 %%cushion_p, %%cushion_t1, 0; popc.b32 %%cushion_t0, %%cushion_t0;");
}

/* Lanes with equal counts add them as one. Leaves that addend in w1. */
static void emit_addend(const struct faulty_code *code, struct ptx_cursor *cursor)
{
    enum {
        FIRST_WITH_MATCH = 70
    };
    if (code->module->architecture >= FIRST_WITH_MATCH)
        ptx_emit(cursor, "activemask.b32 %%cushion_t0;"
                         "match.any.sync.b32 %%cushion_t0, %%cushion_fired, %%cushion_t0;");
    else
        ptx_emit(cursor, "mov.u32 %%cushion_t0, %%lanemask_eq;");
    emit_election(cursor);
    ptx_emit(cursor,
             "shl.b32 %%cushion_t1, %%cushion_t0, %d;"
             "mul.wide.u32 %%cushion_w1, %%cushion_fired, %%cushion_t1;",
             TALLY_SHIFT);
}

static void emit_add_to_tally(struct ptx_cursor *cursor)
{
    emit_tally_address(cursor);
    ptx_emit(cursor, "@%%cushion_p red.global.add.u64 [%%cushion_w0+%zu], %%cushion_w1;",
             offsetof(struct injection_state, sms));
}

void emit_thread_arrives(struct ptx_cursor *cursor)
{
    ptx_emit(cursor, "activemask.b32 %%cushion_t0;");
    emit_election(cursor);
    ptx_emit(cursor, "cvt.u64.u32 %%cushion_w1, %%cushion_t0;");
    emit_add_to_tally(cursor);
}

void emit_flush(struct faulty_code *code, struct ptx_cursor *cursor)
{
    if (!code->faults)
        return;
    emit_addend(code, cursor);
    ptx_emit(cursor, "setp.ne.and.u32 %%cushion_p, %%cushion_fired, 0, %%cushion_p;"
                     "mov.u32 %%cushion_fired, 0;");
    emit_add_to_tally(cursor);
}

void emit_thread_exits(struct faulty_code *code, struct ptx_cursor *cursor)
{
    emit_addend(code, cursor);
    ptx_emit(cursor, "@!%%cushion_p exit; cvt.u64.u32 %%cushion_w2, %%cushion_t0;"
                     "sub.u64 %%cushion_w1, %%cushion_w1, %%cushion_w2;");
    emit_tally_address(cursor);
    /* w2 is the old tally and w1 the new. A higher top bit makes their xor exceed the old one. */
    ptx_emit(cursor,
             "atom.global.add.u64 %%cushion_w2, [%%cushion_w0+%zu], %%cushion_w1;"
             "add.u64 %%cushion_w1, %%cushion_w1, %%cushion_w2;"
             "setp.lt.u64 %%cushion_p, %%cushion_w1, %d; @%%cushion_p exit;"
             "ld.global.nc.u64 %%cushion_w0, [%%cushion_state];"
             "mad.wide.u32 %%cushion_w0, %%cushion_t2, 8, %%cushion_w0;"
             "xor.b64 %%cushion_x64, %%cushion_w1, %%cushion_w2;"
             "setp.gt.u64 %%cushion_p, %%cushion_x64, %%cushion_w2;"
             "@%%cushion_p st.volatile.global.u64 [%%cushion_w0+%zu], %%cushion_w1;"
             "and.b64 %%cushion_x64, %%cushion_w1, %d; setp.eq.u64 %%cushion_p, %%cushion_x64, 0;"
             "@%%cushion_p st.volatile.global.u64 [%%cushion_w0+%zu], %%cushion_w1; exit;",
             offsetof(struct injection_state, sms), 1 << TALLY_SHIFT,
             offsetof(struct injection_mirror, when_doubled), (1 << TALLY_SHIFT) - 1,
             offsetof(struct injection_mirror, when_idle));
}
