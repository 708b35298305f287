#include "link/calls.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"

/* Names without their "cuda" or "cu". The first match counts. */
static const struct {
    const char *pattern;
    enum link_call call;
} patterns[] = {
    {"*Synchronize*", LINK_CALL_SYNC},
    {"Memcpy*Async*", LINK_CALL_COPY_ASYNC},
    {"Memcpy@(DtoD|Peer|3DPeer)*", LINK_CALL_COPY_ASYNC},
    {"Memcpy*", LINK_CALL_COPY},
    {"@(Launch|GraphLaunch|Memset|MemPrefetch)*", LINK_CALL_LAUNCH},
    {"@(GetLastError|PeekAtLastError|GetError|GetProcAddress|GetDriverEntryPoint)*",
     LINK_CALL_LOCAL},
    {"@(GetExportTable|*CallConfiguration|Profiler|TensorMap|ThreadExchange)*", LINK_CALL_LOCAL},
    {"@(Ctx@(Get|Set|Push|Pop)Current|CtxGetDevice)*", LINK_CALL_LOCAL},
    {"@(Get|Set)Device?(_v*)", LINK_CALL_LOCAL},
    {"@(MemGetInfo|ModuleGet@(Function|Global)|LibraryGet|GetSymbol)*", LINK_CALL_REQUEST},
    {"@(*Get|Occupancy|StreamIsCapturing|DeviceCanAccessPeer|DeviceTotalMem)*", LINK_CALL_QUERY},
    {"@(EventRecord|StreamWait|StreamWrite|StreamAddCallback|StreamBeginCapture)*",
     LINK_CALL_COMMAND},
    {"@(*Set|*Destroy|*FreeAsync|*Unload|*Release|GraphUpload)*", LINK_CALL_COMMAND},
};

enum link_call link_classify(const char *name)
{
    name += strspn(name, "_");
    name += strncmp(name, "cuda", 4) == 0 ? 4 : strncmp(name, "cu", 2) == 0 ? 2 : 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i].pattern, name, FNM_EXTMATCH) == 0)
            return patterns[i].call;
    return LINK_CALL_REQUEST;
}

static enum link_wait wait_of(enum link_protocol protocol, enum link_call call)
{
    switch (call) {
    case LINK_CALL_COPY:
    case LINK_CALL_SYNC:
        return LINK_WAIT_WORK;
    case LINK_CALL_LAUNCH:
    case LINK_CALL_COPY_ASYNC:
        return protocol == LINK_BLOCKING ? LINK_WAIT_WORK : LINK_WAIT_NONE;
    case LINK_CALL_COMMAND:
        return protocol == LINK_BLOCKING ? LINK_WAIT_ANSWER : LINK_WAIT_NONE;
    default:
        return LINK_WAIT_ANSWER;
    }
}

static int64_t stack_ns(const struct link_stack *stack, uint64_t bytes, int sharing)
{
    return stack->message_ns / sharing + (int64_t)((double)bytes * stack->byte_ns);
}

struct link_cost link_cost_of(const struct link *link, enum link_call call, uint64_t payload)
{
    const bool cached = link->protocol == LINK_CACHED;
    if (call == LINK_CALL_LOCAL || (call == LINK_CALL_QUERY && cached))
        return (struct link_cost){0};
    struct link_cost cost = {.sent = true, .wait = wait_of(link->protocol, call)};
    const uint64_t bytes = LINK_CALL_BYTES + payload;
    const int sharing = cached && cost.wait == LINK_WAIT_NONE ? LINK_BATCH_CALLS : 1;
    cost.host_ns = stack_ns(&link->host, bytes, sharing);
    cost.wire_ns = link_wire_ns(link, bytes * (uint64_t)sharing) / sharing;
    cost.gpu_ns = stack_ns(&link->gpu, bytes, sharing);
    if (cost.wait != LINK_WAIT_NONE)
        cost.reply_ns = stack_ns(&link->gpu, LINK_REPLY_BYTES, 1) +
                        link_wire_ns(link, LINK_REPLY_BYTES) +
                        stack_ns(&link->host, LINK_REPLY_BYTES, 1);
    return cost;
}
