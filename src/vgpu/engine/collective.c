/* Ops that lanes run together, such as shuffles, when those lanes have diverged. The lanes may even
 * wait at different instructions of the same kind, each with registers of its own. */
#include "vgpu/engine/state.h"

enum {
    MAX_OPERANDS = 6 /* of a FLOW_MEMBERS op */
};

static uint32_t members_of(const struct warp *warp, const struct op *op, unsigned lane)
{
    if (op->flow == FLOW_ALIGNED)
        return warp->live;
    return (uint32_t)read_lane(warp, op->in[op->in_count - 1], lane) & warp->live;
}

/* The lanes of `mask` that wait for nobody outside `present`. */
static uint32_t satisfied(const struct warp *warp, const struct op *op, uint32_t mask,
                          uint32_t present)
{
    uint32_t lanes = 0;
    FOR_EACH_LANE(lane, mask)
    lanes |= (uint32_t) !(members_of(warp, op, lane) & ~present) << lane;
    return lanes;
}

bool collective_is_complete(const struct warp *warp, const struct op *op, uint32_t mask)
{
    return satisfied(warp, op, mask, mask) == mask;
}

static bool meets(const struct split *split, const struct op *op)
{
    const struct op *other = split->pc;
    if (split->state != SPLIT_AWAITS_LANES)
        return false;
    return op->flow == FLOW_ALIGNED ? other == op : other->form == op->form;
}

/* Runs one op for the ready lanes of several splits, on copies of their operands. */
static void run_jointly(struct warp *warp, const struct split *splits, unsigned count,
                        uint32_t ready)
{
    _Alignas(64) uint64_t values[MAX_OPERANDS][LANES] = {0};
    struct operand operands[MAX_OPERANDS];
    struct op joint = *splits[0].pc;
    for (unsigned i = 0; i < count; i++) {
        if (splits[i].pc->out_count > joint.out_count)
            joint = *splits[i].pc;
    }
    for (unsigned k = 0; k < joint.out_count + joint.in_count; k++) {
        struct operand like = k < joint.out_count ? joint.out[k] : joint.in[k - joint.out_count];
        operands[k] = (struct operand){k * sizeof values[0], BANK_SCRATCH, like.width, false};
    }
    joint.out = operands;
    joint.in = operands + joint.out_count;
    warp->banks[BANK_SCRATCH] = (char *)values;

    for (const struct split *split = splits; split < splits + count; split++) {
        warp_select_frame(warp, &split->frame);
        for (unsigned k = 0; k < joint.in_count; k++) {
            FOR_EACH_LANE(lane, split->mask)
            write_lane(warp, joint.in[k], lane, read_lane(warp, split->pc->in[k], lane));
        }
    }
    joint.run(warp, &joint, ready);
    for (const struct split *split = splits; split < splits + count; split++) {
        warp_select_frame(warp, &split->frame);
        for (unsigned k = 0; k < split->pc->out_count && k < joint.out_count; k++) {
            FOR_EACH_LANE(lane, split->mask & ready)
            write_lane(warp, split->pc->out[k], lane, read_lane(warp, joint.out[k], lane));
        }
    }
    warp->banks[BANK_SCRATCH] = NULL;
}

static void move_on(struct warp *warp, const struct split *group, unsigned count, uint32_t ready)
{
    for (unsigned i = warp->parked_count; i-- > 0;) {
        warp->parked[i].mask &= ~ready;
        if (!warp->parked[i].mask)
            warp->parked[i] = warp->parked[--warp->parked_count];
    }
    for (const struct split *split = group; split < group + count; split++) {
        if (split->mask & ready)
            warp_park(warp, split->pc + 1, split->mask & ready, SPLIT_READY, &split->frame);
    }
}

static bool resolve(struct warp *warp, const struct op *op)
{
    struct split group[LANES];
    unsigned count = 0;
    uint32_t present = 0, ready = 0;
    for (unsigned i = 0; i < warp->parked_count; i++) {
        if (meets(&warp->parked[i], op)) {
            group[count++] = warp->parked[i];
            present |= warp->parked[i].mask;
        }
    }
    uint32_t masks[LANES] = {0};
    for (unsigned i = 0; i < count; i++) {
        warp_select_frame(warp, &group[i].frame);
        FOR_EACH_LANE(lane, group[i].mask)
        masks[lane] = members_of(warp, group[i].pc, lane);
    }
    FOR_EACH_LANE(lane, present)
    {
        uint32_t alike = 0; /* lanes that wait with another mask have not come yet */
        for (unsigned other = 0; other < LANES; other++)
            alike |= (uint32_t)(masks[other] == masks[lane]) << other;
        ready |= (uint32_t) !(masks[lane] & ~alike) << lane;
    }
    if (!ready || (count > 1 && op->flow == FLOW_ALIGNED))
        return false;
    if (count > 1) {
        run_jointly(warp, group, count, ready);
    } else {
        struct frame frame = warp->current.frame;
        warp->current.frame = group[0].frame;
        op->run(warp, op, ready);
        warp->current.frame = frame;
    }
    move_on(warp, group, count, ready);
    return true;
}

void collectives_resolve(struct warp *warp)
{
    for (unsigned i = 0; i < warp->parked_count;) {
        const struct split *split = &warp->parked[i];
        i = split->state == SPLIT_AWAITS_LANES && resolve(warp, split->pc) ? 0 : i + 1;
    }
    warp_select_frame(warp, &warp->current.frame);
}
