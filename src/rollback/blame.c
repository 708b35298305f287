#include "rollback/blame.h"

#include <string.h>
#include <unistd.h>

#include "base/thread.h"
#include "report/ledger.h"
#include "rollback/conviction.h"

enum {
    LOOK_INTERVAL_US = 20000
};

static void look_at(struct ledger_context *context)
{
    const struct smset guilty = mirror_guilty_sms(&context->mirror);
    const struct smset unlisted = smset_difference(&guilty, &context->convicted);
    if (smset_is_empty(&unlisted))
        return;
    if (!record_conviction(&context->gpu, &unlisted)) {
        log_message("the job cannot go on without a fence around that SM");
        context->mirror.failure = FAILURE_KEEPS_FAILING;
        _exit(STATUS_UNTRUSTWORTHY);
    }
    context->convicted = smset_union(&context->convicted, &unlisted);
}

static void *watch(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "cushion-blame");
    for (;;) {
        usleep(LOOK_INTERVAL_US);
        for (unsigned i = 0; i < ROLLBACK_CONTEXT_LIMIT; i++)
            if (ledger_own_entry()->rollback.contexts[i].mirror.rollbacks)
                look_at(&ledger_own_entry()->rollback.contexts[i]);
    }
    return NULL;
}

bool blame_watch_start(struct error *error)
{
    static bool is_running;
    const int failure = is_running ? 0 : thread_start_quiet(watch);
    is_running = !failure;
    return is_running || error_set(error, "cannot watch for bad SMs: %s", strerror(failure));
}
