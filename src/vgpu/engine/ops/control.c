/* Calls, returns, exits and the branches that are not plain. */
#include <inttypes.h>
#include <string.h>

#include "vgpu/engine/ops/ops.h"

void run_lanes(struct warp *warp, const struct op *op, uint32_t mask)
{
    enum {
        MAX_SOURCES = 4
    };
    unsigned before = set_rounding(op->rounding);
    FOR_EACH_LANE(lane, mask)
    {
        uint64_t in[MAX_SOURCES] = {0};
        for (unsigned i = 0; i < op->in_count && i < MAX_SOURCES; i++)
            in[i] = read_lane(warp, op->in[i], lane);
        write_lane(warp, op->out[0], lane, op->lane(op, in));
    }
    restore_rounding(op->rounding, before);
}

void run_nothing(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)warp, (void)op, (void)mask;
}

void run_unsupported(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (op->unsupported)
        fault(warp, op, first_lane(mask), CUDA_ERROR_NOT_SUPPORTED,
              "the virtual GPU does not support %s", op->unsupported);
    fault(warp, op, first_lane(mask), CUDA_ERROR_NOT_SUPPORTED,
          "the virtual GPU does not support the instruction %s", op->form->text);
}

/* The lanes of `mask` that hold the same value as its first. */
static uint32_t lanes_like_first(const struct warp *warp, struct operand operand, uint32_t mask)
{
    uint64_t value = read_lane(warp, operand, first_lane(mask));
    uint32_t lanes = 0;
    FOR_EACH_LANE(lane, mask)
    lanes |= (uint32_t)(read_lane(warp, operand, lane) == value) << lane;
    return lanes;
}

static void send(struct warp *warp, uint32_t lanes, const struct op *pc, const struct frame *frame)
{
    warp->current.mask &= ~lanes;
    warp_park(warp, pc, lanes, SPLIT_READY, frame);
}

void run_indexed_branch(struct warp *warp, const struct op *op, uint32_t mask)
{
    for (uint32_t lanes; mask; mask &= ~lanes) {
        lanes = lanes_like_first(warp, op->in[0], mask);
        uint64_t index = read_lane(warp, op->in[0], first_lane(lanes));
        if (index >= (uint64_t)op->variant)
            fault(warp, op, first_lane(lanes), CUDA_ERROR_INVALID_PC,
                  "branch to target %" PRIu64 " of %d", index, op->variant);
        send(warp, lanes, op->targets[index], &warp->current.frame);
    }
}

void *slot_data(const struct warp *warp, const struct frame *frame, const struct slot *slot,
                unsigned lane, size_t *size)
{
    const struct operand *operand = slot->operand;
    if (!operand) {
        *size = slot->size;
        return *size ? warp->local + (size_t)lane * warp->local_stride + frame->local + slot->offset
                     : NULL;
    }
    *size = register_bytes(operand->width) / LANES;
    char *bank = operand->bank == BANK_CONSTANT
                     ? frame->function->constants
                     : warp->stacks[operand->bank].data + frame->base[operand->bank];
    return bank + operand->offset + lane * *size;
}

static void pass(struct warp *warp, uint32_t lanes, const struct frame *to_frame,
                 const struct slot *to, const struct frame *from_frame, const struct slot *from)
{
    FOR_EACH_LANE(lane, lanes)
    {
        size_t room, size;
        void *target = slot_data(warp, to_frame, to, lane, &room);
        const void *source = slot_data(warp, from_frame, from, lane, &size);
        if (target && source)
            memcpy(target, source, size < room ? size : room);
    }
}

static struct frame push_frame(struct warp *warp, const struct op *op, unsigned lane,
                               struct function *callee)
{
    struct frame frame = warp->current.frame;
    const struct function *caller = frame.function;
    frame.function = callee;
    frame.local += caller->local_bytes;
    uint64_t bytes = (uint64_t)frame.local + callee->local_bytes;
    for (unsigned width = 0; width < WIDTH_COUNT; width++) {
        frame.base[width] += caller->bank_bytes[width];
        bytes += frame.base[width] / LANES;
    }
    if (bytes > VGPU_LOCAL_PER_THREAD)
        fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "stack overflow in a call of %s",
              callee->source->name);
    if (!warp_reserve(warp, &frame))
        fault(warp, op, lane, CUDA_ERROR_OUT_OF_MEMORY, "no memory for the stack");
    return frame;
}

