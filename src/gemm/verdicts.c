#include "gemm/verdicts.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "gemm/alarm.h"
#include "report/ledger.h"

enum {
    POLL_NS = 20 * 1000 * 1000,
    SETTLE_POLL_NS = 200 * 1000,
    /* The program's own work may wait for the thread that waits here, so no wait is for ever. */
    HOLD_SECONDS = 60,
    SETTLE_SECONDS = 20,
    URGENT_REPLAYS_FOR_DOUBTS = 4,
    MOST_SLACK = 64,
};

static pthread_cond_t wake = PTHREAD_COND_INITIALIZER, passed = PTHREAD_COND_INITIALIZER;
static unsigned long passes_wanted, passes_begun, passes_done;
static unsigned open_captures, holds_on_captures, pauses;
static bool is_watching, is_in_pass, has_exited;
static submit_function *submit_product;
static _Thread_local bool is_watcher;

static int wait_at_most(pthread_cond_t *condition, long nanoseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + nanoseconds) / 1000000000;
    deadline.tv_nsec = (deadline.tv_nsec + nanoseconds) % 1000000000;
    return pthread_cond_clockwait(condition, &stations_lock, CLOCK_MONOTONIC, &deadline);
}

static struct mailbox read_mailbox(const struct mailbox *mailbox)
{
    const unsigned long long runs = __atomic_load_n(&mailbox->runs, __ATOMIC_ACQUIRE);
    const unsigned long long alarmed = __atomic_load_n(&mailbox->alarmed_runs, __ATOMIC_ACQUIRE);
    struct mailbox read = *(const volatile struct mailbox *)mailbox;
    read.runs = runs;
    read.alarmed_runs = alarmed;
    return read;
}

/* Small errors look like rounding to a checksum, and only a replay can tell them apart. */
static void note_doubts(struct shape *shape, uint64_t doubts)
{
    ledger_own_entry()->gemm.counts.doubts += doubts;
    shape->slack = doubts ? fmin(2 * shape->slack, MOST_SLACK) : fmax(0.99 * shape->slack, 1);
    if (doubts && !shape->urgent_replays &&
        shape->urgent_replays_granted < URGENT_REPLAYS_FOR_DOUBTS) {
        shape->urgent_replays++;
        shape->urgent_replays_granted++;
    }
}

static void note_cost(struct station *station, const struct check *check, uint64_t runs,
                      const struct mailbox *now)
{
    const double launches = check->method == BY_REPLAY ? 30e-6 : 15e-6; /* which no kernel times */
    const double cost = (double)now->cost_ns / 1e9 + launches;
    struct turn *turn = &check->shape->turns[check->method];
    ledger_own_entry()->gemm.counts.cost_ns += (uint64_t)(cost * 1e9) * runs;
    if (check->charged > 0) {
        budget_correct(&station->budgets[check->method], check->charged, cost);
        turn->cost = fmin(cost, 4 * turn->cost); /* one slow run must not price a shape out */
    }
}

static void judge(struct station *station, struct check *check, const struct mailbox *now)
{
    struct gemm_counts *counts = &ledger_own_entry()->gemm.counts;
    struct shape *shape = check->shape;
    const uint64_t runs = now->runs - check->seen.runs;
    const uint64_t blind = now->blind_runs - check->seen.blind_runs;
    const uint64_t doubts = now->doubted_runs - check->seen.doubted_runs;
    const uint64_t alarms = now->alarmed_runs - check->seen.alarmed_runs;
    const uint64_t calls = check->is_extra ? 0 : runs;
    *(check->method == BY_REPLAY ? &counts->replays : &counts->checksums) += runs;
    counts->calls += check->is_in_graph ? calls : 0;
    counts->unchecked[UNCHECKED_NOT_FINITE] += calls ? blind : 0;
    counts->verified += calls ? calls - blind : 0; /* now, since an alarm may end the process */
    note_cost(station, check, runs, now);
    if (check->method == BY_CHECKSUMS)
        note_doubts(shape, doubts);
    if (!check->is_comparable || (alarms && !alarm_settle(station, check, now, submit_product))) {
        counts->verified -= calls;
        counts->unchecked[UNCHECKED_NOT_REPEATABLE] += calls;
    } else if (!alarms && !blind && !doubts) {
        shape->last_clean_ms[check->method] = check->issued_ms;
        shape->clean_replays += check->method == BY_REPLAY;
    }
    station->alarms_settled += alarms;
    if (station->alarms != &station->office->alarms)
        ledger_own_entry()->gemm.alarms_settled += alarms;

    /* A graph may be posting the details of an alarm that is yet to be counted. */
    const struct mailbox before = check->seen;
    check->seen = *now;
    if (!alarms) {
        check->seen.errors = before.errors;
        check->seen.unrepaired = before.unrepaired;
        check->seen.kept_runs = before.kept_runs;
    }
}

static bool must_wait(struct check *check, const struct mailbox *now)
{
    if (pauses && now->alarmed_runs > check->seen.alarmed_runs)
        return true;
    if (now->alarmed_runs == check->seen.alarmed_runs || open_captures == 0) {
        check->waits_until = 0;
        return false;
    }
    if (check->waits_until == 0)
        check->waits_until = clock_seconds() + HOLD_SECONDS;
    return clock_seconds() < check->waits_until;
}

