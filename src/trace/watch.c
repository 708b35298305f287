#include "trace/watch.h"

#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "fence/fence.h"
#include "ptx/fatbin.h"
#include "trace/activity.h"
#include "trace/calibration.h"
#include "trace/copies.h"
#include "trace/handles.h"
#include "trace/impose.h"
#include "trace/recorder.h"

atomic_bool watch_is_off;

static atomic_bool has_started;
static bool tracing;
static atomic_bool has_captured;
static atomic_bool sees_gpu; /* from then on `overhead` stands */
static struct overhead overhead;

static enum call_effect effect_of(const char *name)
{
    static const char *const patterns[] = {
        [EFFECT_RECORDS_EVENT] = "cuEventRecord*",
        [EFFECT_DESTROYS] = "*Destroy*",
        [EFFECT_UNLOADS] = "*Unload",
        [EFFECT_BEGINS_CAPTURE] = "*BeginCapture*",
        [EFFECT_DRAINS] = "cu@(CtxSynchronize|MemFree)*",
    };
    for (size_t effect = EFFECT_NONE + 1; effect < COUNT_OF(patterns); effect++)
        if (fnmatch(patterns[effect], name, FNM_EXTMATCH) == 0)
            return (enum call_effect)effect;
    return EFFECT_NONE;
}

/* The driver does not work in a forked child, and our threads are not there. */
static void stop_in_child(void)
{
    watch_is_off = true;
    tracing = false;
    recorder_abandon();
}

static void start(void)
{
    tracing = recorder_start();
    const bool is_imposed = impose_start();
    if (is_imposed)
        recorder_add_link();
    watch_is_off = !is_imposed && !tracing;
    if (!watch_is_off)
        pthread_atfork(NULL, NULL, stop_in_child);
}

static void start_once(struct call_record *record)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int64_t before = clock_ns();
    pthread_once(&once, start);
    has_started = true;
    record->tracing_ns = clock_ns() - before;
}

void watch_open(struct call *call, struct call_site *site, CUstream default_stream)
{
    static _Thread_local int thread;
    *call = (struct call){.record = {site, clock_ns(), .thread = thread},
                          .default_stream = default_stream};
    if (!thread)
        call->record.thread = thread = gettid();
    if (!atomic_load_explicit(&site->is_known, memory_order_acquire)) {
        site->kind = link_classify(site->name);
        site->effect = effect_of(site->name);
        site->is_known = true;
    }
}

void watch_transfer(struct call *call, struct transfer transfer)
{
    call->record.bytes = transfer_bytes(&transfer);
    if (call->record.site->kind != LINK_CALL_LAUNCH)
        call->record.copy = copy_direction_of(&transfer, &call->record.pageable);
}

void watch_code(struct call *call, const void *image, const char *path)
{
    struct stat file;
    if (image)
        call->record.code_bytes = image_size(image);
    else if (path && stat(path, &file) == 0)
        call->record.code_bytes = (uint64_t)file.st_size;
}

static bool is_captured(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (has_captured)
        cuda_direct.cuStreamIsCapturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Of a call that is watched, but not made or kept. */
static int64_t time_watching(void)
{
    enum {
        REPEATS = 256
    };
    struct call_site site = {.name = "cuStreamQuery"};
    struct call call;
    int64_t least = INT64_MAX;
    for (int round = 0; round < 3; round++) {
        const int64_t start = clock_ns();
        for (int i = 0; i < REPEATS; i++) {
            watch_open(&call, &site, CU_STREAM_LEGACY);
            call.record.stream = stream_name_of(CU_STREAM_LEGACY);
            call.record.end = clock_ns();
        }
        least = MIN(least, (clock_ns() - start) / REPEATS);
    }
    return least;
}

/* Not before the first work: calibration needs a context, and CUPTI slows the making of one. Nor in
 * a capture, where its kernels and its module have no place. */
static void start_seeing_gpu(struct call *call)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const int64_t start = clock_ns();
    pthread_mutex_lock(&lock);
    CUcontext context = NULL;
    cuda.cuCtxGetCurrent(&context);
    if (!sees_gpu) {
        struct error error;
        overhead.call_ns = overhead.launch_ns = context ? time_watching() : 0;
        /* Only the program's kernels have been made fit to pass the fence. */
        if (!calibrate_and_start(fence_is_up() ? NULL : context, &overhead, &error))
            recorder_fail(&error);
        recorder_add_overhead(&overhead);
        sees_gpu = true;
    }
    pthread_mutex_unlock(&lock);
    call->record.tracing_ns += clock_ns() - start;
}

void watch_begin(struct call *call)
{
    struct call_record *record = &call->record;
    if (record->site->kind == LINK_CALL_LOCAL)
        return;
    if (!has_started)
        start_once(record);
    if (watch_is_off)
        return;
    const bool starts_work = call_starts_work(record->site);
    if (record->site->effect == EFFECT_BEGINS_CAPTURE)
        has_captured = true;
    if (starts_work && !call->stream)
        call->stream = call->default_stream;
    if (call->stream)
        record->captured = record->site->kind != LINK_CALL_QUERY && is_captured(call->stream);
    if (starts_work && call->function)
        record->argument_bytes = function_recall_arguments(call->function);
    if (tracing) {
        if (!sees_gpu && ((starts_work && !record->captured) || call->new_exec))
            start_seeing_gpu(call);
        record->correlation = recorder_next_call();
        if (call->stream)
            record->stream = stream_name_of(call->stream);
        else if (record->site->effect == EFFECT_DRAINS)
            record->stream.device = context_device(call->context);
        if (call->event && record->site->effect == EFFECT_NONE)
            record->awaited = event_last_record(call->event);
        if (starts_work)
            activity_claim(record->correlation, record->stream.number);
    }
    if (record->site->effect == EFFECT_DESTROYS)
        handles_forget(call);
    impose_begin(call);
}

static void learn_from(struct call *call)
{
    struct call_record *record = &call->record;
    if (call->function && !record->argument_bytes && call_starts_work(record->site))
        record->argument_bytes = function_learn_arguments(call->function);
    if (record->site->effect == EFFECT_UNLOADS)
        functions_forget();
    if (call->graph && (call->new_exec || call->exec))
        graph_learn_traffic(call->new_exec ? *call->new_exec : call->exec, call->graph);
    if (tracing && call->function && call_starts_work(record->site) && !record->captured)
        activity_expect_kernel();
    if (tracing && call->new_stream)
        record->stream = stream_learn(*call->new_stream);
    if (tracing && record->site->effect == EFFECT_RECORDS_EVENT)
        event_note_record(call->event,
                          (struct event_record){record->captured ? 0 : record->correlation,
                                                record->stream.number});
}

CUresult watch_end(struct call *call, CUresult result)
{
    struct call_record *record = &call->record;
    if (record->site->kind == LINK_CALL_LOCAL || watch_is_off)
        return result;
    record->result = result;
    if (result == CUDA_SUCCESS)
        learn_from(call);
    impose_end(call);
    if (tracing) {
        record->end = clock_ns();
        if (sees_gpu)
            record->tracing_ns += call_starts_work(record->site) && !record->captured
                                      ? overhead.launch_ns
                                      : overhead.call_ns;
        recorder_add_call(record);
    }
    return result;
}