static void enter(struct warp *warp, const struct op *op, uint32_t lanes, struct function *callee)
{
    const struct call *call = op->call;
    const struct ptx_function *source = callee->source;
    if (call->result_count != source->result_count ||
        call->slot_count != source->result_count + source->parameter_count)
        fault(warp, op, first_lane(lanes), CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "the call does not match the parameters of %s", source->name);
    if (!function_prepare(callee))
        fault(warp, op, first_lane(lanes), CUDA_ERROR_OUT_OF_MEMORY, "no memory to translate %s",
              source->name);
    struct frame frame = push_frame(warp, op, first_lane(lanes), callee);
    for (unsigned i = call->result_count; i < call->slot_count; i++)
        pass(warp, lanes, &frame, &callee->slots[i], &warp->current.frame, &call->slots[i]);
    uint64_t *return_to = (uint64_t *)(warp->stacks[WIDTH_64].data + frame.base[WIDTH_64] +
                                       callee->return_to->offset);
    FOR_EACH_LANE(lane, lanes)
    return_to[lane] = (uintptr_t)op;
    send(warp, lanes, callee->ops, &frame);
}

void run_call(struct warp *warp, const struct op *op, uint32_t mask)
{
    for (uint32_t lanes; mask; mask &= ~lanes) {
        lanes = op->in[0].bank == BANK_CONSTANT ? mask : lanes_like_first(warp, op->in[0], mask);
        uint64_t address = read_lane(warp, op->in[0], first_lane(lanes));
        struct function *callee = module_function_at(op->call->caller->module, address);
        if (!callee || callee->source->is_kernel)
            fault(warp, op, first_lane(lanes), CUDA_ERROR_INVALID_PC,
                  "call of 0x%" PRIx64 ", which is no function", address);
        if (callee->source->is_defined)
            enter(warp, op, lanes, callee);
        else
            run_builtin(warp, op, lanes, callee->source->name);
    }
}

static void run_exit(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)op;
    warp->current.mask &= ~mask;
    warp->live &= ~mask;
    barrier_note_exit(warp, mask);
}

void run_return(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct function *callee = warp->current.frame.function;
    if (callee->source->is_kernel) {
        run_exit(warp, op, mask);
        return;
    }
    for (uint32_t lanes; mask; mask &= ~lanes) {
        lanes = lanes_like_first(warp, *callee->return_to, mask);
        const struct op *site =
            (const struct op *)read_lane(warp, *callee->return_to, first_lane(lanes));
        const struct call *call = site->call;
        struct frame frame = warp->current.frame;
        frame.function = call->caller;
        frame.local -= call->caller->local_bytes;
        for (unsigned width = 0; width < WIDTH_COUNT; width++)
            frame.base[width] -= call->caller->bank_bytes[width];
        for (unsigned i = 0; i < call->result_count; i++)
            pass(warp, lanes, &frame, &call->slots[i], &warp->current.frame, &callee->slots[i]);
        send(warp, lanes, site + 1, &frame);
    }
}

static void run_trap(struct warp *warp, const struct op *op, uint32_t mask)
{
    fault(warp, op, first_lane(mask), CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped");
}

static void run_sleep(struct warp *warp, const struct op *op, uint32_t mask)
{
    enum {
        LONGEST = 1000000 /* nanoseconds, as in PTX */
    };
    uint64_t duration = read_lane(warp, op->in[0], first_lane(mask));
    warp->wake_time = host_nanoseconds() + (duration < LONGEST ? duration : LONGEST);
    warp_give_way(warp, op + 1, mask);
}

const struct instruction control_instructions[] = {
    WARP(BRA, "?uni", "=", NULL, .flow = FLOW_BRANCH),
    WARP(BRX, "idx ?uni", "=i", run_indexed_branch, .flow = FLOW_CONTROL),
    WARP(RET, "?uni", "=", run_return, .flow = FLOW_CONTROL),
    WARP(EXIT, "", "=", run_exit, .flow = FLOW_CONTROL),
    WARP(TRAP, "", "=", run_trap, .flow = FLOW_CONTROL),
    WARP(BRKPT, "", "=", run_trap),
    WARP(NANOSLEEP, "u32", "=i", run_sleep, .flow = FLOW_CONTROL),
    /* These change how fast a kernel runs, and nothing else. A grid starts only after those that
     * it depends on have ended. */
    WARP(PMEVENT, "?mask", "=x", run_nothing),
    WARP(SETMAXNREG, "inc|dec sync aligned u32", "=x", run_nothing),
    WARP(GRIDDEPCONTROL, "wait|launch_dependents", "=", run_nothing),
    {0},
};
