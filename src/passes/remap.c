/* Gives each kernel a twin that finds out which logical block it is, and then runs the kernel's
 * body with that index. The kernel itself stays, for launches that go to the partition fence. */
#include "passes/remap.h"

#include <stdlib.h>
#include <string.h>

#include "passes/block_traits.h"
#include "passes/remap_calls.h"
#include "passes/remap_launch.h"
#include "ptx/copy.h"

#define MAILBOX "cushion_mailbox"
#define LAUNCH "cushion_prologue_param_0" /* nvcc's name for the prologue's parameter */
#define FIELD(name) offsetof(struct remap_launch, name)

enum {
    OLDEST_USABLE_VERSION = 63,
    FIRST_WITH_NANOSLEEP = 70,
    USUAL_PARAMETER_BYTES = 4096,
    MOST_PARAMETER_BYTES = 32764, /* from ISA 8.1 and sm_70 */
};

extern const char remap_prologue[];

static bool make_room_for_parameter(struct ptx_module *module, const struct ptx_function *kernel)
{
    uint64_t bytes = 0;
    for (const struct ptx_variable *each = kernel->parameters; each; each = each->next)
        bytes = (bytes + each->alignment - 1) / each->alignment * each->alignment + each->size;
    bytes = (bytes + 7) / 8 * 8 + sizeof(struct remap_launch);
    if (bytes <= USUAL_PARAMETER_BYTES)
        return true;
    if (bytes > MOST_PARAMETER_BYTES || module->architecture < 70)
        return false;
    ptx_require_version(module, 81);
    return true;
}

/* What the prologue needs: see its end. */
static void read_axes(struct ptx_cursor *cursor, int rank)
{
    ptx_emit(cursor,
             ".reg .b32 %%cushion_thread; .reg .pred %%cushion_asks;"
             "mov.u32 %%cushion_thread, 0; mov.pred %%cushion_asks, %d;",
             rank == RANK_ORDERED);
    for (int axis = 0; axis < HIGHEST_RANK; axis++) {
        ptx_emit(cursor,
                 "mov.u32 %%cushion_index%d, 0; ld.param.u32 %%cushion_index%d, [" LAUNCH "+%zu];",
                 axis, HIGHEST_RANK + axis, FIELD(grid[axis]));
        if (axis < rank)
            ptx_emit(
                cursor,
                "mov.u32 %%cushion_index%d, %%ctaid.%c;"
                "ld.param.u32 %%cushion_read, [" LAUNCH "+%zu];"
                "setp.ge.or.u32 %%cushion_asks, %%cushion_index%d, %%cushion_read, %%cushion_asks;"
                "mov.u32 %%cushion_read, %%tid.%c;"
                "or.b32 %%cushion_thread, %%cushion_thread, %%cushion_read;",
                axis, "xyz"[axis], FIELD(unasked[axis]), axis, "xyz"[axis]);
    }
}

static bool can_be_passed(const struct ptx_statement *statement)
{
    if (statement->kind != PTX_INSTRUCTION)
        return statement->kind != PTX_LABEL;
    const enum ptx_class class = ptx_opcodes[statement->form->opcode].class;
    return class != PTX_CLASS_CONTROL && class != PTX_CLASS_BARRIER && class != PTX_CLASS_SYSTEM &&
           !ptx_is(statement->form, PTX_WRITES | PTX_WAITS | PTX_OPAQUE);
}

/* Nothing waits for this count, and without it no block could know that none is still to come. It
 * hides behind the body's first loads. Its address seems to depend on the lane, or ptxas would
 * first sum over the warp. */
