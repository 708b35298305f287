#include "fence/fence.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "faultmap/faultmap.h"
#include "fence/card.h"

enum {
    WATCH_INTERVAL_US = 100 * 1000
};

_Atomic enum fence_state fence_state;
struct fence_options fence_options;

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_list gpus;
static struct fault_sources sources;
static uint64_t stamps[GPU_LIMIT];
static bool armed;
static atomic_ulong generation;
static const struct error *_Atomic breakage;

bool fence_is_armed(void)
{
    fence_is_up();
    return armed;
}

unsigned long fence_generation(void)
{
    return generation;
}

void fence_break(const struct error *reason)
{
    static atomic_flag claimed = ATOMIC_FLAG_INIT;
    static struct error first_reason;
    if (!atomic_flag_test_and_set(&claimed)) {
        first_reason = *reason;
        breakage = &first_reason;
    }
}

CUresult fence_verdict(void)
{
    struct error error;
    return !fence_is_up() || fence_is_sound(&error) ? CUDA_SUCCESS : fence_refuse("cuInit", &error);
}

bool fence_is_sound(struct error *error)
{
    const struct error *reason = breakage;
    if (reason)
        *error = *reason;
    return !reason;
}

CUresult fence_refuse(const char *what, const struct error *reason)
{
    struct error refusal = *reason;
    error_wrap(&refusal, "refused %.300s", what);
    ledger_refuse(&refusal);
    return FENCE_REFUSED;
}

static bool read_map(unsigned index, struct smset *bad, struct error *error)
{
    /* Taken first, so that a change during the read is seen next time. */
    const uint64_t stamp = fault_sources_stamp(&sources, &gpus.gpus[index]);
    if (!fault_sources_read(&sources, &gpus.gpus[index], bad, error))
        return false;
    stamps[index] = stamp;
    return true;
}

static bool spares_handoff(unsigned index)
{
    const unit_set used = UNIT_BIT(SM_INT) | UNIT_BIT(SM_BRANCH) | UNIT_BIT(SM_ATOMIC);
    struct smset in_doubt;
    struct error ignored;
    return fault_sources_read_reaching(&sources, &gpus.gpus[index], used, &in_doubt, &ignored) &&
           smset_is_empty(&in_doubt);
}

static void follow_map(unsigned index)
{
    struct smset bad;
    struct error error;
    struct card *card = card_of_device((CUdevice)index);
    static bool failing[GPU_LIMIT];
    const bool read = read_map(index, &bad, &error);
    if (!read && !failing[index])
        log_message("keeping the fence as it is until the map can be read: %s", error.message);
    failing[index] = !read;
    /* An SM that leaves the map stays fenced, so a doubt about its units stays too. */
    if (read)
        card->suits_handoff = (card->suits_handoff || !card->fenced) && spares_handoff(index);
    if (read && card_add_bad_sms(card, &bad)) {
        card->record->fence_changes++;
        fence_state = FENCE_UP; /* first, so that no graph of the new generation goes unplaced */
        generation++;
        log_message("%s: now avoiding SM %s", card->gpu->uuid, smset_format(&card->bad).text);
    }
}

/* Polls, because inotify does not see another node's writes to a shared folder. */
static void *watch_maps(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "cushion-maps");
    for (;;) {
        usleep(WATCH_INTERVAL_US);
        for (unsigned i = 0; i < gpus.count; i++)
            if (fault_sources_stamp(&sources, &gpus.gpus[i]) != stamps[i])
                follow_map(i);
    }
    return NULL;
}

static bool start_watching(struct error *error)
{
    const int failure = thread_start_quiet(watch_maps);
    return !failure || error_set(error, "cannot watch the fault maps: %s", strerror(failure));
}

/* The driver does not work in a forked child, and another thread may have held a card's lock. */
static void abandon_in_child(void)
{
    pthread_mutex_init(&start_lock, NULL);
    armed = false;
    cards_abandon();
    if (fence_state == FENCE_UP)
        fence_break(&(struct error){"CUDA was initialised before this process was forked"});
}

static bool set_up(struct error *error)
{
    if (!fence_options_read(&fence_options, error) || !gpu_list_query(&gpus, error) ||
        !fault_sources_init(&sources, &gpus, error))
        return false;

    struct ledger_entry *entry = ledger_own_entry();
    bool any_bad = false;
    for (unsigned i = 0; i < gpus.count; i++) {
        entry->gpus[i].gpu = gpus.gpus[i];
        if (!read_map(i, &entry->gpus[i].bad_sms, error))
            return false;
        any_bad |= !smset_is_empty(&entry->gpus[i].bad_sms);
    }
    entry->gpu_count = gpus.count;
    if (fence_options.mode == FENCE_OFF) {
        fence_state = FENCE_DOWN;
        return true;
    }

    armed = true;
    cards_open(&gpus, entry);
    for (unsigned i = 0; any_bad && i < gpus.count; i++)
        card_of_device((CUdevice)i)->suits_handoff = spares_handoff(i);
    pthread_atfork(NULL, NULL, abandon_in_child);
    if (!start_watching(error))
        return false;
    enum fence_state not_started = FENCE_NOT_STARTED; /* unless the watcher was quicker */
    atomic_compare_exchange_strong(&fence_state, &not_started, any_bad ? FENCE_UP : FENCE_DOWN);
    return true;
}

enum fence_state fence_start(void)
{
    int count;
    if (cuda.cuDeviceGetCount(&count) != CUDA_SUCCESS || count == 0)
        return FENCE_NOT_STARTED;
    pthread_mutex_lock(&start_lock);
    struct error error;
    if (fence_state == FENCE_NOT_STARTED && !set_up(&error)) {
        fence_break(&error);
        fence_state = FENCE_UP;
    }
    pthread_mutex_unlock(&start_lock);
    return fence_state;
}
