/* Notices a load of what another running block has stored. Each store leaves its block's ticket in
 * a table, and each load looks there. Newer stamps push older ones out, so a race may be missed.
 *
 * A stamp is the ticket XOR a hash of the address, so that of another address reads as no ticket.
 * Nothing here branches, which lets the kernel's loads overlap as they did. */
#include <inttypes.h>

#include "passes/checkpoint_plan.h"

#define ADDRESS_FACTOR 0x9e3779b97f4a7c15

#define FIND_STAMP                                                                                 \
    "{ .reg .b32 %%index, %%row, %%unit, %%serial, %%running;"                                     \
    ".reg .b64 %%pool, %%ticket, %%hash, %%place, %%stamp;"                                        \
    "ld.shared.v2.u64 {%%pool, %%ticket}, [" BLOCK_SYMBOL "+%1$zu];"                               \
    "cvta.to.global.u64 %%pool, %%pool; mul.lo.u64 %%hash, %%ck_address, %2$#lx;"                  \
    "shr.u64 %%place, %%ck_address, 2; cvt.u32.u64 %%index, %%place;"                              \
    "div.u32 %%row, %%index, %3$d; mad.lo.u32 %%index, %%row, %4$d, %%index;"                      \
    "rem.u32 %%index, %%index, %3$d; mad.wide.u32 %%place, %%index, 8, %%pool;"
#define FIND_STAMP_ARGUMENTS                                                                       \
    BLOCK_FIELD(pool), ADDRESS_FACTOR, STAMP_COUNT, MIX_FACTOR, offsetof(struct backup_pool, stamps)

_Static_assert(BLOCK_FIELD(pool) % 16 == 0 && BLOCK_FIELD(ticket) == BLOCK_FIELD(pool) + 8,
               "one load reads both");

void emit_stamp(struct ptx_cursor *cursor)
{
    ptx_emit(cursor,
             FIND_STAMP "xor.b64 %%stamp, %%hash, %%ticket;"
                        "st.relaxed.gpu.global.u64 [%%place+%5$zu], %%stamp; }",
             FIND_STAMP_ARGUMENTS);
}

void emit_check_of_stamp(struct ptx_cursor *cursor, const struct ptx_statement *load)
{
    ptx_emit(cursor,
             FIND_STAMP "ld.relaxed.gpu.global.u64 %%stamp, [%%place+%5$zu];"
                        "xor.b64 %%stamp, %%stamp, %%hash; mov.b64 {%%serial, %%unit}, %%stamp;"
                        "setp.ne.and.u64 %%ck_p, %%stamp, %%ticket, %6$s;"
                        "setp.lt.and.u32 %%ck_p, %%unit, %7$d, %%ck_p;"
                        "mad.wide.u32 %%place, %%unit, 4, %%pool; not.b32 %%running, %%serial;"
                        "@%%ck_p ld.relaxed.gpu.global.u32 %%running, [%%place+%8$zu];"
                        "setp.eq.u32 %%ck_p, %%running, %%serial;"
                        "@%%ck_p st.shared.u32 [" BLOCK_SYMBOL "+%9$zu], %10$" PRIu32 "; }",
             FIND_STAMP_ARGUMENTS, guard_operand(cursor->module, load),
             BACKUP_SM_LIMIT * UNITS_PER_SM, offsetof(struct backup_pool, running),
             BLOCK_FIELD(race_line), line_of(load));
}
