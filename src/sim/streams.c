/* Follows the calls in order, as the driver did, to find what each piece of work and each call
 * waited for. Where the trace does not say, the recorded times do. */
#include <stdlib.h>

#include "sim/graph.h"

enum {
    RECENT_STREAMS = 16,    /* those searched for the cause of a delay */
    UNEXPLAINED_NS = 10000, /* work that starts this late was held up by something */
    FULL_QUEUE = 128,       /* a call that returns with this much unfinished may have been held */
    HELD_CALL_NS = 20000,   /* if it also took this long */
};

/* Sets of streams that a call may wait for. */
enum group {
    EVERY_STREAM,
    BLOCKING_STREAMS,
    GROUP_COUNT
};

struct stream_state {
    uint32_t last;        /* the task that the next must follow */
    LIST(uint32_t) works; /* its tasks that are not joins, by their end */
    uint32_t next_busy[GROUP_COUNT];
    bool is_busy[GROUP_COUNT];
};

/* One process on one GPU. */
struct context {
    uint32_t first_busy[GROUP_COUNT]; /* the streams that are not yet part of `drained` */
    uint32_t drained[GROUP_COUNT];
    uint32_t legacy;                 /* the last task of the default stream */
    uint32_t recent[RECENT_STREAMS]; /* the last to be given work first */
};

struct builder {
    struct graph *graph;
    const struct trace *trace;
    struct stream_state *streams;
    uint32_t *thread_streams;  /* where each thread last put work */
    uint32_t *process_streams; /* and each process */
    uint32_t *recorded;        /* for each call, the task that its event stands for */
    struct numbering context_keys;
    LIST(struct context) contexts;
    uint32_t call;
    bool out_of_memory;
};

static int64_t end_of(const struct builder *builder, uint32_t task)
{
    return task == NONE ? 0 : builder->graph->tasks.at[task].end;
}

static uint32_t add_task(struct builder *builder, int64_t end, uint32_t first, uint32_t second,
                         uint32_t work)
{
    const struct task task = {
        .end = end, .after = {first, second}, .work = work, .call = builder->call};
    if (LIST_ADD(builder->graph->tasks, task))
        return builder->graph->tasks.count - 1;
    builder->out_of_memory = true;
    return NONE;
}

static uint32_t join(struct builder *builder, uint32_t a, uint32_t b)
{
    if (a == NONE || b == NONE || a == b)
        return a == NONE ? b : a;
    const uint32_t older = a < b ? a : b, newer = a < b ? b : a;
    const struct task *task = &builder->graph->tasks.at[newer];
    if (task->end >= end_of(builder, older) && (task->after[0] == older || task->after[1] == older))
        return newer;
    return add_task(builder, later(end_of(builder, a), end_of(builder, b)), a, b, NONE);
}

/* Valid until the next call. NULL when out of memory. */
static struct context *context_on(struct builder *builder, uint32_t device)
{
    const uint32_t thread = builder->trace->calls.at[builder->call].thread;
    const uint32_t key[] = {builder->trace->threads.at[thread].process, device};
    const uint32_t number = numbering_add(&builder->context_keys, key, sizeof key);
    if (number == builder->contexts.count) {
        struct context context = {{NONE, NONE}, {NONE, NONE}, NONE, {0}};
        for (int i = 0; i < RECENT_STREAMS; i++)
            context.recent[i] = NONE;
        builder->out_of_memory |= !LIST_ADD(builder->contexts, context);
    }
    builder->out_of_memory |= number == NONE;
    return builder->out_of_memory ? NULL : &builder->contexts.at[number];
}

/* The task that ends when all that was put on those streams has. */
static uint32_t drain(struct builder *builder, struct context *context, enum group group)
{
    for (uint32_t *busy = &context->first_busy[group]; *busy != NONE;) {
        struct stream_state *stream = &builder->streams[*busy];
        context->drained[group] = join(builder, context->drained[group], stream->last);
        stream->is_busy[group] = false;
        *busy = stream->next_busy[group];
    }
    return context->drained[group];
}

/* What anything put on the stream now must follow, by the rules of the default stream. */
static uint32_t stream_front(struct builder *builder, struct context *context, uint32_t stream)
{
    const enum stream_kind kind = builder->trace->streams.at[stream].kind;
    const uint32_t implied = kind == STREAM_LEGACY     ? drain(builder, context, BLOCKING_STREAMS)
                             : kind == STREAM_BLOCKING ? context->legacy
                                                       : NONE;
    const uint32_t last = builder->streams[stream].last;
    /* Work that came after it on this stream has waited for it already. */
    const bool covered =
        last != NONE && implied < last && builder->graph->tasks.at[last].work != NONE;
    return covered ? last : join(builder, last, implied);
}

