#include "sim/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/user_text.h"

/* The names as JSON strings, each made once. */
struct names {
    const struct numbering *plain;
    json_object **quoted;
};

static const char *quoted_name(struct names *names, uint32_t number)
{
    if (!names->quoted[number])
        names->quoted[number] = user_text_json(numbering_key(names->plain, number));
    return json_object_to_json_string(names->quoted[number]);
}

static void free_names(struct names *names)
{
    for (uint32_t i = 0; names->quoted && i < names->plain->by_number.count; i++)
        json_object_put(names->quoted[i]);
    free(names->quoted);
}

/* Leaves `args` open. */
static void start_event(FILE *file, const char *category, const char *name, int64_t pid,
                        int64_t tid, int64_t start, int64_t end, uint32_t call)
{
    start = later(start, 0);
    const int64_t length = later(end - start, 0);
    fprintf(file,
            ",\n{\"ph\":\"X\",\"cat\":\"%s\",\"name\":%s,\"pid\":%" PRId64 ",\"tid\":%" PRId64
            ",\"ts\":%" PRId64 ".%03d,\"dur\":%" PRId64 ".%03d,\"args\":{\"correlation\":%" PRIu32,
            category, name, pid, tid, start / 1000, (int)(start % 1000), length / 1000,
            (int)(length % 1000), call + 1);
}

static void write_calls(FILE *file, const struct replay *replay, struct names *names)
{
    const struct trace *trace = &replay->graph->trace;
    for (uint32_t i = 0; i < trace->calls.count; i++) {
        const struct call *call = &trace->calls.at[i];
        const struct thread *thread = &trace->threads.at[call->thread];
        if (call->role == ROLE_MERGED)
            continue;
        start_event(file, "cuda_runtime", quoted_name(names, call->name), thread->pid, thread->tid,
                    replay->times[call_moment(i, CALL_BEGINS)],
                    replay->times[call_moment(i, CALL_RETURNS)], i);
        fprintf(file, ",\"recorded_ns\":%" PRId64 "}}", call->end - call->start);
    }
}

static void write_works(FILE *file, const struct replay *replay, struct names *names)
{
    const struct graph *graph = replay->graph;
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.at[i];
        if (task->work == NONE)
            continue;
        const struct work *work = &graph->trace.works.at[task->work];
        const struct stream *stream = &graph->trace.streams.at[work->stream];
        const int64_t *device = numbering_key(&graph->trace.devices, stream->device);
        const char *name = quoted_name(names, work->name);
        const char *category = work->is_kernel          ? "kernel"
                               : strstr(name, "Memset") ? "gpu_memset"
                                                        : "gpu_memcpy";
        start_event(file, category, name, *device, stream->id,
                    replay->times[task_moment(graph, i, TASK_STARTS)],
                    replay->times[task_moment(graph, i, TASK_ENDS)], task->call);
        fprintf(file,
                ",\"device\":%" PRId64 ",\"stream\":%" PRId64 ",\"bytes\":%" PRIu64
                ",\"recorded_ns\":%" PRId64 "}}",
                *device, stream->id, work->bytes, work->end - work->start);
    }
}

static void write_head(FILE *file, const struct trace *trace)
{
    fputs("{\"schemaVersion\":1,\"version\":1,\"producer\":\"cushion\",\"displayTimeUnit\":\"ns\","
          "\"traceEvents\":[",
          file);
    for (uint32_t i = 0; i < trace->devices.by_number.count; i++) {
        const int64_t *device = numbering_key(&trace->devices, i);
        fprintf(file,
                "%s\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%" PRId64
                ",\"args\":{\"name\":\"GPU %" PRId64 " (predicted)\"}}",
                i ? "," : "", *device, *device);
    }
}

bool timeline_save(const struct replay *replay, const char *path, struct error *error)
{
    const struct trace *trace = &replay->graph->trace;
    struct names calls = {&trace->call_names,
                          calloc(trace->call_names.by_number.count, sizeof(json_object *))};
    struct names works = {&trace->work_names,
                          calloc(trace->work_names.by_number.count, sizeof(json_object *))};
    FILE *file = calls.quoted && works.quoted ? fopen(path, "we") : NULL;
    bool saved = file;
    if (file) {
        write_head(file, trace);
        if (replay->link || trace->has_other_link)
            fputs(",\n{\"ph\":\"M\",\"name\":\"cushion_link\",\"pid\":0,\"args\":{}}", file);
        write_calls(file, replay, &calls);
        write_works(file, replay, &works);
        fputs("\n]}\n", file);
        saved = !ferror(file);
        saved &= fclose(file) == 0;
    }
    if (!saved)
        error_set(error, "cannot write %s: %s", path, strerror(errno));
    free_names(&calls);
    free_names(&works);
    return saved;
}
