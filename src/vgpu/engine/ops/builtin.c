/* The functions that the driver supplies to kernels. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/macros.h"
#include "vgpu/engine/device.h"
#include "vgpu/engine/ops/ops.h"

enum {
    MAX_ARGUMENTS = 5,
    MAX_MESSAGE = 64 << 10, /* from one call */
    MAX_OUTPUT = 256 << 20, /* from one grid */
    MAX_NAME = 2048,
};

struct caller {
    struct warp *warp;
    const struct op *op;
    unsigned lane;
    uint64_t arguments[MAX_ARGUMENTS];
};

static void append(const struct caller *caller, struct text *text, const char *data, size_t size)
{
    struct grid *grid = caller->warp->block->grid;
    pthread_mutex_lock(&grid->lock);
    bool fits =
        text->size + size < MAX_OUTPUT && buffer_reserve(&text->buffer, text->size + size + 1);
    if (fits) {
        memcpy(text->buffer.data + text->size, data, size);
        text->size += size;
    }
    pthread_mutex_unlock(&grid->lock);
    if (!fits)
        fault(caller->warp, caller->op, caller->lane, CUDA_ERROR_OUT_OF_MEMORY,
              "no room for more than %zu bytes of output", text->size);
}

static uint64_t call_printf(const struct caller *caller)
{
    if (!caller->arguments[0])
        return (uint64_t)-1;
    char message[MAX_MESSAGE];
    struct printout out = {message, 0, sizeof message};
    int count = device_printf(caller->warp, caller->op, caller->lane, &out, caller->arguments[0],
                              caller->arguments[1]);
    append(caller, &caller->warp->block->grid->printed, message, out.size);
    return (uint64_t)count;
}

static uint64_t call_assert(const struct caller *caller)
{
    struct warp *warp = caller->warp;
    const struct block *block = warp->block;
    const uint64_t *arguments = caller->arguments;
    unsigned lane = caller->lane;
    char condition[MAX_NAME], file[MAX_NAME], function[MAX_NAME], line[4 * MAX_NAME];
    device_string(warp, caller->op, lane, arguments[0], condition, sizeof condition);
    device_string(warp, caller->op, lane, arguments[1], file, sizeof file);
    device_string(warp, caller->op, lane, arguments[3], function, sizeof function);
    uint32_t(*thread)[LANES] = block->grid->thread_index[warp->index];
    int size =
        snprintf(line, sizeof line,
                 "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file,
                 (unsigned)arguments[2], function, block->index.x, block->index.y, block->index.z,
                 thread[0][lane], thread[1][lane], thread[2][lane], condition);
    append(caller, &block->grid->assertions, line, (size_t)size);
    return 0;
}

static struct heap *heap_of(const struct caller *caller)
{
    return &caller->warp->block->grid->device->heap;
}

static uint64_t call_malloc(const struct caller *caller)
{
    return heap_allocate(heap_of(caller), caller->arguments[0]);
}

static uint64_t call_free(const struct caller *caller)
{
    uint64_t address = caller->arguments[0];
    if (address && !heap_free(heap_of(caller), address))
        fault(caller->warp, caller->op, caller->lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              "free of 0x%" PRIx64 ", which malloc did not give", address);
    return 0;
}

static const struct builtin {
    const char *name;
    uint64_t (*call)(const struct caller *caller);
} builtins[] = {
    {"vprintf", call_printf},
    {"__assertfail", call_assert},
    {"malloc", call_malloc},
    {"free", call_free},
};

static void call_for_lane(const struct builtin *builtin, struct caller caller)
{
    const struct call *call = caller.op->call;
    const struct frame *frame = &caller.warp->current.frame;
    size_t size;
    for (unsigned i = 0; i < MAX_ARGUMENTS && call->result_count + i < call->slot_count; i++) {
        const void *data =
            slot_data(caller.warp, frame, &call->slots[call->result_count + i], caller.lane, &size);
        if (data)
            memcpy(&caller.arguments[i], data, size < sizeof(uint64_t) ? size : sizeof(uint64_t));
    }
    uint64_t result = builtin->call(&caller);
    void *data =
        call->result_count ? slot_data(caller.warp, frame, call->slots, caller.lane, &size) : NULL;
    if (data)
        memcpy(data, &result, size < sizeof result ? size : sizeof result);
}

void run_builtin(struct warp *warp, const struct op *op, uint32_t mask, const char *name)
{
    const struct builtin *builtin = builtins;
    while (strcmp(builtin->name, name) != 0) {
        if (++builtin == builtins + COUNT_OF(builtins))
            fault(warp, op, first_lane(mask), CUDA_ERROR_NOT_SUPPORTED,
                  "the virtual GPU does not supply the function %s", name);
    }
    warp->block->progressed = true;
    FOR_EACH_LANE(lane, mask)
    call_for_lane(builtin, (struct caller){.warp = warp, .op = op, .lane = lane});
    if (builtin->call == call_assert)
        fault(warp, op, first_lane(mask), CUDA_ERROR_ASSERT, "an assertion failed");
}
