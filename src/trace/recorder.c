#include "trace/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/options.h"
#include "base/thread.h"
#include "report/ledger_file.h"
#include "trace/activity.h"
#include "trace/file.h"

enum {
    CALLS_IN_BATCH = 1 << 15,
    TEXT_SIZE = 1 << 20,
    WRITE_INTERVAL_US = 20000,
    WRITES_PER_GPU_FLUSH = 5,

    /* Above these bits, a number tells the processes of a file apart. */
    CALL_BITS = 40,
    STREAM_BITS = 24,
};

struct batch {
    size_t count;
    struct call_record calls[CALLS_IN_BATCH];
};

static struct trace_file file;
static int pid;
static int64_t loaded_at;
static _Atomic uint64_t last_call, last_stream;
static uint64_t first_graph_row;
static atomic_bool is_open;
static atomic_bool is_exiting; /* the thread is about to go, so each call writes itself */

/* The program's threads fill one batch while the other is turned into text. */
static pthread_mutex_t batch_lock = PTHREAD_MUTEX_INITIALIZER;
static struct batch *filling, *spare;

/* It is taken before batch_lock, and is held for `spare` too. */
static pthread_mutex_t text_lock = PTHREAD_MUTEX_INITIALIZER;
static char *text, *text_end;

/* The time before the first CUDA call is part of the run. */
__attribute__((constructor)) static void note_loading(void)
{
    loaded_at = clock_ns();
}

void recorder_fail(const struct error *reason)
{
    if (!atomic_exchange(&ledger_own_entry()->trace_failed, true))
        log_message("the trace is incomplete: %s", reason->message);
}

static void write_text(void)
{
    struct error error;
    const int programs_errno = errno;
    if (text_end > text && is_open &&
        !trace_file_add(&file, text, (size_t)(text_end - text), &error)) {
        is_open = false;
        recorder_fail(&error);
    }
    text_end = text;
    errno = programs_errno;
}

static void end_line(char *end)
{
    text_end = end;
    if (text_end > text + TEXT_SIZE - LINE_ROOM)
        write_text();
}

/* A forked child is not open, and may have been born with the lock held. */
#define ADD_LINE(line_of, ...)                                                                     \
    do {                                                                                           \
        if (!is_open)                                                                              \
            break;                                                                                 \
        pthread_mutex_lock(&text_lock);                                                            \
        end_line(line_of(text_end, __VA_ARGS__));                                                  \
        pthread_mutex_unlock(&text_lock);                                                          \
    } while (0)

static void write_all(void)
{
    pthread_mutex_lock(&text_lock);
    pthread_mutex_lock(&batch_lock);
    struct batch *full = filling;
    filling = spare;
    pthread_mutex_unlock(&batch_lock);
    for (size_t i = 0; i < full->count; i++)
        end_line(line_of_call(text_end, &full->calls[i], pid));
    full->count = 0;
    spare = full;
    write_text();
    pthread_mutex_unlock(&text_lock);
}

static void *keep_writing(void *unused)
{
    for (unsigned round = 1; is_open && !is_exiting; round++) {
        usleep(WRITE_INTERVAL_US);
        if (round % WRITES_PER_GPU_FLUSH == 0)
            activity_flush();
        write_all();
    }
    return unused;
}

static void finish(void)
{
    if (!is_open)
        return;
    is_exiting = true;
    ADD_LINE(line_of_life, pid, loaded_at, clock_ns());
    activity_finish();
    write_all();
}

bool recorder_start(void)
{
    if (!options_variable(TRACE_VARIABLE))
        return false;
    struct error error = {"out of memory"};
    unsigned process = 0;
    pid = getpid();
    filling = calloc(1, sizeof *filling);
    spare = calloc(1, sizeof *spare);
    text = text_end = malloc(TEXT_SIZE);
    is_open = filling && spare && text &&
              trace_file_of(&file, pid, ledger_own_entry()->rank, &error) &&
              trace_file_join(&file, &process, &error);
    const int failure = is_open ? thread_start_quiet(keep_writing) : 0;
    if (failure)
        is_open = error_set(&error, "cannot start a thread: %s", strerror(failure));
    if (!is_open) {
        recorder_fail(&error);
        return false;
    }
    last_call = (uint64_t)process << CALL_BITS;
    last_stream = (uint64_t)process << STREAM_BITS;
    first_graph_row = last_stream + (1 << (STREAM_BITS - 1));
    ledger_own_entry()->is_traced = true;
    ADD_LINE(line_of_process, pid, program_invocation_short_name);
    atexit(finish);
    return true;
}

void recorder_abandon(void)
{
    is_open = false;
}

uint64_t recorder_next_call(void)
{
    return atomic_fetch_add_explicit(&last_call, 1, memory_order_relaxed) + 1;
}

uint64_t recorder_graph_row(uint32_t drivers_stream)
{
    return first_graph_row + drivers_stream;
}

void recorder_add_call(const struct call_record *call)
{
    for (bool added = false; !added;) {
        pthread_mutex_lock(&batch_lock);
        added = filling->count < CALLS_IN_BATCH;
        if (added)
            filling->calls[filling->count++] = *call;
        pthread_mutex_unlock(&batch_lock);
        if (!added || is_exiting)
            write_all();
    }
}

void recorder_add_work(const struct gpu_work *work)
{
    ADD_LINE(line_of_work, work);
    atomic_fetch_add_explicit(&ledger_own_entry()->traced_work, 1, memory_order_relaxed);
}

void recorder_add_overhead(const struct overhead *overhead)
{
    ADD_LINE(line_of_overhead, pid, overhead);
}

void recorder_add_link(void)
{
    ADD_LINE(line_of_link, pid);
}

void recorder_add_loss(uint64_t events)
{
    ADD_LINE(line_of_loss, pid, events);
    ledger_own_entry()->lost_work += events;
}

struct stream_name recorder_add_stream(int device, const char *kind)
{
    const struct stream_name stream = {++last_stream, device};
    ADD_LINE(line_of_stream, stream, kind);
    return stream;
}