/* Judging an alarm lets go of the lock, but others only add to the end of the list. */
static void read_verdicts(struct station *station)
{
    const int64_t started_ms = wall_clock_ms();
    for (struct check **link = &station->checks; *link;) {
        struct check *check = *link;
        const bool has_ended = lifeline_has_ended(check->lifeline); /* before its last verdict */
        const struct mailbox now = read_mailbox(check->mailbox);
        const bool has_run = now.runs > check->seen.runs && !must_wait(check, &now);
        if (has_run)
            judge(station, check, &now);
        if (check->is_in_graph) /* its next run ends after this */
            check->issued_ms = started_ms;
        if (check->is_in_graph ? !has_ended || now.runs > check->seen.runs : !has_run) {
            link = &check->next;
            continue;
        }
        *link = check->next;
        station->checks_end = check->next ? station->checks_end : link;
        station_release_check(station, check);
    }
}

static void *watch(void *unused)
{
    (void)unused;
    is_watcher = true;
    pthread_setname_np(pthread_self(), "cushion-verify");
    pthread_mutex_lock(&stations_lock);
    while (!has_exited) {
        passes_begun++;
        is_in_pass = true;
        for (struct station *station = stations; station; station = station->next)
            read_verdicts(station);
        is_in_pass = false;
        passes_done++;
        pthread_cond_broadcast(&passed);
        if (passes_done >= passes_wanted)
            wait_at_most(&wake, POLL_NS);
    }
    pthread_mutex_unlock(&stations_lock);
    return NULL;
}

/* Waits for a pass that begins after now, and for no other to be under way. */
static void await_pass(double deadline)
{
    const unsigned long wanted = passes_wanted = passes_begun + 1;
    pthread_cond_signal(&wake);
    while (is_watching && !has_exited && (passes_done < wanted || is_in_pass) &&
           clock_seconds() < deadline)
        wait_at_most(&passed, POLL_NS);
}

static bool has_new_alarm(const struct station *station)
{
    return station->alarms &&
           __atomic_load_n(station->alarms, __ATOMIC_RELAXED) > station->alarms_settled;
}

void verdicts_await_alarms(struct station *station)
{
    static bool has_given_up;
    if (!has_new_alarm(station) || clock_seconds() < station->rests_until || has_given_up)
        return;
    const double deadline = clock_seconds() + HOLD_SECONDS;
    await_pass(deadline);
    has_given_up = clock_seconds() >= deadline;
}

static unsigned count_pending(void)
{
    unsigned count = 0;
    for (const struct station *station = stations; station; station = station->next)
        if (station->checks && driver_context_fault(station->context) == CUDA_SUCCESS)
            for (const struct check *check = station->checks; check; check = check->next)
                count += !check->is_in_graph;
    return count;
}

void verdicts_settle(void)
{
    double deadline = 0;
    for (unsigned before = UINT_MAX; is_watching && !has_exited;) {
        await_pass(INFINITY); /* a search has bounds of its own */
        const unsigned pending = count_pending();
        deadline = pending < before ? clock_seconds() + SETTLE_SECONDS : deadline;
        before = pending < before ? pending : before;
        if (pending == 0 || clock_seconds() >= deadline)
            return;
        wait_at_most(&passed, SETTLE_POLL_NS);
        while (is_in_pass)
            wait_at_most(&passed, POLL_NS);
    }
}

/* Registered after CUDA's own handlers, so it runs before them. */
static void settle_at_exit(void)
{
    pthread_mutex_lock(&stations_lock);
    verdicts_settle();
    has_exited = true;
    pthread_mutex_unlock(&stations_lock);
}

void verdicts_watch(submit_function *submit)
{
    if (submit_product)
        return;
    submit_product = submit;
    const int failure = thread_start_quiet(watch);
    if (failure) {
        log_message("cannot read the verdicts on matrix products: %s", strerror(failure));
        return;
    }
    is_watching = true;
    atexit(settle_at_exit);
}

void verdicts_capture_will_begin(void)
{
    /* A program that is always capturing must not put a search off for ever. */
    const double deadline = clock_seconds() + HOLD_SECONDS;
    const struct station *alarmed = stations;
    while (alarmed && !has_new_alarm(alarmed))
        alarmed = alarmed->next;
    if (alarmed && open_captures == 0)
        await_pass(deadline);
    while (((is_watching && is_in_pass) || holds_on_captures) && clock_seconds() < deadline)
        wait_at_most(&passed, POLL_NS);
    open_captures++;
}

void verdicts_capture_has_ended(void)
{
    open_captures -= open_captures > 0;
}

bool verdicts_have_captures(void)
{
    return open_captures > 0;
}

bool verdicts_hold_captures(void)
{
    pthread_mutex_lock(&stations_lock);
    const bool is_held = open_captures == 0;
    holds_on_captures += is_held;
    pthread_mutex_unlock(&stations_lock);
    return is_held;
}

void verdicts_allow_captures(void)
{
    pthread_mutex_lock(&stations_lock);
    holds_on_captures--;
    pthread_mutex_unlock(&stations_lock);
}

void verdicts_pause(void)
{
    pauses++;
    while (is_watching && is_in_pass)
        wait_at_most(&passed, POLL_NS);
}

void verdicts_resume(void)
{
    pauses--;
}

bool verdicts_are_read_here(void)
{
    return is_watcher;
}

void verdicts_abandon(void)
{
    is_watching = false;
}
