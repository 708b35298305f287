/* The lines that come by the million are put together without printf, which takes four times as
 * long. */
#include "trace/lines.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/hash.h"
#include "base/pointer_map.h"
#include "base/user_text.h"
#include "passes/kernel_name.h"

_Static_assert(6 * KERNEL_NAME_SIZE + 768 <= LINE_ROOM, "an escaped name fits a line");

const char *const copy_direction_names[] = {[COPY_TO_DEVICE] = "HtoD",
                                            [COPY_TO_HOST] = "DtoH",
                                            [COPY_ON_DEVICE] = "DtoD",
                                            [COPY_ON_HOST] = "HtoH"};

static char *put_three_digits(char *at, unsigned number)
{
    at[0] = (char)('0' + number / 100);
    at[1] = (char)('0' + number / 10 % 10);
    at[2] = (char)('0' + number % 10);
    return at + 3;
}

static char *put_number(char *at, uint64_t number)
{
    if (number >= 1000)
        return put_three_digits(put_number(at, number / 1000), (unsigned)(number % 1000));
    const unsigned small = (unsigned)number;
    if (small >= 100)
        return put_three_digits(at, small);
    if (small >= 10)
        *at++ = (char)('0' + small / 10);
    *at = (char)('0' + small % 10);
    return at + 1;
}

static char *put_microseconds(char *at, int64_t nanoseconds)
{
    at = put_number(at, (uint64_t)nanoseconds / 1000);
    *at = '.';
    return put_three_digits(at + 1, (unsigned)((uint64_t)nanoseconds % 1000));
}

#define PUT(at, key, number) put_number(stpcpy(at, ",\"" key "\":"), (uint64_t)(number))
#define PUT_UNLESS_0(at, key, number) ((number) ? PUT(at, key, number) : (at))

static char *put_span(char *at, int pid, uint64_t tid, int64_t start, int64_t end)
{
    at = PUT(PUT(at, "pid", pid), "tid", tid);
    at = put_microseconds(stpcpy(at, ",\"ts\":"), start);
    return put_microseconds(stpcpy(at, ",\"dur\":"), end - start);
}

static char *put_correlation(char *at, uint64_t correlation)
{
    return put_number(stpcpy(at, ",\"args\":{\"correlation\":"), correlation);
}

static char *put_end(char *at, int64_t tracing_ns, int64_t duration)
{
    return stpcpy(PUT_UNLESS_0(at, "tracing_ns", MIN(tracing_ns, duration)), "}},\n");
}

char *line_of_call(char *at, const struct call_record *call, int pid)
{
    at = stpcpy(at, "{\"ph\":\"X\",\"cat\":\"cuda_driver\",\"name\":\"");
    at = stpcpy(stpcpy(at, call->site->name), "\"");
    at = put_span(at, pid, (uint64_t)call->thread, call->start, call->end);
    at = put_correlation(at, call->correlation);
    at = PUT_UNLESS_0(at, "stream", call->stream.number);
    if (call->stream.number || call->site->effect == EFFECT_DRAINS)
        at = PUT(at, "device", call->stream.device);
    at = PUT_UNLESS_0(at, "bytes", call->bytes);
    if (call->copy)
        at = stpcpy(stpcpy(stpcpy(at, ",\"copy\":\""), copy_direction_names[call->copy]), "\"");
    if (call->pageable)
        at = stpcpy(at, ",\"pageable\":true");
    at = PUT_UNLESS_0(at, "argument_bytes", call->argument_bytes);
    at = PUT_UNLESS_0(at, "code_bytes", call->code_bytes);
    if (call->awaited.correlation)
        at = PUT(PUT(at, "wait_on_cuda_event_record_corr_id", call->awaited.correlation),
                 "wait_on_stream", call->awaited.stream);
    if (call->captured)
        at = stpcpy(at, ",\"captured\":true");
    at = PUT_UNLESS_0(at, "result", call->result);
    return put_end(at, call->tracing_ns, call->end - call->start);
}

static char *put_json(char *at, json_object *string)
{
    return stpcpy(at, string
                          ? json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE)
                          : "\"?\"");
}

