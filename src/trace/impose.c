/* The GPU is thought of as running one latency early. Then a call that needs no reply can go to the
 * driver at once, and the thread that waits for a reply waits for both crossings. */
#include "trace/impose.h"

#include <pthread.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/ledger.h"
#include "trace/handles.h"
#include "trace/pacer.h"

/* Holding a stream costs a few microseconds itself, so a shorter delay is let go. A backlog still
 * counts, once it has grown to this. */
#define SHORTEST_HOLD_NS 8000

/* The driver's own time around the data of a small copy. The channel's time does not hide it. */
#define COPY_DRIVER_NS 7000

static atomic_bool is_imposed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link imposed;
static struct link_queue queue;

static bool read_link(struct error *error)
{
    struct link wanted;
    if (!link_from_options(&wanted, error))
        return false;
    wanted.latency_ns = MAX(wanted.latency_ns, LINK_NATIVE_LATENCY_NS);
    pthread_mutex_lock(&lock);
    imposed = wanted;
    pthread_mutex_unlock(&lock);
    return true;
}

bool impose_start(void)
{
    struct error error;
    is_imposed = link_is_requested();
    if (is_imposed && !read_link(&error)) {
        is_imposed = false;
        ledger_refuse(&error);
    }
    return is_imposed;
}

bool impose_reload(void)
{
    struct error error;
    return is_imposed && read_link(&error);
}

static void hold_stream(CUstream stream, int64_t until)
{
    static _Thread_local CUstream last_stream;
    static _Thread_local int64_t last_until;
    const int64_t free_from = stream == last_stream ? MAX(last_until, clock_ns()) : clock_ns();
    if (until - free_from < SHORTEST_HOLD_NS)
        return;
    pacer_hold_until(stream, until);
    last_stream = stream;
    last_until = until;
}

/* A fault stays with the context, so the program's next call still learns of it. */
static void drain(CUstream stream)
{
    const CUstreamCaptureMode mode = driver_relax_capture(); /* that of another stream */
    cuda.cuStreamSynchronize(stream);
    driver_restore_capture(mode);
}

static void begin_copy(struct call *call, int64_t duration)
{
    const enum copy_direction direction = call->record.copy;
    if (call->wait == LINK_WAIT_WORK) {
        drain(call->stream);
        call->copy_end = pacer_reserve(direction, clock_ns(), duration) + COPY_DRIVER_NS;
    } else {
        call->hold = pacer_begin_copy(call->stream, direction, duration);
    }
}

static bool crosses(const struct call_record *record)
{
    return !record->captured && (record->copy == COPY_TO_DEVICE || record->copy == COPY_TO_HOST);
}

static enum link_call kind_of(const struct call_record *record)
{
    if (record->captured)
        return link_refine_captured(record->site->kind);
    return link_refine_copy(record->site->kind, crosses(record),
                            record->copy == COPY_TO_HOST && record->pageable);
}

void impose_begin(struct call *call)
{
    if (!is_imposed)
        return;
    const struct call_record *record = &call->record;
    const enum link_call kind = kind_of(record);

    pthread_mutex_lock(&lock);
    const struct link_cost cost =
        link_cost_of(&imposed, kind, record->argument_bytes + record->code_bytes);
    const int64_t latency = link_added_latency(&imposed);
    const int64_t copy_ns = crosses(record) ? link_copy_ns(&imposed, record->bytes) : 0;
    const int64_t handed_over = record->start + record->tracing_ns + cost.host_ns;
    const int64_t arrival =
        cost.sent ? link_deliver(&imposed, &queue, &cost, handed_over) - latency : 0;
    pthread_mutex_unlock(&lock);

    call->wait = cost.wait;
    call->reply_ns = 2 * latency + cost.reply_ns;
    if (cost.wait != LINK_WAIT_NONE || cost.host_ns)
        pacer_wait_until(cost.wait != LINK_WAIT_NONE ? arrival : handed_over);
    if (cost.wait == LINK_WAIT_NONE && call_starts_work(record->site) && !record->captured)
        hold_stream(call->stream, arrival);
    if (copy_ns >= SHORTEST_HOLD_NS)
        begin_copy(call, copy_ns);
}

/* A graph cannot be held between its nodes, so its copies take their time after it. */
static void delay_graph(const struct call *call, enum copy_direction direction, uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    const int64_t duration = link_copy_ns(&imposed, bytes);
    pthread_mutex_unlock(&lock);
    if (duration >= SHORTEST_HOLD_NS)
        pacer_end_copy(call->stream, pacer_begin_copy(call->stream, direction, duration));
}

void impose_end(struct call *call)
{
    if (!is_imposed)
        return;
    const struct call_record *record = &call->record;
    const bool has_work =
        call_starts_work(record->site) && !record->captured && record->result == CUDA_SUCCESS;
    pacer_end_copy(call->stream, call->hold);
    if (has_work && call->exec) {
        const struct graph_traffic traffic = graph_recall_traffic(call->exec);
        delay_graph(call, COPY_TO_DEVICE, traffic.to_device);
        delay_graph(call, COPY_TO_HOST, traffic.to_host);
    }
    if (call->wait == LINK_WAIT_NONE)
        return;
    if (has_work && kind_of(record) != LINK_CALL_COPY)
        drain(call->stream);
    pacer_wait_until(MAX(clock_ns(), has_work ? call->copy_end : 0) + call->reply_ns);
}
