#include "gemm/alarm.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "faultmap/edit.h"
#include "fence/fence.h"
#include "gemm/blame.h"
#include "gemm/evidence.h"
#include "gemm/stand_in.h"
#include "report/ledger.h"

enum {
    CLEAN_REPLAYS_TO_TRUST = 3, /* that a shape repeats, when that cannot be tried directly */
    URGENT_REPLAYS = 3,
    MOST_URGENT_REPLAYS = 16,
    REST_PER_SEARCH = 50, /* so that passing errors do not spend the run on searches */
    LONGEST_REST_SECONDS = 60,
    FENCE_PATIENCE_MS = 5000,
    MESSAGES_SHOWN = 8,
};

struct incident {
    struct station *station;
    struct check *check;
    const struct mailbox *now;
    struct specimen specimen; /* the check's, unless it `has_stand_in` */
    uint64_t errors, repaired;
    bool was_searched, has_stand_in;
    struct blame blame;
    char product[160];
};

static atomic_bool spares_the_map;

void alarm_spare_the_map(void)
{
    spares_the_map = true;
}

static bool search_with_specimen(struct incident *incident, submit_function *submit,
                                 struct error *error)
{
    const struct station *station = incident->station;
    const struct smset bad = fenced_sms_of(station->device);
    return blame_find(&incident->specimen, submit, station->context, station->device, &station->gpu,
                      &bad, &incident->blame, error);
}

static bool search(struct incident *incident, submit_function *submit)
{
    struct driver_visit visit;
    struct error error;
    bool is_done = driver_enter(&visit, incident->station->context, &error);
    if (is_done) {
        incident->has_stand_in =
            !incident->check->vault || !search_with_specimen(incident, submit, &error);
        is_done = !incident->has_stand_in || (stand_in_make(&incident->specimen, &error) &&
                                              search_with_specimen(incident, submit, &error));
        driver_leave(&visit);
    }
    if (!is_done)
        log_message("cannot look for the SM behind a mismatch in %s: %s", incident->product,
                    error.message);
    return is_done;
}

/* Freeing waits for the GPU, and that may wait for the program, so this lets go of the lock. */
static void release_stand_in(const struct incident *incident)
{
    struct driver_visit visit;
    struct error ignored;
    pthread_mutex_unlock(&stations_lock);
    if (driver_enter(&visit, incident->station->context, &ignored)) {
        stand_in_release(&incident->specimen);
        driver_leave(&visit);
    }
    pthread_mutex_lock(&stations_lock);
}

static void give_up_on_replays(const struct incident *incident)
{
    if (!incident->check->shape->does_not_repeat)
        log_message(
            "%s does not repeat bit for bit, and %s; it is not replayed again", incident->product,
            incident->was_searched ? "no SM is to blame" : "the cause cannot be looked for");
    incident->check->shape->does_not_repeat = true;
}

/* Two runs have differed. That is an error only if the product is known to repeat. */
static bool confirm_replay(struct incident *incident)
{
    const unsigned long long *digests = incident->now->digests;
    const struct blame *blame = &incident->blame;
    const struct check *check = incident->check;
    struct shape *shape = check->shape;
    if (incident->was_searched && blame->repetition == DOES_NOT_REPEAT) {
        give_up_on_replays(incident);
        return false;
    }
    const bool knows_result =
        incident->was_searched &&
        (blame->digest == digests[DIGEST_REPLAY] || blame->digest == digests[DIGEST_ORIGINAL] ||
         blame->digest == digests[DIGEST_SECOND_REPLAY] || blame->digest == digests[DIGEST_VOTED]);
    const bool replays_agree =
        check->has_vote && digests[DIGEST_REPLAY] == digests[DIGEST_SECOND_REPLAY];
    /* Without the right result to go by, two whole runs must agree on the one that stays. */
    const bool is_right = knows_result
                              ? digests[DIGEST_VOTED] == blame->digest
                              : replays_agree || digests[DIGEST_VOTED] == digests[DIGEST_REPLAY] ||
                                    digests[DIGEST_VOTED] == digests[DIGEST_SECOND_REPLAY];
    incident->errors = MAX(incident->errors, 1);
    incident->repaired =
        is_right && !check->specimen.settings.has_side_outputs ? incident->errors : 0;
    if (knows_result || (incident->was_searched && blame->repetition == DIFFERS_ON_SOME_SMS) ||
        (!shape->does_not_repeat &&
         (shape->clean_replays >= CLEAN_REPLAYS_TO_TRUST || incident->station->has_had_error)))
        return true;
    if (shape->urgent_replays_granted >= MOST_URGENT_REPLAYS)
        give_up_on_replays(incident);
    shape->urgent_replays = URGENT_REPLAYS;
    shape->urgent_replays_granted += URGENT_REPLAYS;
    incident->station->pool.limit = SIZE_MAX / 2; /* so that the next one's operands are kept */
    return false;
}

