#include "trace/recorder.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/options.h"
#include "base/thread.h"
#include "report/ledger_file.h"
#include "trace/activity.h"
#include "trace/file.h"

enum {
    RING_SIZE = 1 << 15,
    TEXT_SIZE = 1 << 20,
    WRITE_INTERVAL_NS = 20000000,
    LONGEST_LEAVING_MS = 1000,
    WRITES_PER_GPU_FLUSH = 5,

    /* Above these bits, a number tells the processes of a file apart. */
    CALL_BITS = 40,
    STREAM_BITS = 24,
};

struct slot {
    _Atomic uint64_t filled; /* the number of its call, plus 1 */
    struct call_record call;
};

static struct trace_file file;
static int pid;
static int64_t loaded_at;
static _Atomic uint64_t last_call, last_stream;
static uint64_t first_graph_row;
static atomic_bool is_open;
static atomic_bool is_exiting; /* the thread is about to go, so each call writes itself */

static atomic_bool has_left;
static sem_t leaving;

/* The program's threads fill the ring without a lock. It is emptied under text_lock. */
static struct slot *ring;
static _Atomic uint64_t calls_added;
static _Alignas(64) _Atomic uint64_t calls_written;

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
    uint64_t next = calls_written;
    for (; ring[next % RING_SIZE].filled == next + 1; next++)
        end_line(line_of_call(text_end, &ring[next % RING_SIZE].call, pid));
    calls_written = next;
    write_text();
    pthread_mutex_unlock(&text_lock);
}

static void finish(void)
{
    if (!is_open || atomic_exchange(&is_exiting, true))
        return;
    ADD_LINE(line_of_life, pid, loaded_at, clock_ns());
    activity_finish();
    write_all();
}

/* False if the process is leaving. */
static bool rest(void)
{
    const int64_t end = clock_ns() + WRITE_INTERVAL_NS;
    return sem_clockwait(&leaving, CLOCK_MONOTONIC,
                         &(struct timespec){end / 1000000000, end % 1000000000}) != 0;
}

static void *keep_writing(void *unused)
{
    for (unsigned round = 1; is_open && !is_exiting && rest(); round++) {
        if (round % WRITES_PER_GPU_FLUSH == 0)
            activity_flush();
        write_all();
    }
    finish();
    has_left = true;
    return unused;
}

void recorder_leave(void)
{
    if (!is_open || getpid() != pid) /* a child of vfork shares our memory */
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL); /* or a sleep could end just the thread */
    sem_post(&leaving);
    for (int waited = 0; !has_left && waited < LONGEST_LEAVING_MS; waited++)
        nanosleep(&(struct timespec){0, 1000000}, NULL);
}

bool recorder_start(void)
{
    if (!options_variable(TRACE_VARIABLE))
        return false;
    struct error error = {"out of memory"};
    unsigned process = 0;
    pid = getpid();
    sem_init(&leaving, 0, 0);
    ring = mmap(NULL, RING_SIZE * sizeof *ring, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0); /* no call meets a page fault */
    text = text_end = malloc(TEXT_SIZE);
    is_open = ring != MAP_FAILED && text &&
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
    const uint64_t number = atomic_fetch_add_explicit(&calls_added, 1, memory_order_relaxed);
    while (number - calls_written >= RING_SIZE)
        write_all();
    struct slot *slot = &ring[number % RING_SIZE];
    slot->call = *call;
    atomic_store_explicit(&slot->filled, number + 1, memory_order_release);
    if (is_exiting)
        write_all();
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
