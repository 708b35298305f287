/* Instructions that pass values between a warp's lanes. The last source names the lanes that take
 * part, and may split the warp into several groups. */
#include "vgpu/engine/ops/ops.h"

static const uint32_t *words_of(const struct warp *warp, struct operand operand)
{
    return operand_data(warp, operand);
}

static const uint32_t *members_of(const struct warp *warp, const struct op *op)
{
    return words_of(warp, op->in[op->in_count - 1]);
}

static void run_active_mask(struct warp *warp, const struct op *op, uint32_t mask)
{
    FOR_EACH_LANE(lane, mask)
    write_lane(warp, op->out[0], lane, mask);
}

static void run_vote(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint32_t votes = read_predicate(warp, op->in[0]), outcome = 0;
    const uint32_t *members = members_of(warp, op);
    bool all = ptx_has(op->form, PTX_MOD_ALL), any = ptx_has(op->form, PTX_MOD_ANY);
    FOR_EACH_LANE(lane, mask)
    {
        uint32_t group = members[lane] & mask, ayes = votes & group;
        outcome |= (uint32_t)(any ? ayes != 0 : ayes == group || (!all && !ayes)) << lane;
    }
    write_predicate(warp, op->out[0], mask, outcome);
}

static void run_match(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t values[LANES] = {0};
    uint32_t equal[LANES] = {0};
    FOR_EACH_LANE(lane, mask)
    values[lane] = low_bits(read_lane(warp, op->in[0], lane), op->bits);
    FOR_EACH_LANE(lane, mask)
    {
        for (unsigned other = 0; other < LANES; other++)
            equal[lane] |= (uint32_t)(values[other] == values[lane]) << other;
    }
    FOR_EACH_LANE(lane, mask)
    {
        uint32_t group = members_of(warp, op)[lane] & mask, same = equal[lane] & group;
        if (ptx_has(op->form, PTX_MOD_ALL) && same != group)
            same = 0;
        for (unsigned i = 0; i < op->out_count; i++)
            write_lane(warp, op->out[i], lane, same);
    }
}

static uint32_t reduce_two(const struct op *op, uint32_t a, uint32_t b)
{
    const struct ptx_form *form = op->form;
    if (ptx_has(form, PTX_MOD_ADD))
        return a + b;
    if (ptx_has(form, PTX_MOD_AND))
        return a & b;
    if (ptx_has(form, PTX_MOD_OR))
        return a | b;
    if (ptx_has(form, PTX_MOD_XOR))
        return a ^ b;
    bool less = op->is_signed ? (int32_t)a < (int32_t)b : a < b;
    return less == ptx_has(form, PTX_MOD_MIN) ? a : b;
}

static void run_reduce(struct warp *warp, const struct op *op, uint32_t mask)
{
    const uint32_t *values = words_of(warp, op->in[0]);
    for (uint32_t group; mask; mask &= ~group) {
        unsigned first = first_lane(mask);
        group = (members_of(warp, op)[first] & mask) | 1U << first;
        uint32_t total = values[first];
        FOR_EACH_LANE(lane, group & (group - 1))
        total = reduce_two(op, total, values[lane]);
        FOR_EACH_LANE(lane, group)
        write_lane(warp, op->out[0], lane, total);
    }
}

static void run_elect(struct warp *warp, const struct op *op, uint32_t mask)
{
    FOR_EACH_LANE(lane, mask)
    {
        unsigned leader = first_lane((members_of(warp, op)[lane] & mask) | 1U << lane);
        write_lane(warp, op->out[0], lane, leader);
        write_lane(warp, op->out[1], lane, lane == leader);
    }
}

const struct instruction warp_instructions[] = {
    WARP(ACTIVEMASK, "b32", "i=", run_active_mask),
    WARP(VOTE, "sync all|any|uni pred", "p=pi", run_vote, .flow = FLOW_MEMBERS),
    WARP(MATCH, "any|all sync b32|b64", "ip?=xi", run_match, .flow = FLOW_MEMBERS),
    WARP(REDUX, "sync add|min|max|and|or|xor b32|" INT32, "i=ii", run_reduce, .flow = FLOW_MEMBERS),
    WARP(ELECT, "sync", "ip=i", run_elect, .flow = FLOW_MEMBERS),
    {0},
};
