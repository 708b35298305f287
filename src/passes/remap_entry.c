/* A block that clearly keeps its index runs the body as it came, after one branch. Any other runs
 * the prologue and then a copy of the body, so that the first pays for none of that. */
#include "passes/remap_entry.h"

#define FIELD(name) offsetof(struct remap_launch, name)

enum {
    FIRST_WITH_NANOSLEEP = 70,
    MOST_BEFORE_THE_BRANCH = 24, /* instructions, which a block that asks runs twice */
};

extern const char remap_prologue[];

static void emit_prologue(struct ptx_cursor cursor)
{
    struct ptx_statement *end = ptx_emit(&cursor, "%s $cushion_body:", remap_prologue);
    if (cursor.module->architecture >= FIRST_WITH_NANOSLEEP)
        return;
    for (struct ptx_statement *at = end; at; at = at->previous)
        if (at->kind == PTX_INSTRUCTION && at->form->opcode == PTX_OP_NANOSLEEP)
            ptx_remove(at);
}

/* Whether every thread goes straight on to the next statement, and nothing is written. */
static bool is_straight(const struct ptx_statement *statement)
{
    if (statement->kind != PTX_INSTRUCTION)
        return statement->kind != PTX_LABEL;
    const enum ptx_class class = ptx_opcodes[statement->form->opcode].class;
    return class != PTX_CLASS_CONTROL && class != PTX_CLASS_BARRIER && class != PTX_CLASS_SYSTEM &&
           !ptx_is(statement->form, PTX_WRITES | PTX_WAITS | PTX_OPAQUE);
}

static bool is_harmless(const struct ptx_statement *statement)
{
    if (statement->kind != PTX_INSTRUCTION)
        return is_straight(statement);
    const struct ptx_form *form = statement->form;
    return ptx_opcodes[form->opcode].class <= PTX_CLASS_MOVE ||
           (form->opcode == PTX_OP_LD && form->space == PTX_SPACE_PARAM &&
            statement->operands[1].elements[0].kind == PTX_OPERAND_VARIABLE);
}

/* The branch comes after the body's first arithmetic, so that their latencies overlap. */
static struct ptx_cursor emit_branch(struct ptx_cursor cursor, int rank)
{
    for (int passed = 0;
         cursor.before && is_harmless(cursor.before) && passed < MOST_BEFORE_THE_BRANCH;) {
        passed += cursor.before->kind == PTX_INSTRUCTION;
        cursor = ptx_after(cursor.module, cursor.before);
    }
    ptx_emit(&cursor,
             "ld.param.u32 %%cushion_read, [" LAUNCH_PARAMETER "+%zu];"
             "sub.u32 %%cushion_offset, %%cushion_own_sm, %%cushion_read;"
             "ld.param.u32 %%cushion_read, [" LAUNCH_PARAMETER "+%zu];"
             "setp.le.u32 %%cushion_asks, %%cushion_offset, %%cushion_read;",
             FIELD(first_bad), FIELD(bad_span));
    for (int axis = 0; axis < rank; axis++)
        ptx_emit(
            &cursor,
            "ld.param.u32 %%cushion_read, [" LAUNCH_PARAMETER "+%zu];"
            "setp.ge.or.u32 %%cushion_asks, %%cushion_index%d, %%cushion_read, %%cushion_asks;",
            FIELD(unasked[axis]), axis);
    ptx_emit(&cursor, "@%%cushion_asks bra.uni " ASKING_LABEL ";");
    return cursor;
}

/* Nothing waits for this count, and without it no block could know that none is still to come. It
 * hides behind the body's first load. Its address seems to depend on the lane, or ptxas would
 * first sum over the warp. */
static void emit_count(struct ptx_cursor cursor, int rank)
{
    _Static_assert(sizeof((struct handoff_state){0}.started[0]) == 128, "the stride below");
    for (struct ptx_statement *at = cursor.before; at && is_straight(at); at = at->next) {
        if (at->kind == PTX_INSTRUCTION && at->form->opcode == PTX_OP_LD &&
            at->form->space != PTX_SPACE_PARAM) {
            cursor = ptx_after(cursor.module, at);
            break;
        }
    }
    ptx_emit(&cursor, "mov.u32 %%cushion_offset, %%tid.x;");
    for (int axis = 1; axis < rank; axis++)
        ptx_emit(&cursor,
                 "mov.u32 %%cushion_read, %%tid.%c;"
                 "or.b32 %%cushion_offset, %%cushion_offset, %%cushion_read;",
                 "xyz"[axis]);
    ptx_emit(
        &cursor,
        "setp.ne.u32 %%cushion_asks, %%cushion_offset, 0; @%%cushion_asks bra $cushion_counted;"
        "mov.u32 %%cushion_read, %%laneid; add.u32 %%cushion_read, %%cushion_read, "
        "%%cushion_own_sm;"
        "and.b32 %%cushion_read, %%cushion_read, %d;"
        "ld.param.u64 %%cushion_stripe, [" LAUNCH_PARAMETER "+%zu];"
        "mad.wide.u32 %%cushion_stripe, %%cushion_read, 128, %%cushion_stripe;"
        "cvta.to.global.u64 %%cushion_stripe, %%cushion_stripe;"
        "red.global.add.u64 [%%cushion_stripe], 1; $cushion_counted:",
        HANDOFF_STRIPES - 1, FIELD(state.handoff));
}

void emit_entry(struct ptx_cursor start, int rank, struct ptx_statement *second_body)
{
    for (int axis = 0; axis < HIGHEST_RANK; axis++)
        ptx_emit(&start,
                 "mov.u32 %%cushion_index%d, %%ctaid.%c;"
                 "ld.param.u32 %%cushion_index%d, [" LAUNCH_PARAMETER "+%zu];",
                 axis, "xyz"[axis], HIGHEST_RANK + axis, FIELD(grid[axis]));
    if (!second_body) {
        emit_prologue(start);
        return;
    }
    ptx_emit(&start, ".reg .b32 %%cushion_own_sm, %%cushion_offset; .reg .b64 %%cushion_stripe;"
                     ".reg .pred %%cushion_asks; mov.u32 %%cushion_own_sm, %%smid;");
    emit_count(emit_branch(start, rank), rank);
    emit_prologue(ptx_after(start.module, second_body));
}
