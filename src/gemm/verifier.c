#include "gemm/verifier.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "gemm/alarm.h"
#include "gemm/choice.h"
#include "gemm/online.h"
#include "gemm/operands.h"
#include "gemm/verdicts.h"
#include "report/ledger.h"

/* When calls come faster than this, only one in so many is even looked at under auto. */
#define LOOK_SECONDS 500e-6
enum {
    LOOK_ODDS = 16
};

static _Atomic CUcontext primaries[GPU_LIMIT];
static atomic_int retains[GPU_LIMIT];
static atomic_bool tracks_captures;

/* The driver does not work in the child of a process that has used it. */
static void abandon_in_child(void)
{
    pthread_mutex_init(&stations_lock, NULL);
    verdicts_abandon();
    stations = NULL;
    verify_options.mode = VERIFY_OFF;
}

static void read_options(void)
{
    struct error error;
    if (!verify_options_read(&verify_options, &error)) {
        ledger_refuse(&error);
        verify_options.mode = VERIFY_OFF;
    }
    pthread_atfork(NULL, NULL, abandon_in_child);
}

bool verifier_is_on(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_options);
    return verify_options.mode != VERIFY_OFF && driver_attach();
}

static bool is_worth_a_look(void)
{
    static _Thread_local double looked_at __attribute__((tls_model("initial-exec")));
    static _Thread_local uint64_t dice __attribute__((tls_model("initial-exec")));
    if (verify_options.mode != VERIFY_AUTO || verify_options.budget_percent == 100)
        return true;
    const double now = clock_seconds();
    if (now - looked_at < LOOK_SECONDS && random_next(&dice) % LOOK_ODDS)
        return false;
    looked_at = now;
    return true;
}

