#include "energy/window.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/options.h"
#include "energy/protocol.h"
#include "gemm/exposed.h"
#include "gemm/verdicts.h"
#include "gemm/verifier.h"
#include "report/ledger.h"
#include "steer/probe.h"

enum {
    DRAIN_SECONDS = 5,    /* the card's work may be waiting for a call that is being held back */
    DRAIN_FAILURES = 3,   /* in a row, after which no more windows are tried */
    RESTORE_SECONDS = 10, /* for the guard, after the keeper has died */
    POLL_US = 100,
    RECOMPUTATION_FAULTS = 4, /* its errors are not known, and it costs more than was saved */
};

atomic_bool window_is_off;

/* Calls hold it for reading, and a window for writing. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local unsigned depth __attribute__((tls_model("initial-exec")));
static _Thread_local bool has_lowered;

/* One thread at a time talks to the watcher. */
static pthread_mutex_t watcher_lock = PTHREAD_MUTEX_INITIALIZER;
static int watcher = -1;
static unsigned drain_failures;

static pthread_once_t joining = PTHREAD_ONCE_INIT;
static char uuid[GPU_UUID_SIZE];
static double least_work = INFINITY;
static atomic_bool is_unsafe, has_own_context;

static bool await_restoration(void)
{
    const double deadline = clock_seconds() + RESTORE_SECONDS;
    while (journal_exists(uuid) && clock_seconds() < deadline)
        usleep(10 * POLL_US);
    if (!journal_exists(uuid))
        return true;
    is_unsafe = true;
    log_message("%s may be undervolted, and its watcher is out of reach", uuid);
    return false;
}

static bool ask(enum request_kind kind)
{
    struct reply reply;
    return protocol_ask(watcher, &(struct request){.kind = kind}, &reply) && reply.is_granted;
}

/* A watcher that dies now may have lowered the card, so the product must end with `raise_again`. */
static bool lower(void *unused)
{
    (void)unused;
    struct reply reply;
    return has_lowered = !protocol_ask(watcher, &(struct request){.kind = REQUEST_LOWER}, &reply) ||
                         reply.is_granted;
}

static bool raise_again(void *unused)
{
    (void)unused;
    has_lowered = false;
    return !is_unsafe && (ask(REQUEST_RAISE) || await_restoration());
}

/* The fence proves itself when it must, even inside cuBLAS, and no check covers its kernel. */
static void shelter_probe(void)
{
    if (has_lowered)
        raise_again(NULL);
}

/* A child that goes on to use CUDA joins on its own. */
static void abandon_in_child(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    pthread_mutex_init(&watcher_lock, NULL);
    joining = (pthread_once_t)PTHREAD_ONCE_INIT;
    if (watcher >= 0)
        close(watcher);
    watcher = -1;
}

static void join(void)
{
    const char *address = options_variable(WATCHER_VARIABLE);
    if (!address) {
        window_is_off = true;
        return;
    }
    if (!uuid[0])
        pthread_atfork(NULL, NULL, abandon_in_child);
    snprintf(uuid, sizeof uuid, "%s", address);
    verifier_track_captures();
    verifier_suspend_blame();
    probe_will_run = shelter_probe;
    struct reply reply;
    watcher = protocol_connect();
    if (protocol_ask(watcher, &(struct request){.kind = REQUEST_JOIN}, &reply))
        least_work = reply.least_work;
    else if (!await_restoration())
        ledger_refuse(&(struct error){"CUDA calls are refused on a card that nobody watches"});
}

/* A window's own thread is inside already, and it pauses the thread that reads verdicts. */
static bool passes_freely(void)
{
    return depth > 0 || window_is_off || verdicts_are_read_here();
}

bool window_enter(void)
{
    pthread_once(&joining, join);
    const bool locks = !passes_freely();
    if (locks)
        pthread_rwlock_rdlock(&gate);
    depth++;
    if (!is_unsafe)
        return true;
    window_leave();
    return false;
}

void window_leave(void)
{
    depth--;
    if (!passes_freely())
        pthread_rwlock_unlock(&gate);
}

void window_note_context(void)
{
    has_own_context = true;
}

/* A primary context's event also covers its green contexts. */
static bool is_primary_of_our_card(CUcontext context, CUstream stream)
{
    CUcontext current;
    CUgreenCtx green;
    CUdevice device;
    const struct ledger_entry *entry = ledger_own_entry();
    return cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context &&
           cuda.cuStreamGetGreenCtx(stream, &green) == CUDA_SUCCESS && !green &&
           cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS && (unsigned)device < entry->gpu_count &&
           strcmp(entry->gpus[device].gpu.uuid, uuid) == 0;
}

