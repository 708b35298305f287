/* Finds where a block's threads may part, and so which checkpoints all of them can wait at.
 *
 * Threads that part for good, with no barrier or checkpoint ahead of them, take no part. A
 * checkpoint that other threads may pass by is sound only if no barrier lies ahead at which they
 * could wait for those that stopped. Any other is dropped, and its work is committed by the next.
 */
#include <stdlib.h>
#include <string.h>

#include "passes/checkpoint_plan.h"
#include "ptx/effects.h"

enum {
    MOST_BLOCKS = 8192
};

struct search {
    struct checkpoint_plan *plan;
    bool *reached;
    unsigned *pending;
    bool changed;
    bool instruction_varies;
};

bool is_mark(const struct ptx_statement *statement, const char *mark)
{
    if (!statement || statement->kind != PTX_INSTRUCTION || statement->form->opcode != PTX_OP_MOV ||
        statement->operand_count != 2 || statement->operands->kind != PTX_OPERAND_REGISTER)
        return false;
    const char *name = statement->operands->reg->name;
    return strcspn(name, "$") == strlen(mark) && strncmp(name, mark, strlen(mark)) == 0;
}

bool is_block_barrier(const struct ptx_statement *statement)
{
    return statement->kind == PTX_INSTRUCTION &&
           (statement->form->opcode == PTX_OP_BAR || statement->form->opcode == PTX_OP_BARRIER) &&
           !ptx_has(statement->form, PTX_MOD_WARP);
}

struct ptx_operand *member_mask(const struct ptx_statement *statement)
{
    if (statement->kind != PTX_INSTRUCTION || !ptx_has(statement->form, PTX_MOD_SYNC) ||
        statement->operand_count == 0 || ptx_has(statement->form, PTX_MOD_ALIGNED))
        return NULL;
    const bool has_mask = ptx_opcodes[statement->form->opcode].class == PTX_CLASS_WARP ||
                          ptx_has(statement->form, PTX_MOD_WARP);
    return has_mask ? &statement->operands[statement->operand_count - 1] : NULL;
}

static bool waits(const struct ptx_statement *statement)
{
    return statement->kind == PTX_INSTRUCTION && ptx_is(statement->form, PTX_WAITS);
}

static bool has(const struct ptx_block *block, bool (*test)(const struct ptx_statement *))
{
    for (const struct ptx_statement *at = block->first; at != block->last->next; at = at->next)
        if (test(at))
            return true;
    return false;
}

static bool names_lanes(const struct ptx_statement *statement)
{
    return member_mask(statement);
}

bool may_name_part_of_warp(const struct ptx_statement *statement)
{
    const struct ptx_operand *mask = member_mask(statement);
    return mask && !statement->guard &&
           (mask->kind != PTX_OPERAND_INTEGER || (uint32_t)mask->value != UINT32_MAX);
}

static void raise_flag(struct search *search, bool *flag, bool value)
{
    search->changed |= value && !*flag;
    *flag |= value;
}

static void find_what_lies_ahead(struct search *search)
{
    const struct ptx_flow *flow = &search->plan->flow;
    struct block_facts *facts = search->plan->blocks;
    for (unsigned i = 0; i < flow->block_count; i++) {
        facts[i].is_checkpoint = flow->blocks[i].first->kind == PTX_LABEL &&
                                 is_mark(flow->blocks[i].first->next, CHECKPOINT_MARK);
        facts[i].leads_to_checkpoint = facts[i].is_checkpoint;
        facts[i].leads_to_sync = has(&flow->blocks[i], waits);
    }
    do {
        search->changed = false;
        for (unsigned i = flow->block_count; i-- > 0;) {
            for (const struct ptx_edge *edge = flow->blocks[i].out; edge; edge = edge->next_out) {
                const struct block_facts *next = &facts[edge->to->index];
                raise_flag(search, &facts[i].leads_to_sync, next->leads_to_sync);
                raise_flag(search, &facts[i].leads_to_checkpoint, next->leads_to_checkpoint);
            }
        }
    } while (search->changed);
}

static bool is_tail(const struct block_facts *facts)
{
    return !facts->leads_to_sync && !facts->leads_to_checkpoint;
}

static bool parts_for_good(const struct checkpoint_plan *plan, const struct ptx_edge *edge)
{
    const struct block_facts *from = &plan->blocks[edge->from->index];
    return (from->diverges || from->is_partial) && !is_tail(from) &&
           is_tail(&plan->blocks[edge->to->index]) && edge->from->out->next_out;
}