/* False, with the reason, if the call goes unchecked. */
static bool examine(struct visit *visit)
{
    CUstream stream = visit->queue.stream = gemm_call_stream(visit->call);
    CUstreamCaptureStatus capture;
    CUcontext context;
    visit->reason = UNCHECKED_FAILED;
    if (!stream || cuda.cuStreamIsCapturing(stream, &capture) != CUDA_SUCCESS ||
        capture == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return false;
    visit->reason = UNCHECKED_BUDGET;
    if (!capture && !is_worth_a_look())
        return false;
    visit->reason = UNCHECKED_UNSUPPORTED;
    if (!gemm_call_describe(visit->call, &visit->product, &visit->settings) ||
        !product_can_be_checked(&visit->product, &visit->reason))
        return false;
    visit->reason = UNCHECKED_FAILED;
    const CUstreamCaptureMode mode = driver_relax_capture();
    /* A stream that is being captured has no id to give. */
    visit->owner = (struct owner){.stream = (uintptr_t)stream};
    const bool is_known =
        cuda.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS &&
        (capture ? cuda.cuStreamGetCaptureInfo(stream, &capture, &visit->owner.capture)
                 : cuda.cuStreamGetId(stream, &visit->owner.stream)) == CUDA_SUCCESS;
    driver_restore_capture(mode);
    if (!is_known)
        return false;
    visit->owner.capture += capture != CU_STREAM_CAPTURE_STATUS_NONE; /* an id may be 0 */
    pthread_mutex_lock(&stations_lock);
    visit->station = station_of(context);
    pthread_mutex_unlock(&stations_lock);
    return visit->station && visit->station->office;
}

/* Like a search, making the halves could spoil a capture in another stream. */
static void find_places(struct station *station, struct confinement places[2])
{
    if (station_lacks_halves(station) && verdicts_hold_captures()) {
        station_make_halves(station);
        verdicts_allow_captures();
    }
    station_places(station, places);
}

static cublasStatus_t run_with_checks(struct visit *visit, submit_function *submit)
{
    struct check *replay = visit->checks[BY_REPLAY], *checksums = visit->checks[BY_CHECKSUMS];
    const struct check_job *replay_job = &visit->jobs[BY_REPLAY];
    struct queue *queue = &visit->queue;
    struct confinement places[2] = {0}, in_place = {0};
    if (replay && !replay->is_in_graph)
        find_places(visit->station, places);
    const bool has_replayed =
        replay && replays_begin(replay_job, queue, submit, visit->call, places);
    if (queue->result != CUDA_SUCCESS && places[0].kernels && replay_job->live_c.data)
        return CUBLAS_STATUS_EXECUTION_FAILED; /* C could not be put back */
    if (checksums)
        checksums_begin(&visit->jobs[BY_CHECKSUMS], queue, visit->siding);
    const cublasStatus_t status = submit_confined(submit, visit->call, replay ? &in_place : NULL);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    if (replay) {
        /* cuBLAS may choose otherwise from call to call, say when streams share its workspace. */
        replay->is_comparable = has_replayed && places[0].kernels == in_place.kernels &&
                                (!replay->has_vote || places[1].kernels == in_place.kernels);
        replays_end(replay_job, queue, replay->is_comparable);
    }
    if (checksums)
        checksums_end(&visit->jobs[BY_CHECKSUMS], queue, visit->siding);
    return status;
}

static void count_unchecked(enum unchecked reason)
{
    struct gemm_counts *counts = &ledger_own_entry()->gemm.counts;
    atomic_fetch_add_explicit(&counts->calls, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&counts->unchecked[reason], 1, memory_order_relaxed);
}

/* A check whose kernels were launched only in part keeps its memory, for they may still run. */
static void hand_over(struct visit *visit, bool is_issued, submit_function *submit)
{
    pthread_mutex_lock(&stations_lock);
    for (int method = METHOD_COUNT - 1; method >= 0; method--) {
        struct check *check = visit->checks[method];
        if (!check)
            continue;
        check->block->is_being_filled = false;
        if (is_issued) {
            station_add_check(visit->station, check);
        } else {
            check->block = NULL;
            station_release_check(visit->station, check);
        }
    }
    verdicts_watch(submit);
    pthread_mutex_unlock(&stations_lock);
}

/* Only the `last` panel of a call counts as the call. */
static cublasStatus_t submit_examined(struct visit *visit, bool is_last, submit_function *submit)
{
    visit->queue.sm_count = visit->station->gpu.sm_count;
    pthread_mutex_lock(&stations_lock);
    verdicts_await_alarms(visit->station);
    choose_checks(visit);
    pthread_mutex_unlock(&stations_lock);
    const bool has_checks = visit->checks[BY_CHECKSUMS] || visit->checks[BY_REPLAY];
    for (int method = 0; !is_last && method < METHOD_COUNT; method++)
        if (visit->checks[method])
            visit->checks[method]->is_extra = true;
    const cublasStatus_t status = has_checks ? run_with_checks(visit, submit) : submit(visit->call);
    const bool is_issued = status == CUBLAS_STATUS_SUCCESS && visit->queue.result == CUDA_SUCCESS;
    if (!is_issued || (!has_checks && is_last))
        count_unchecked(is_issued ? visit->reason : UNCHECKED_FAILED);
    else if (is_last && !visit->owner.capture) /* a graph's are counted as they run */
        ledger_own_entry()->gemm.counts.calls++;
    if (has_checks)
        hand_over(visit, is_issued, submit);
    return status;
}

static cublasStatus_t submit_in_panels(const struct visit *whole, int64_t depth,
                                       submit_function *submit)
{
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    const int64_t k = whole->call->k;
    for (int64_t start = 0; start < k && status == CUBLAS_STATUS_SUCCESS; start += depth) {
        const struct gemm_call panel =
            online_panel(whole->call, &whole->product, start, depth, whole->station);
        struct visit visit = *whole;
        visit.call = &panel;
        gemm_call_describe(&panel, &visit.product, &visit.settings);
        status = submit_examined(&visit, start + depth >= k, submit);
    }
    return status;
}

cublasStatus_t verifier_submit(const struct gemm_call *call, submit_function *submit)
{
    struct visit visit;
    visit.call = call;
    if (!examine(&visit)) {
        const cublasStatus_t status = submit(call);
        count_unchecked(status == CUBLAS_STATUS_SUCCESS ? visit.reason : UNCHECKED_FAILED);
        return status;
    }
    /* Cleared only now, since it is large and most calls do not get this far. */
    visit = (struct visit){call,          visit.product, visit.settings,
                           visit.station, visit.owner,   .queue.stream = visit.queue.stream};
    const int64_t k = visit.product.a.columns;
    const int64_t depth = verify_options.mode == VERIFY_ONLINE
                              ? online_panel_depth(call, &visit.product, online_panel_count())
                              : k;
    return depth < k ? submit_in_panels(&visit, depth, submit)
                     : submit_examined(&visit, true, submit);
}

static struct station **link_to(CUcontext context)
{
    struct station **link = &stations;
    while (*link && (*link)->context != context)
        link = &(*link)->next;
    return link;
}

void verifier_context_will_end(CUcontext context)
{
    if (!__atomic_load_n(&stations, __ATOMIC_RELAXED) || verdicts_are_read_here())
        return;
    pthread_mutex_lock(&stations_lock);
    if (*link_to(context))
        verdicts_settle();
    struct station **link = link_to(context), *station = *link;
    if (station)
        *link = station->next;
    pthread_mutex_unlock(&stations_lock);
    if (station)
        station_close(station);
}

void verifier_green_will_end(CUgreenCtx green)
{
    CUcontext context;
    if (cuda.cuCtxFromGreenCtx(&context, green) == CUDA_SUCCESS)
        verifier_context_will_end(context);
}

void verifier_primary_retained(CUdevice device, CUcontext context)
{
    if ((unsigned)device < GPU_LIMIT) {
        primaries[device] = context;
        retains[device]++;
    }
}

void verifier_primary_will_release(CUdevice device)
{
    if ((unsigned)device >= GPU_LIMIT || retains[device] == 0)
        return;
    if (--retains[device] == 0)
        verifier_primary_will_reset(device);
}

void verifier_primary_will_reset(CUdevice device)
{
    if ((unsigned)device < GPU_LIMIT)
        verifier_context_will_end(primaries[device]);
}

void verifier_track_captures(void)
{
    tracks_captures = true;
}

bool verifier_has_captures(void)
{
    pthread_mutex_lock(&stations_lock);
    const bool has_captures = verdicts_have_captures();
    pthread_mutex_unlock(&stations_lock);
    return has_captures;
}

void verifier_suspend_blame(void)
{
    alarm_spare_the_map();
}

static bool are_captures_counted(void)
{
    return verifier_is_on() || tracks_captures;
}

static void note_capture(void (*note)(void))
{
    if (!are_captures_counted() || verdicts_are_read_here())
        return;
    pthread_mutex_lock(&stations_lock);
    note();
    pthread_mutex_unlock(&stations_lock);
}

void verifier_capture_will_begin(void)
{
    note_capture(verdicts_capture_will_begin);
}

CUresult verifier_capture_begun(CUresult result)
{
    if (result != CUDA_SUCCESS)
        note_capture(verdicts_capture_has_ended);
    return result;
}

bool verifier_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return are_captures_counted() && cuda.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Some failures end the capture, and some do not. */
CUresult verifier_capture_ended(CUresult result, bool was_capturing, CUstream stream)
{
    if (was_capturing && !verifier_is_capturing(stream))
        note_capture(verdicts_capture_has_ended);
    return result;
}

bool verifier_give_back_memory(void)
{
    if (verdicts_are_read_here())
        return false;
    bool has_memory = false;
    pthread_mutex_lock(&stations_lock);
    for (const struct station *station = stations; station; station = station->next)
        has_memory |= station->pool.size > 0;
    if (has_memory)
        verdicts_settle(); /* a search that ends meanwhile frees its own */
    for (struct station *station = stations; station; station = station->next)
        pool_give_back(&station->pool);
    pthread_mutex_unlock(&stations_lock);
    return has_memory;
}