static bool await_fence(CUdevice device, const struct smset *sms)
{
    for (int waited = 0; fence_is_armed() && waited < FENCE_PATIENCE_MS; waited++) {
        const struct smset fenced = fenced_sms_of(device);
        const struct smset missing = smset_difference(sms, &fenced);
        if (smset_is_empty(&missing) && fence_is_up())
            return true;
        usleep(1000);
    }
    return false;
}

/* False unless the SMs are in the fault map. */
static bool record(const struct incident *incident)
{
    const struct station *station = incident->station;
    const struct smset *guilty = &incident->blame.guilty;
    struct driver_visit visit;
    struct error error;
    struct path state, evidence;
    if (spares_the_map) {
        log_message("SM %s is not added to the fault map, since this job has lowered the voltage",
                    smset_format(guilty).text);
        return false;
    }
    bool is_saved = driver_enter(&visit, station->context, &error);
    if (is_saved) {
        is_saved = evidence_save(&incident->specimen, &station->gpu, &evidence, &error);
        driver_leave(&visit);
    }
    if (!is_saved)
        log_message("cannot save the evidence: %s", error.message);
    char reason[FAULT_REASON_LIMIT];
    snprintf(reason, sizeof reason, "%s gives other bits on this pair of SMs%s%.3000s",
             incident->product, is_saved ? "; to repeat: cushion check --evidence " : "",
             is_saved ? evidence.text : "");
    const struct fault_origin origin = {.by = "cushion run", .reason = reason};
    const bool is_mapped = path_of_state(&state, &error) &&
                           fault_map_add(state.text, &station->gpu, guilty, &origin, &error);
    log_message("%s: SM %s is faulty: %s", station->gpu.uuid, smset_format(guilty).text, reason);
    if (!is_mapped)
        log_message("cannot add it to the fault map: %s", error.message);
    return is_mapped;
}

/* Another shape may not reach the SM, and checksums miss what a replay sees. */
static int64_t last_clean_ms(const struct check *check)
{
    const int64_t *times = check->shape->last_clean_ms;
    return check->method == BY_CHECKSUMS && times[BY_REPLAY] == 0 ? times[BY_CHECKSUMS]
           : check->method == BY_CHECKSUMS && times[BY_CHECKSUMS] > 0
               ? MIN(times[BY_CHECKSUMS], times[BY_REPLAY])
               : times[BY_REPLAY];
}

static void say_what_to_trust(int64_t clean_ms)
{
    struct ledger_gemm *ledger = &ledger_own_entry()->gemm;
    static bool has_said;
    if (has_said)
        return;
    has_said = true;
    ledger->last_clean_ms = clean_ms;
    const time_t seconds = clean_ms / 1000;
    struct tm parts;
    char when[40];
    if (clean_ms == 0 || !strftime(when, sizeof when, "%F %T", gmtime_r(&seconds, &parts)))
        log_message("no check of this product had been clean, so trust no checkpoint of this run");
    else
        log_message(
            "its checks were last clean at %s.%03d UTC, %.1f s ago; trust no later checkpoint",
            when, (int)(clean_ms % 1000), (double)(wall_clock_ms() - clean_ms) / 1000);
}

static _Noreturn void stop(void)
{
    log_message("stopping with status %d; run the job again", STATUS_UNTRUSTWORTHY);
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    _exit(STATUS_UNTRUSTWORTHY);
}