static bool drain(CUcontext context, double deadline)
{
    CUevent idle;
    if (cuda.cuEventCreate(&idle, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    CUresult state = cuda.cuCtxRecordEvent(context, idle) ?: cuda.cuEventQuery(idle);
    for (; state == CUDA_ERROR_NOT_READY && clock_seconds() < deadline; usleep(POLL_US))
        state = cuda.cuEventQuery(idle);
    cuda.cuEventDestroy_v2(idle);
    return state == CUDA_SUCCESS;
}

/* On success the gate is closed, and the card has nothing to do. */
static bool clear_card(CUcontext context)
{
    const double deadline = clock_seconds() + DRAIN_SECONDS;
    const bool is_closed =
        pthread_rwlock_clockwrlock(&gate, CLOCK_MONOTONIC,
                                   &(struct timespec){.tv_sec = (time_t)deadline}) == 0;
    /* Waiting for the context would spoil a capture. */
    if (is_closed && (has_own_context || verifier_has_captures())) {
        pthread_rwlock_unlock(&gate);
        return false;
    }
    if (is_closed && drain(context, deadline)) {
        drain_failures = 0;
        return true;
    }
    if (is_closed)
        pthread_rwlock_unlock(&gate);
    if (++drain_failures == DRAIN_FAILURES)
        log_message("%s is never idle, so its products will not be undervolted", uuid);
    return false;
}

static unsigned ask_for_plan(const struct exposed_shape *shape)
{
    const struct request request = {
        .kind = REQUEST_PLAN,
        .precision = shape->precision == EXPOSED_FP64 ? SUBJECT_FP64 : SUBJECT_FP32,
        .shape = {(double)shape->m, (double)shape->n, (double)shape->k, (double)shape->batch,
                  shape->most_panels, shape->reads_c},
    };
    struct reply reply;
    return drain_failures < DRAIN_FAILURES && protocol_ask(watcher, &request, &reply) ? reply.panels
                                                                                      : 0;
}

static cublasStatus_t submit_exposed(const struct gemm_call *call, submit_function *submit,
                                     unsigned panels)
{
    struct exposed_outcome outcome = {0};
    struct reply reply;
    depth++;
    const cublasStatus_t status = exposed_submit(
        call, submit, &(struct exposure){panels, lower, raise_again, NULL}, &outcome);
    depth--;
    struct ledger_energy *tally = &ledger_own_entry()->energy;
    tally->lowered += outcome.was_exposed;
    tally->errors += outcome.errors;
    tally->recomputed += outcome.recomputed;
    const uint64_t faults = outcome.errors + RECOMPUTATION_FAULTS * outcome.recomputed;
    protocol_ask(watcher,
                 &(struct request){
                     .kind = REQUEST_CLOSE, .faults = faults, .has_failed = outcome.is_spoiled},
                 &reply);
    return status;
}

static bool is_candidate(const struct gemm_call *call, struct exposed_shape *shape)
{
    return !passes_freely() && !is_unsafe && !has_own_context && isfinite(least_work) &&
           exposed_is_checkable(call, shape) &&
           (double)shape->m * (double)shape->n * (double)shape->k * (double)shape->batch >=
               least_work &&
           is_primary_of_our_card(shape->context, shape->stream);
}

cublasStatus_t window_submit(const struct gemm_call *call, submit_function *submit,
                             submit_function *ordinary)
{
    struct exposed_shape shape;
    cublasStatus_t status = CUBLAS_STATUS_NOT_INITIALIZED;
    pthread_once(&joining, join);
    if (is_candidate(call, &shape)) {
        pthread_mutex_lock(&watcher_lock);
        const unsigned panels = ask_for_plan(&shape);
        const bool is_clear = panels > 0 && clear_card(shape.context);
        const bool is_open = is_clear && ask(REQUEST_OPEN);
        if (is_open)
            status = submit_exposed(call, submit, panels);
        if (is_clear)
            pthread_rwlock_unlock(&gate);
        pthread_mutex_unlock(&watcher_lock);
        if (is_open)
            return status;
    }
    /* For the whole call, since its checks need not pass through a hook. */
    if (window_enter()) {
        status = ordinary(call);
        window_leave();
    }
    return status;
}