static size_t words_per_set(const struct checkpoint_plan *plan)
{
    return plan->flow.block_count / 64 + 1;
}

bool always_follows(const struct checkpoint_plan *plan, unsigned later, unsigned earlier)
{
    return plan->postdominators[earlier * words_per_set(plan) + later / 64] >> later % 64 & 1;
}

static void shrink_postdominators(struct checkpoint_plan *plan)
{
    const size_t words = words_per_set(plan);
    for (bool changed = true; changed;) {
        changed = false;
        for (unsigned i = plan->flow.block_count; i-- > 0;) {
            const struct ptx_block *block = &plan->flow.blocks[i];
            for (size_t word = 0; word < words; word++) {
                uint64_t common = plan->blocks[i].is_end ? 0 : UINT64_MAX;
                for (const struct ptx_edge *edge = block->out; edge; edge = edge->next_out)
                    if (!parts_for_good(plan, edge))
                        common &= plan->postdominators[edge->to->index * words + word];
                common |= word == i / 64 ? 1ULL << i % 64 : 0;
                changed |= plan->postdominators[i * words + word] != common;
                plan->postdominators[i * words + word] = common;
            }
        }
    }
}

/* Of the threads that do not part for good. Where all do in the end, the sets stay full, with a
 * member past the last block. The last such block then stands for the exit. */
static void find_postdominators(struct checkpoint_plan *plan)
{
    const unsigned count = plan->flow.block_count;
    memset(plan->postdominators, 0xff, count * words_per_set(plan) * sizeof(uint64_t));
    for (unsigned i = 0; i < count; i++)
        plan->blocks[i].is_end = plan->flow.blocks[i].may_leave;
    shrink_postdominators(plan);
    for (unsigned i = count; i-- > 0;) {
        if (!always_follows(plan, count, i))
            continue;
        plan->blocks[i].is_end = true;
        shrink_postdominators(plan);
    }
}

/* Lists in `pending` the blocks that follow `start`, up to where its threads have met again if
 * `until_join`. Returns their number. */
static unsigned walk_from(struct search *search, unsigned start, bool until_join)
{
    const struct checkpoint_plan *plan = search->plan;
    memset(search->reached, 0, plan->flow.block_count);
    unsigned count = 0;
    for (unsigned done = 0, at = start;; at = search->pending[done++]) {
        for (const struct ptx_edge *edge = plan->flow.blocks[at].out; edge; edge = edge->next_out) {
            const unsigned to = edge->to->index;
            if (search->reached[to] || (until_join && parts_for_good(plan, edge)) ||
                (until_join && to != start && always_follows(plan, to, start)))
                continue;
            search->reached[to] = true;
            search->pending[count++] = to;
        }
        if (done == count)
            return count;
    }
}

static bool is_same_in_block(const struct ptx_operand *operand)
{
    return operand->kind != PTX_OPERAND_SPECIAL ||
           (operand->special >= PTX_SR_NTID_X && operand->special <= PTX_SR_NCTAID_Z) ||
           operand->special == PTX_SR_DYNAMIC_SMEM_SIZE;
}

static bool varies_by_itself(const struct ptx_statement *instruction)
{
    const struct ptx_form *form = instruction->form;
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (!is_same_in_block(&instruction->operands[i]))
            return true;
    if (form->opcode == PTX_OP_LD)
        return form->space == PTX_SPACE_LOCAL || form->space == PTX_SPACE_GENERIC;
    return ptx_opcodes[form->opcode].class > PTX_CLASS_SPECIAL_FUNCTION ? !ptx_is(form, PTX_JUMPS)
                                                                        : ptx_is(form, PTX_CARRY);
}

static void follow_register(void *context, struct ptx_register *reg, unsigned use)
{
    struct search *search = context;
    if (use & PTX_USE_READ)
        search->instruction_varies |= search->plan->varies[reg->index];
    if (use & PTX_USE_WRITE)
        raise_flag(search, &search->plan->varies[reg->index], search->instruction_varies);
}