static void describe_error(const struct incident *incident)
{
    static unsigned shown;
    const struct blame *blame = &incident->blame;
    const bool is_located = incident->was_searched && !smset_is_empty(&blame->suspect);
    if (shown++ == MESSAGES_SHOWN)
        log_message("further errors in matrix products are counted, but not shown");
    if (shown > MESSAGES_SHOWN)
        return;
    log_message("%s: wrong result in %s, %s%s%s%s%s", incident->station->gpu.uuid,
                incident->product,
                incident->repaired == incident->errors ? "repaired" : "not repaired",
                is_located ? "; it recurs on SM " : "",
                is_located ? smset_format(&blame->suspect).text : "",
                blame->why_not.message[0] ? "; no SM can be named: " : "", blame->why_not.message);
    const struct replacement *first = &incident->now->replacement;
    if (incident->check->method == BY_CHECKSUMS)
        log_message("element (%" PRId64 ", %" PRId64 ") of matrix %" PRId64
                    " was %.17g and not %.17g, where rounding explains %.2g",
                    first->row, first->column, first->member, first->found, first->right,
                    first->bound);
}

static void react(const struct incident *incident, int64_t clean_ms)
{
    struct ledger_gemm *ledger = &ledger_own_entry()->gemm;
    const struct smset *guilty = &incident->blame.guilty;
    const bool is_named = incident->was_searched && !smset_is_empty(guilty);
    ledger->counts.errors += incident->errors;
    ledger->counts.repaired += incident->repaired;
    describe_error(incident);
    const bool is_spoiled =
        verify_options.mode == VERIFY_AUTO || incident->repaired < incident->errors;
    ledger->is_untrustworthy |= is_spoiled || (is_named && !verify_options.continues_on_fault);
    if (!is_spoiled && !is_named)
        return;
    ledger->blamed_sms = smset_union(&ledger->blamed_sms, guilty);
    const bool is_mapped = is_named && record(incident);
    say_what_to_trust(clean_ms);
    if (!verify_options.continues_on_fault)
        stop();
    if (is_named && !(is_mapped && await_fence(incident->station->device, guilty))) {
        log_message("the job cannot go on without a fence around that SM");
        ledger->is_untrustworthy = true;
        stop();
    }
}

bool alarm_settle(struct station *station, struct check *check, const struct mailbox *now,
                  submit_function *submit)
{
    const struct product *product = &check->specimen.product;
    struct incident incident = {station, check, now, check->specimen,
                                .errors = now->errors - check->seen.errors};
    snprintf(incident.product, sizeof incident.product,
             "%s (m=%" PRId64 ", n=%" PRId64 ", k=%" PRId64 ", batch=%" PRId64 ")",
             check->specimen.call.name, product->d.rows, product->d.columns, product->a.columns,
             product->batch);
    const bool is_replay = check->method == BY_REPLAY;
    const bool is_kept = now->kept_runs > check->seen.kept_runs;
    if (is_replay && !is_kept &&
        now->digests[DIGEST_INPUTS] != now->digests[DIGEST_INPUTS_AFTERWARDS])
        return false; /* the program wrote to them meanwhile */

    const double start = clock_seconds();
    const int64_t clean_ms = last_clean_ms(check);
    if ((is_kept || !check->vault) && (is_replay || start >= station->rests_until)) {
        pthread_mutex_unlock(&stations_lock);
        incident.was_searched = search(&incident, submit);
        pthread_mutex_lock(&stations_lock);
        if (smset_is_empty(&incident.blame.guilty) && check->bad_sm_count == station->bad_sm_count)
            station->rests_until =
                clock_seconds() +
                MIN(REST_PER_SEARCH * (clock_seconds() - start), LONGEST_REST_SECONDS);
    }
    if (!is_replay)
        incident.repaired =
            incident.errors - MIN(incident.errors, now->unrepaired - check->seen.unrepaired);
    const bool is_confirmed = !is_replay || confirm_replay(&incident);
    if (is_confirmed) {
        station->has_had_error = true;
        pthread_mutex_unlock(&stations_lock);
        react(&incident, clean_ms);
        const struct smset bad = fenced_sms_of(station->device);
        pthread_mutex_lock(&stations_lock);
        station->bad_sm_count = smset_count(&bad);
    }
    if (incident.has_stand_in)
        release_stand_in(&incident);
    if (is_kept)
        __atomic_store_n(&station->office->vault_claim, 0, __ATOMIC_RELEASE);
    return is_confirmed;
}