/* Demangling takes microseconds, so the names are kept, up to a point. */
static char *put_kernel_name(char *at, const char *symbol)
{
    enum {
        NAMES_KEPT = 8192
    };
    static struct pointer_map names;
    static unsigned name_count;
    const void *key = (const void *)(uintptr_t)hash_bytes(symbol, strlen(symbol));
    const char *kept = pointer_map_get(&names, key);
    if (kept)
        return stpcpy(at, kept);
    if (++name_count % NAMES_KEPT == 0)
        pointer_map_clear(&names, free);
    json_object *name = user_text_json(kernel_name_of(symbol).text);
    char *end = put_json(at, name), *quoted = strdup(at);
    json_object_put(name);
    if (quoted && !pointer_map_add(&names, key, quoted))
        free(quoted);
    return end;
}

static char *put_shape(char *at, const char *key, const int shape[3])
{
    at = stpcpy(at, key);
    for (int axis = 0; axis < 3; axis++)
        at = stpcpy(put_number(at, (uint64_t)shape[axis]), axis < 2 ? "," : "]");
    return at;
}

char *line_of_work(char *at, const struct gpu_work *work)
{
    static const char *const categories[] = {"kernel", "gpu_memcpy", "gpu_memset"};
    at = stpcpy(stpcpy(stpcpy(at, "{\"ph\":\"X\",\"cat\":\""), categories[work->kind]),
                "\",\"name\":");
    at = work->kind == GPU_KERNEL ? put_kernel_name(at, work->name)
                                  : stpcpy(stpcpy(stpcpy(at, "\""), work->name), "\"");
    at = put_span(at, work->device, work->row, work->start, work->end);
    at = put_correlation(at, work->correlation);
    at = PUT(PUT(at, "stream", work->stream), "device", work->device);
    at = PUT_UNLESS_0(at, "bytes", work->bytes);
    if (work->kind == GPU_KERNEL)
        at = put_shape(put_shape(at, ",\"grid\":[", work->grid), ",\"block\":[", work->block);
    at = PUT_UNLESS_0(at, "graph node id", work->graph_node);
    return put_end(at, work->tracing_ns, work->end - work->start);
}

char *line_of_life(char *at, int pid, int64_t start, int64_t end)
{
    at = stpcpy(at, "{\"ph\":\"X\",\"cat\":\"user_annotation\",\"name\":\"process\"");
    return stpcpy(put_span(at, pid, (uint64_t)pid, start, end), "},\n");
}

#define FACT(name) "{\"ph\":\"M\",\"name\":\"" name "\",\"pid\":%d,\"tid\":%" PRIu64 ",\"args\":{"
#define END "}},\n"
#define NO_THREAD UINT64_C(0)

char *line_of_process(char *at, int pid, const char *name)
{
    char shortened[256];
    snprintf(shortened, sizeof shortened, "%s", name);
    json_object *text = user_text_json(shortened);
    at = put_json(at + sprintf(at, FACT("process_name") "\"name\":", pid, NO_THREAD), text);
    json_object_put(text);
    return stpcpy(at, END);
}

char *line_of_stream(char *at, struct stream_name stream, const char *kind)
{
    const int device = stream.device;
    at += sprintf(at, FACT("process_name") "\"name\":\"GPU %d\"" END, device, NO_THREAD, device);
    at +=
        sprintf(at, FACT("thread_name") "\"name\":\"%s stream\"" END, device, stream.number, kind);
    return at + sprintf(at,
                        FACT("cushion_stream") "\"stream\":%" PRIu64
                                               ",\"device\":%d,\"kind\":\"%s\"" END,
                        device, stream.number, stream.number, device, kind);
}

char *line_of_overhead(char *at, int pid, const struct overhead *overhead)
{
    at += sprintf(at, FACT("cushion_calibration") "\"call_ns\":%" PRId64, pid, NO_THREAD,
                  overhead->call_ns);
    at = PUT(PUT(at, "launch_ns", overhead->launch_ns), "kernel_ns", overhead->kernel_ns);
    at = PUT_UNLESS_0(at, "empty_launch_ns", overhead->empty_launch_ns);
    return stpcpy(PUT_UNLESS_0(at, "empty_kernel_ns", overhead->empty_kernel_ns), END);
}

char *line_of_link(char *at, int pid)
{
    return at + sprintf(at, FACT("cushion_link") END, pid, NO_THREAD);
}

char *line_of_loss(char *at, int pid, uint64_t events)
{
    return at + sprintf(at, FACT("cushion_lost") "\"events\":%" PRIu64 END, pid, NO_THREAD, events);
}