static void follow_values(struct search *search, const struct ptx_block *block)
{
    struct block_facts *facts = &search->plan->blocks[block->index];
    for (const struct ptx_statement *at = block->first; at != block->last->next; at = at->next) {
        if (at->kind == PTX_TARGETS) /* it stands for the brx before it */
            raise_flag(search, &facts->diverges, true);
        if (at->kind != PTX_INSTRUCTION || is_block_barrier(at))
            continue;
        search->instruction_varies = facts->is_partial || varies_by_itself(at);
        ptx_visit_registers(at, follow_register, search);
        if (ptx_is(at->form, PTX_JUMPS) && block->out && block->out->next_out)
            raise_flag(search, &facts->diverges, search->instruction_varies);
    }
}

static void follow_branch(struct search *search, const struct ptx_block *block)
{
    struct block_facts *facts = search->plan->blocks;
    unsigned ways = 0;
    bool sync_ahead = false;
    for (const struct ptx_edge *edge = block->out; edge; edge = edge->next_out) {
        ways += !parts_for_good(search->plan, edge);
        sync_ahead |= facts[edge->to->index].leads_to_sync;
    }
    for (unsigned i = ways > 1 ? walk_from(search, block->index, true) : 0; i-- > 0;) {
        raise_flag(search, &facts[search->pending[i]].is_partial, true);
        raise_flag(search, &facts[search->pending[i]].is_unsafe, sync_ahead);
    }
}

static void find_divergence(struct search *search)
{
    const struct ptx_flow *flow = &search->plan->flow;
    do {
        do {
            search->changed = false;
            for (unsigned i = 0; i < flow->block_count; i++)
                follow_values(search, &flow->blocks[i]);
        } while (search->changed);
        find_postdominators(search->plan);
        for (unsigned i = 0; i < flow->block_count; i++)
            if (search->plan->blocks[i].diverges && !is_tail(&search->plan->blocks[i]))
                follow_branch(search, &flow->blocks[i]);
    } while (search->changed);
}

static bool may_lose_threads(const struct checkpoint_plan *plan, const struct ptx_block *block)
{
    const struct block_facts *facts = &plan->blocks[block->index];
    for (const struct ptx_edge *edge = block->out; edge && facts->diverges; edge = edge->next_out)
        if (parts_for_good(plan, edge) ||
            (facts->leads_to_sync && !plan->blocks[edge->to->index].leads_to_sync))
            return true;
    return false;
}

static void conclude(struct search *search)
{
    struct checkpoint_plan *plan = search->plan;
    for (unsigned i = 0; i < plan->flow.block_count; i++)
        if (may_lose_threads(plan, &plan->flow.blocks[i]))
            for (unsigned k = walk_from(search, i, false); k-- > 0;)
                plan->blocks[search->pending[k]].is_shorthanded = true;
    for (unsigned i = 0; i < plan->flow.block_count; i++) {
        const struct ptx_block *block = &plan->flow.blocks[i];
        struct block_facts *facts = &plan->blocks[i];
        if (facts->is_checkpoint && facts->is_unsafe && !plan->dropped)
            plan->dropped = block->first->next;
        facts->is_checkpoint &= !facts->is_unsafe;
        plan->checkpoint_count += facts->is_checkpoint;
        plan->meets_apart |=
            (facts->is_checkpoint && (facts->is_partial || facts->is_shorthanded)) ||
            (facts->is_shorthanded && has(block, waits));
        plan->counts_barriers |= facts->is_shorthanded && has(block, is_block_barrier);
        plan->warps_part |= facts->is_shorthanded && has(block, names_lanes);
        plan->keeps_rolls |= facts->is_shorthanded && has(block, may_name_part_of_warp);
    }
}

bool find_meetings(struct checkpoint_plan *plan, struct error *error)
{
    const size_t count = plan->flow.block_count;
    if (count > MOST_BLOCKS)
        return error_set(error, "it has more than %d basic blocks", MOST_BLOCKS);
    struct search search = {.plan = plan,
                            .reached = calloc(count, sizeof(bool)),
                            .pending = calloc(count, sizeof(unsigned))};
    plan->varies = calloc(plan->kernel->register_count + 1, sizeof(bool));
    plan->blocks = calloc(count, sizeof *plan->blocks);
    plan->postdominators = calloc(count * words_per_set(plan), sizeof(uint64_t));
    const bool has_memory =
        plan->varies && search.reached && search.pending && plan->blocks && plan->postdominators;
    if (has_memory) {
        find_what_lies_ahead(&search);
        find_divergence(&search);
        conclude(&search);
    }
    free(search.reached);
    free(search.pending);
    return has_memory || error_set(error, "out of memory for the PTX");
}
