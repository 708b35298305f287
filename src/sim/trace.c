/* Turns the events of either producer into the records of a trace. */
#include "sim/trace.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "sim/join.h"

#define SPAN_LIMIT_NS (INT64_C(365) * 24 * 3600 * 1000000000)
#define BYTES_LIMIT (INT64_C(1) << 48)

enum {
    EVENT_LIMIT = 200000000, /* keeps every step of a replay within 32 bits */
    DEVICE_LIMIT = 1024,
    NOT_READY = 600,            /* the result of a poll */
    USUAL_ARGUMENT_BYTES = 256, /* torch.profiler does not record them */
};

struct call_type {
    enum link_call kind;
    enum call_role role;
};

struct gathering {
    struct trace *trace;
    struct numbering stream_keys, thread_keys;
    LIST(struct call_type) types; /* of each call name */
    LIST(struct sync_note) notes;
    int64_t first;
    bool out_of_memory;
};

static enum call_role role_of(const char *name)
{
    static const struct {
        const char *part;
        enum call_role role;
    } roles[] = {
        {"EventRecord", ROLE_RECORD},
        {"StreamWaitEvent", ROLE_STREAM_WAIT},
        {"EventQuery", ROLE_POLL},
        {"StreamQuery", ROLE_POLL},
        {"EventSynchronize", ROLE_SYNC},
        {"StreamSynchronize", ROLE_SYNC},
        {"Synchronize", ROLE_DEVICE_SYNC},
        {"FreeAsync", ROLE_OTHER},
        {"Free", ROLE_FREE},
        {"DeviceReset", ROLE_FREE},
        {"PrimaryCtxReset", ROLE_FREE},
        {"CtxDestroy", ROLE_FREE},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (strstr(name, roles[i].part))
            return roles[i].role;
    return ROLE_OTHER;
}

static uint32_t number_of(struct gathering *all, struct numbering *numbering, const void *key,
                          size_t size)
{
    const uint32_t number = numbering_add(numbering, key, size);
    all->out_of_memory |= number == NONE;
    return number;
}

static uint16_t device_of(struct gathering *all, const struct event *event)
{
    const int64_t id = event_number(event, FIELD_DEVICE);
    return (uint16_t)number_of(all, &all->trace->devices, &id, sizeof id);
}

static uint32_t stream_numbered(struct gathering *all, const struct event *event, int64_t id)
{
    const int64_t key[] = {event_number(event, FIELD_DEVICE), id};
    const uint32_t number = number_of(all, &all->stream_keys, key, sizeof key);
    if (number == all->trace->streams.count) {
        const struct stream stream = {.id = id, .device = device_of(all, event)};
        all->out_of_memory |= !LIST_ADD(all->trace->streams, stream);
    }
    return number;
}

/* torch.profiler writes "no stream" as -1, in 32 bits or in 64. */
static uint32_t stream_in(struct gathering *all, const struct event *event, enum event_field field)
{
    const int64_t id = event_number(event, field);
    return !event_has(event, field) || id == -1 || id == UINT32_MAX
               ? NONE
               : stream_numbered(all, event, id);
}

static uint32_t thread_of(struct gathering *all, const struct event *event)
{
    const int64_t key[] = {event_number(event, FIELD_PID), event_number(event, FIELD_TID)};
    const uint32_t number = number_of(all, &all->thread_keys, key, sizeof key);
    if (number == all->trace->threads.count) {
        const struct thread thread = {key[0], key[1],
                                      number_of(all, &all->trace->processes, key, sizeof key[0])};
        all->out_of_memory |= !LIST_ADD(all->trace->threads, thread);
    }
    return number;
}

static uint64_t correlation_in(const struct event *event, enum event_field field)
{
    return event_has(event, field) ? (uint64_t)event->numbers[field] : NO_CORRELATION;
}

static int64_t up_to(const struct event *event, enum event_field field, int64_t most)
{
    return sooner(later(event_number(event, field), 0), most);
}

static uint32_t tracing_of(const struct event *event)
{
    return (uint32_t)up_to(event, FIELD_TRACING,
                           sooner(event_number(event, FIELD_DUR), UINT32_MAX));
}

/* Our own traces say more of a call than its name. */
static struct call_type refine_type(struct call_type type, const struct event *event)
{
    const int64_t result = event_number(event, FIELD_RESULT);
    if (event_number(event, FIELD_CAPTURED))
        return (struct call_type){link_refine_captured(type.kind), ROLE_OTHER};
    if (type.role == ROLE_POLL)
        type.role = result == NOT_READY ? ROLE_POLL_BUSY : result ? ROLE_OTHER : ROLE_POLL_DONE;
    if (type.kind == LINK_CALL_LAUNCH && !result && event_number(event, FIELD_ARGUMENT_BYTES))
        type.role = ROLE_KERNEL;
    return type;
}

static bool add_call(struct gathering *all, const struct event *event, int64_t start, int64_t end)
{
    const char *name = event_text(event, FIELD_NAME);
    const uint32_t number = number_of(all, &all->trace->call_names, name, strlen(name));
    if (number == all->types.count) {
        const struct call_type type = {link_classify(name), role_of(name)};
        all->out_of_memory |= !LIST_ADD(all->types, type);
    }
    if (all->out_of_memory)
        return false;
    const struct call_type type = all->trace->reading.is_ours
                                      ? refine_type(all->types.at[number], event)
                                      : all->types.at[number];
    int64_t payload =
        up_to(event, FIELD_ARGUMENT_BYTES, INT32_MAX) + up_to(event, FIELD_CODE_BYTES, INT32_MAX);
    if (type.kind == LINK_CALL_LAUNCH && !event_has(event, FIELD_STREAM) && strstr(name, "Kernel"))
        payload = USUAL_ARGUMENT_BYTES;
    const struct call call = {
        .start = start,
        .end = end,
        .correlation = correlation_in(event, FIELD_CORRELATION),
        .record = correlation_in(event, FIELD_RECORD),
        .name = number,
        .thread = thread_of(all, event),
        .stream = stream_in(all, event, FIELD_STREAM),
        .payload = (uint32_t)payload,
        .tracing_ns = tracing_of(event),
        .device = event_has(event, FIELD_DEVICE) ? device_of(all, event) : NO_DEVICE,
        .kind = (uint8_t)type.kind,
        .role = (uint8_t)type.role,
    };
    return LIST_ADD(all->trace->calls, call);
}

static bool add_work(struct gathering *all, const struct event *event, int64_t start, int64_t end,
                     bool is_kernel)
{
    const char *name = event_text(event, FIELD_NAME);
    const enum event_field stream = event_has(event, FIELD_STREAM) ? FIELD_STREAM : FIELD_TID;
    const struct work work = {
        .start = start,
        .end = end,
        .bytes = (uint64_t)up_to(event, FIELD_BYTES, BYTES_LIMIT),
        .call = correlation_in(event, FIELD_CORRELATION),
        .name = number_of(all, &all->trace->work_names, name, strlen(name)),
        .stream = stream_numbered(all, event, event_number(event, stream)),
        .tracing_ns = tracing_of(event),
        .direction = is_kernel                                      ? NOT_ACROSS
                     : strstr(name, "HtoD") || strstr(name, "HtoA") ? TO_GPU
                     : strstr(name, "DtoH") || strstr(name, "AtoH") ? TO_HOST
                                                                    : NOT_ACROSS,
        .pageable = !is_kernel && (strstr(name, "Pageable") || event_number(event, FIELD_PAGEABLE)),
        .is_kernel = is_kernel,
    };
    return LIST_ADD(all->trace->works, work);
}

static bool add_note(struct gathering *all, const struct event *event)
{
    const struct sync_note note = {
        .correlation = correlation_in(event, FIELD_CORRELATION),
        .record = correlation_in(event, FIELD_RECORD),
        .stream = stream_in(all, event, FIELD_STREAM),
        .record_stream = stream_in(all, event, FIELD_RECORD_STREAM),
        .device = device_of(all, event),
    };
    return LIST_ADD(all->notes, note);
}

static void add_fact(struct gathering *all, const struct event *event)
{
    const char *name = event_text(event, FIELD_NAME), *kind = event_text(event, FIELD_KIND);
    if (strcmp(name, "cushion_lost") == 0)
        all->trace->lost_works += (uint64_t)up_to(event, FIELD_LOST, UINT32_MAX);
    all->trace->has_other_link |= strcmp(name, "cushion_link") == 0;
    if (strcmp(name, "cushion_stream") != 0)
        return;
    const uint32_t stream = stream_numbered(all, event, event_number(event, FIELD_STREAM));
    if (!all->out_of_memory)
        all->trace->streams.at[stream].kind = strcmp(kind, "legacy") == 0     ? STREAM_LEGACY
                                              : strcmp(kind, "blocking") == 0 ? STREAM_BLOCKING
                                                                              : STREAM_INDEPENDENT;
}

enum category {
    CATEGORY_CALL,
    CATEGORY_KERNEL,
    CATEGORY_MEMORY,
    CATEGORY_SYNC,
    CATEGORY_HOST,
    CATEGORY_OTHER
};

static enum category category_of(const char *text)
{
    static const struct {
        const char *text;
        enum category category;
    } categories[] = {
        {"cuda_driver", CATEGORY_CALL},
        {"kernel", CATEGORY_KERNEL},
        {"cuda_runtime", CATEGORY_CALL},
        {"cpu_op", CATEGORY_HOST},
        {"gpu_memcpy", CATEGORY_MEMORY},
        {"gpu_memset", CATEGORY_MEMORY},
        {"cuda_sync", CATEGORY_SYNC},
        {"user_annotation", CATEGORY_HOST},
        {"python_function", CATEGORY_HOST},
        /* PyTorch 1 */
        {"Runtime", CATEGORY_CALL},
        {"Kernel", CATEGORY_KERNEL},
        {"Memcpy", CATEGORY_MEMORY},
        {"Memset", CATEGORY_MEMORY},
    };
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (strcmp(text, categories[i].text) == 0)
            return categories[i].category;
    return CATEGORY_OTHER;
}

static bool add_span(struct gathering *all, const struct event *event, enum category category,
                     struct error *error)
{
    struct trace *trace = all->trace;
    const int64_t start = event_number(event, FIELD_TS), length = event_number(event, FIELD_DUR);
    if (!event_has(event, FIELD_TS) || length < 0 || length > SPAN_LIMIT_NS)
        return category == CATEGORY_HOST ||
               error_set(error, "it needs a `ts`, and a `dur` from 0 to a year");
    if (category == CATEGORY_CALL || category == CATEGORY_HOST) {
        all->first = sooner(all->first, start);
        trace->host_end = later(trace->host_end, start + length);
    }
    if (category == CATEGORY_CALL)
        all->out_of_memory |= !add_call(all, event, start, start + length);
    else if (category != CATEGORY_HOST)
        all->out_of_memory |=
            !add_work(all, event, start, start + length, category == CATEGORY_KERNEL);
    return true;
}

static bool add_event(void *context, const struct event *event, struct error *error)
{
    struct gathering *all = context;
    const char phase = *event_text(event, FIELD_PHASE);
    const enum category category =
        phase == 'X' ? category_of(event_text(event, FIELD_CATEGORY)) : CATEGORY_OTHER;
    if (phase == 'M')
        add_fact(all, event);
    else if (category == CATEGORY_SYNC)
        all->out_of_memory |= !add_note(all, event);
    else if (category != CATEGORY_OTHER && !add_span(all, event, category, error))
        return false;
    if (all->trace->calls.count + all->trace->works.count > EVENT_LIMIT ||
        all->trace->devices.by_number.count > DEVICE_LIMIT)
        return error_set(error, "the limits are %d calls, kernels and copies, and %d GPUs",
                         EVENT_LIMIT, DEVICE_LIMIT);
    return !all->out_of_memory || error_set(error, "out of memory");
}

static bool start_at_zero(struct trace *trace, int64_t first, struct error *error)
{
    trace->end = trace->host_end;
    for (uint32_t i = 0; i < trace->works.count; i++)
        trace->end = later(trace->end, trace->works.at[i].end);
    if (trace->end - SPAN_LIMIT_NS > first)
        return error_set(error, "its events span more than a year");
    trace->end -= first;
    trace->host_end -= first;
    for (uint32_t i = 0; i < trace->calls.count; i++) {
        trace->calls.at[i].start -= first;
        trace->calls.at[i].end -= first;
    }
    for (uint32_t i = 0; i < trace->works.count; i++) {
        trace->works.at[i].start -= first;
        trace->works.at[i].end -= first;
    }
    return true;
}

static bool check_contents(const struct trace *trace, struct error *error)
{
    if (trace->works.count > 0)
        return true;
    if (trace->orphan_works > 0)
        return error_set(error, "none of its GPU events has the `correlation` of a CUDA call%s",
                         trace->reading.truncated ? ", and it is truncated" : "");
    return error_set(error, "it has no GPU events (kernels, copies or memsets)%s",
                     trace->reading.truncated ? ", and it is truncated"
                     : trace->reading.is_ours
                         ? ""
                         : "; torch.profiler needs ProfilerActivity.CUDA to record them");
}

bool trace_read(struct trace *trace, const char *path, struct error *error)
{
    *trace = (struct trace){.host_end = INT64_MIN};
    struct gathering all = {.trace = trace, .first = INT64_MAX};
    const bool done =
        read_events(path, add_event, &all, &trace->reading, error) &&
        (trace_join(trace, all.notes.at, all.notes.count) || error_set(error, "out of memory")) &&
        check_contents(trace, error) && start_at_zero(trace, all.first, error);
    numbering_free(&all.stream_keys);
    numbering_free(&all.thread_keys);
    free(all.types.at);
    free(all.notes.at);
    return done;
}

void trace_free(struct trace *trace)
{
    free(trace->calls.at);
    free(trace->works.at);
    free(trace->streams.at);
    free(trace->threads.at);
    numbering_free(&trace->call_names);
    numbering_free(&trace->work_names);
    numbering_free(&trace->devices);
    numbering_free(&trace->processes);
    *trace = (struct trace){0};
}
