/* Gives each kernel a twin that finds out which logical block it is, and then runs the kernel's
 * body with that index. The kernel itself stays, for launches that go to the partition fence. */
#include "passes/remap.h"

#include <stdlib.h>
#include <string.h>

#include "passes/block_traits.h"
#include "passes/remap_calls.h"
#include "passes/remap_entry.h"
#include "ptx/copy.h"

#define MAILBOX "cushion_mailbox"

enum {
    OLDEST_USABLE_VERSION = 63,
    USUAL_PARAMETER_BYTES = 4096,
    MOST_PARAMETER_BYTES = 32764, /* from ISA 8.1 and sm_70 */
};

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
    struct ptx_function *twin =
        ptx_copy_kernel(module, kernel, ptx_text(module, "%s" TWIN_SUFFIX "%d", kernel->name, rank),
                        ptx_text(module, ".param .align 8 .b8 " LAUNCH_PARAMETER "[%zu]",
                                 sizeof(struct remap_launch)));
    if (!twin)
        return false;
    struct ptx_statement *second_body =
        rank == RANK_ORDERED ? NULL : ptx_copy_body(module, twin, ASKING_LABEL, NULL);
    struct ptx_statement *body = twin->body.first;
    struct ptx_cursor start = declare_index(module, twin);
    struct ptx_statement *declared = body ? body->previous : twin->body.last;
    carry_index(carrier, body);
    emit_entry(declared ? ptx_after(module, declared) : start, rank, second_body);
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