static void count_block(struct ptx_cursor cursor)
{
    _Static_assert(sizeof((struct handoff_state){0}.started[0]) == 128, "the stride below");
    for (struct ptx_statement *at = cursor.before; at && can_be_passed(at); at = at->next)
        if (at->kind == PTX_INSTRUCTION && at->form->opcode == PTX_OP_LD &&
            at->form->space != PTX_SPACE_PARAM)
            cursor = ptx_after(cursor.module, at);
    ptx_emit(&cursor,
             "{ .reg .pred %%p; .reg .b32 %%r; .reg .b64 %%d;"
             "setp.ne.u32 %%p, %%cushion_thread, 0; @%%p bra $cushion_counted;"
             "mov.u32 %%r, %%smid; mov.u32 %%cushion_read, %%laneid;"
             "add.u32 %%r, %%r, %%cushion_read; and.b32 %%r, %%r, %d;"
             "ld.param.u64 %%d, [" LAUNCH "+%zu]; mad.wide.u32 %%d, %%r, 128, %%d;"
             "cvta.to.global.u64 %%d, %%d; red.global.add.u64 [%%d], 1; $cushion_counted: }",
             HANDOFF_STRIPES - 1, FIELD(state.handoff));
}

static bool add_twin(struct index_carrier *carrier, struct ptx_function *kernel, uint32_t traits)
{
    struct ptx_module *module = carrier->calls.module;
    if ((traits & NEEDS_ITS_PLACE) || strstr(kernel->directives, "cluster") ||
        !make_room_for_parameter(module, kernel))
        return false;
    const int rank = traits & MAY_WAIT  ? RANK_ORDERED
                     : traits & READS_Z ? 3
                     : traits & READS_Y ? 2
                                        : 1;
    struct ptx_function *twin = ptx_copy_kernel(
        module, kernel, ptx_text(module, "%s" TWIN_SUFFIX "%d", kernel->name, rank),
        ptx_text(module, ".param .align 8 .b8 " LAUNCH "[%zu]", sizeof(struct remap_launch)));
    if (!twin)
        return false;
    struct ptx_statement *body = twin->body.first;
    struct ptx_cursor start = declare_index(module, twin);
    read_axes(&start, rank);
    ptx_emit(&start, "%s $cushion_body:", remap_prologue);
    if (module->architecture < FIRST_WITH_NANOSLEEP)
        for (struct ptx_statement *at = twin->body.first; at != body; at = at->next)
            if (at->kind == PTX_INSTRUCTION && at->form->opcode == PTX_OP_NANOSLEEP)
                ptx_remove(at);
    if (rank != RANK_ORDERED)
        count_block(start);
    carry_index(carrier, body);
    return true;
}

enum pass_result remap_blocks(struct ptx_module *module, const uint32_t *as_it_came,
                              struct error *error)
{
    if (module->address_size != 64 || ptx_find_variable(module, MAILBOX)) {
        error_set(error, "the module has 32-bit addresses, or is remapped already");
        return PASS_NOTHING_TO_DO;
    }
    uint32_t *traits = find_block_traits(module);
    if (!traits) {
        error_set(error, "out of memory for the PTX");
        return PASS_FAILED;
    }
    struct ptx_cursor top = ptx_at_top(module);
    ptx_require_version(module, OLDEST_USABLE_VERSION);
    ptx_emit(&top, ".extern .shared .align 16 .b8 " MAILBOX "[];");

    bool changed = false;
    struct index_carrier carrier;
    const bool opened = carrier_open(&carrier, module, traits);
    for (struct ptx_function *each = module->functions; opened && each; each = each->next) {
        if (each->index >= carrier.function_count || !each->is_defined || !each->is_kernel)
            continue;
        const uint32_t waits = as_it_came[each->index] & MAY_WAIT;
        changed |= add_twin(&carrier, each, (traits[each->index] & ~(uint32_t)MAY_WAIT) | waits);
    }
    const bool carried = carrier_close(&carrier, error);
    free(traits);
    if (!carried)
        return PASS_FAILED;
    if (!changed)
        error_set(error, "the module has no kernel that can be remapped");
    return changed ? PASS_CHANGED : PASS_NOTHING_TO_DO;
}