static void advance(struct builder *builder, struct context *context, uint32_t index, uint32_t task)
{
    struct stream_state *stream = &builder->streams[index];
    const enum stream_kind kind = builder->trace->streams.at[index].kind;
    stream->last = task;
    if (kind == STREAM_LEGACY)
        context->legacy = task;
    for (int group = 0; group <= (kind == STREAM_BLOCKING ? BLOCKING_STREAMS : EVERY_STREAM);
         group++) {
        if (stream->is_busy[group])
            continue;
        stream->is_busy[group] = true;
        stream->next_busy[group] = context->first_busy[group];
        context->first_busy[group] = index;
    }
    for (uint32_t i = 0, moved = index; i < RECENT_STREAMS; i++) {
        const uint32_t there = context->recent[i];
        context->recent[i] = moved;
        if ((moved = there) == index)
            break;
    }
}

static uint32_t count_ended(const struct builder *builder, const struct stream_state *stream,
                            int64_t time)
{
    uint32_t low = 0, high = stream->works.count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (end_of(builder, stream->works.at[middle]) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t last_ended(const struct builder *builder, uint32_t index, int64_t time)
{
    const struct stream_state *stream = &builder->streams[index];
    const uint32_t count = count_ended(builder, stream, time);
    return count ? stream->works.at[count - 1] : NONE;
}

/* The work on any stream that ended last between the two times. */
static uint32_t last_ended_between(const struct builder *builder, const struct context *context,
                                   int64_t from, int64_t to)
{
    uint32_t last = NONE;
    for (int i = 0; i < RECENT_STREAMS && context->recent[i] != NONE; i++) {
        const uint32_t task = last_ended(builder, context->recent[i], to);
        if (end_of(builder, task) > later(from, end_of(builder, last)))
            last = task;
    }
    return last;
}

static void add_work(struct builder *builder, struct context *context, uint32_t index)
{
    const struct work *work = &builder->trace->works.at[index];
    const struct call *call = &builder->trace->calls.at[builder->call];
    struct stream_state *stream = &builder->streams[work->stream];
    const uint32_t front = stream_front(builder, context, work->stream);
    /* The branches of a graph overlap on one stream, and two threads may swap places on one. */
    const bool overlaps = end_of(builder, front) > work->end;
    const int64_t ready = later(overlaps ? 0 : end_of(builder, front), call->start);
    const uint32_t cause = work->start - ready > UNEXPLAINED_NS || overlaps
                               ? last_ended_between(builder, context, ready, work->start)
                               : NONE;
    const uint32_t task =
        add_task(builder, work->end,
                 overlaps ? last_ended(builder, work->stream, work->start) : front, cause, index);
    if (!overlaps)
        builder->out_of_memory |= !LIST_ADD(stream->works, task);
    advance(builder, context, work->stream, overlaps ? join(builder, front, task) : task);
}

static uint32_t *process_stream(const struct builder *builder, const struct call *call)
{
    return &builder->process_streams[builder->trace->threads.at[call->thread].process];
}

/* For a call that names none. A thread may wait for work that it did not start. */
static uint32_t usual_stream(const struct builder *builder, const struct call *call)
{
    const uint32_t own = builder->thread_streams[call->thread];
    return own != NONE ? own : *process_stream(builder, call);
}

/* Returns the index of the next call's first work. */
static uint32_t add_works(struct builder *builder, uint32_t index)
{
    const struct trace *trace = builder->trace;
    const uint32_t home = trace->works.at[index].stream, first = index;
    const struct call *call = &trace->calls.at[builder->call];
    builder->thread_streams[call->thread] = *process_stream(builder, call) = home;
    for (; index < trace->works.count && trace->works.at[index].call == builder->call; index++) {
        struct context *context =
            context_on(builder, trace->streams.at[trace->works.at[index].stream].device);
        if (context)
            add_work(builder, context, index);
    }
    /* A graph may spread over streams, but it ends on the one where it began. */
    for (uint32_t i = first; i < index; i++)
        builder->streams[home].last = join(builder, builder->streams[home].last,
                                           builder->streams[trace->works.at[i].stream].last);
    return index;
}

static uint32_t if_ended(const struct builder *builder, uint32_t task, const struct call *call)
{
    return end_of(builder, task) <= call->end ? task : NONE;
}

static uint32_t synchronised_task(struct builder *builder, struct context *context,
                                  const struct call *call)
{
    if (call->record != NONE)
        return builder->recorded[call->record];
    if (call->stream != NONE)
        return stream_front(builder, context, call->stream);
    const uint32_t usual = usual_stream(builder, call);
    return join(builder, usual == NONE ? NONE : last_ended(builder, usual, call->end),
                last_ended_between(builder, context, call->start, call->end));
}

/* A call that puts work on a stream is held while the queue is full, or while the driver stages
 * pageable memory. That time passes anyway on a slower link, so it is not the call's own. Its own
 * work does not hold it, even if that ended first. */
static uint32_t holding_task(const struct builder *builder, const struct call *call, uint32_t index,
                             bool is_staged)
{
    const struct stream_state *stream = &builder->streams[index];
    if (call->end - call->start < HELD_CALL_NS ||
        (!is_staged && stream->works.count - count_ended(builder, stream, call->end) < FULL_QUEUE))
        return NONE;
    uint32_t count = count_ended(builder, stream, call->end);
    while (count > 0 && builder->graph->tasks.at[stream->works.at[count - 1]].call == builder->call)
        count--;
    const uint32_t task = count ? stream->works.at[count - 1] : NONE;
    return end_of(builder, task) > call->start ? task : NONE;
}

/* `work` is the call's first, or NULL. Returns the task that the call waits for. */
static uint32_t follow_call(struct builder *builder, const struct call *call,
                            const struct work *work)
{
    const uint32_t stream = work                   ? work->stream
                            : call->stream != NONE ? call->stream
                                                   : usual_stream(builder, call);
    if (work)
        return call->kind == LINK_CALL_COPY ? builder->streams[stream].last
                                            : holding_task(builder, call, stream, work->pageable);
    if (call->role == ROLE_OTHER || (call->device == NO_DEVICE && stream == NONE))
        return NONE;
    struct context *context =
        context_on(builder, call->device != NO_DEVICE ? call->device
                                                      : builder->trace->streams.at[stream].device);
    if (!context)
        return NONE;
    if (call->role == ROLE_RECORD && stream != NONE)
        builder->recorded[builder->call] = stream_front(builder, context, stream);
    if (call->role == ROLE_STREAM_WAIT && call->stream != NONE && call->record != NONE)
        advance(
            builder, context, stream,
            join(builder, stream_front(builder, context, stream), builder->recorded[call->record]));
    switch (call->role) {
    case ROLE_SYNC:
        return synchronised_task(builder, context, call);
    case ROLE_POLL_DONE: /* what the program does next relies on it */
        return call->kind == LINK_CALL_SYNC || call->record != NONE || call->stream != NONE
                   ? synchronised_task(builder, context, call)
                   : NONE;
    case ROLE_POLL:
        return call->kind == LINK_CALL_SYNC
                   ? if_ended(builder, synchronised_task(builder, context, call), call)
                   : NONE;
    case ROLE_DEVICE_SYNC:
        return drain(builder, context, EVERY_STREAM);
    case ROLE_FREE:
        return if_ended(builder, drain(builder, context, EVERY_STREAM), call);
    default:
        return NONE;
    }
}

static void follow_calls(struct builder *builder)
{
    const struct trace *trace = builder->trace;
    struct graph *graph = builder->graph;
    for (uint32_t i = 0; i < trace->streams.count; i++)
        builder->streams[i].last = NONE;
    for (uint32_t i = 0; i < trace->threads.count; i++)
        builder->thread_streams[i] = builder->process_streams[i] = NONE;
    for (uint32_t i = 0, next = 0; i < trace->calls.count && !builder->out_of_memory; i++) {
        builder->call = i;
        builder->recorded[i] = NONE;
        graph->calls[i].first_task = graph->tasks.count;
        const bool has_work = next < trace->works.count && trace->works.at[next].call == i;
        const struct work *work = has_work ? &trace->works.at[next] : NULL;
        if (has_work)
            next = add_works(builder, next);
        if (trace->calls.at[i].role != ROLE_MERGED)
            graph->calls[i].awaited = follow_call(builder, &trace->calls.at[i], work);
    }
    graph->calls[trace->calls.count].first_task = graph->tasks.count;
}

bool graph_connect_streams(struct graph *graph)
{
    const struct trace *trace = &graph->trace;
    struct builder builder = {
        .graph = graph,
        .trace = trace,
        .streams = calloc(trace->streams.count, sizeof *builder.streams),
        .thread_streams = calloc(trace->threads.count, sizeof(uint32_t)),
        .process_streams = calloc(trace->threads.count, sizeof(uint32_t)),
        .recorded = calloc(trace->calls.count, sizeof(uint32_t)),
    };
    const bool allocated =
        builder.streams && builder.thread_streams && builder.process_streams && builder.recorded;
    if (allocated)
        follow_calls(&builder);
    for (uint32_t i = 0; allocated && i < trace->streams.count; i++)
        free(builder.streams[i].works.at);
    free(builder.streams);
    free(builder.thread_streams);
    free(builder.process_streams);
    free(builder.recorded);
    free(builder.contexts.at);
    numbering_free(&builder.context_keys);
    return allocated && !builder.out_of_memory;
}
