#include "rollback/watchdog.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/thread.h"
#include "report/ledger.h"

enum {
    LOOKS = 8, /* counted, and not timed, so that a process may be stopped for a while */
    NS_PER_SECOND = 1000000000,
};

static struct timespec interval;

static uint64_t progress_of(const volatile struct rollback_mirror *mirror)
{
    uint64_t progress = mirror->heartbeat + mirror->rollbacks;
    for (unsigned sm = 0; sm < BACKUP_SM_LIMIT; sm++)
        progress += (uint64_t)mirror->started[sm] + mirror->finished[sm];
    return progress;
}

static void *watch(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "cushion-hangs");
    uint64_t last[ROLLBACK_CONTEXT_LIMIT] = {0};
    unsigned idle_looks[ROLLBACK_CONTEXT_LIMIT] = {0};
    for (;;) {
        nanosleep(&interval, NULL);
        for (unsigned i = 0; i < ROLLBACK_CONTEXT_LIMIT; i++) {
            volatile struct rollback_mirror *mirror =
                &ledger_own_entry()->rollback.contexts[i].mirror;
            const uint64_t progress = progress_of(mirror);
            const bool is_stuck =
                progress == last[i] && mirror_busy_sm(mirror) >= 0 && !mirror->failure;
            idle_looks[i] = is_stuck ? idle_looks[i] + 1 : 0;
            last[i] = progress;
            if (idle_looks[i] == LOOKS) {
                mirror->failure = FAILURE_HANG;
                _exit(STATUS_UNTRUSTWORTHY);
            }
        }
    }
    return NULL;
}

bool watchdog_start(uint64_t patience_ns, struct error *error)
{
    static bool is_running;
    if (is_running)
        return true;
    const uint64_t each = patience_ns / LOOKS;
    interval = (struct timespec){(time_t)(each / NS_PER_SECOND), (long)(each % NS_PER_SECOND)};
    const int failure = thread_start_quiet(watch);
    is_running = !failure;
    return is_running || error_set(error, "cannot watch for hangs: %s", strerror(failure));
}
