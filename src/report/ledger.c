/* The program's side of the ledger. It takes no lock, so a fork cannot catch it holding one. */
#include "report/ledger_file.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/options.h"

enum {
    REASONS_LOGGED = 32
};

static _Atomic(struct ledger_entry *) own_entry;
static struct ledger_entry private_entry;
static atomic_uint_fast64_t reasons_seen[REASONS_LOGGED + 1]; /* hashes; 0 when free */

static void *map_slot(int descriptor, uint64_t slot, const struct stat *file)
{
    if (slot >= (uint64_t)file->st_size / LEDGER_SLOT_SIZE)
        return NULL;
    void *memory = mmap(NULL, LEDGER_SLOT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                        (off_t)(slot * LEDGER_SLOT_SIZE));
    return memory == MAP_FAILED ? NULL : memory;
}

static int open_ledger(const char *address, struct stat *file)
{
    char *colon;
    const unsigned long long inode = strtoull(address, &colon, 10);
    if (*colon != ':' || stat(colon + 1, file) != 0 || file->st_ino != inode ||
        !S_ISREG(file->st_mode) || file->st_nlink != 0)
        return -1;
    return open(colon + 1, O_RDWR | O_CLOEXEC);
}

struct ledger_entry *ledger_append(const char *address)
{
    struct stat file;
    const int descriptor = address ? open_ledger(address, &file) : -1;
    if (descriptor < 0)
        return NULL;
    struct ledger_entry *entry = NULL;
    struct ledger_header *header = map_slot(descriptor, 0, &file);
    if (header) {
        entry = map_slot(descriptor, ++header->entry_count, &file);
        munmap(header, LEDGER_SLOT_SIZE);
    }
    close(descriptor);
    return entry;
}

struct injection_run *ledger_map_injection(void)
{
    struct stat file;
    const char *address = options_variable(LEDGER_VARIABLE);
    const int descriptor = address ? open_ledger(address, &file) : -1;
    struct ledger_header *header =
        mmap(NULL, LEDGER_SLOT_SIZE, PROT_READ | PROT_WRITE,
             descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, descriptor, 0);
    if (descriptor >= 0)
        close(descriptor);
    return header == MAP_FAILED ? NULL : &header->injection;
}

int ledger_own_rank(void)
{
    /* The innermost launcher first: torchrun runs under mpirun, and both under srun. */
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (!value)
            continue;
        char *end;
        const long rank = strtol(value, &end, 10);
        if (end != value && *end == '\0' && rank >= 0 && rank <= INT_MAX)
            return (int)rank;
    }
    return -1;
}

/* The parent's entry stays mapped: other modules may still point into it. */
static void forget_parent(void)
{
    if (own_entry == &private_entry)
        memset(&private_entry, 0, sizeof private_entry);
    own_entry = NULL;
    for (size_t i = 0; i < COUNT_OF(reasons_seen); i++)
        reasons_seen[i] = 0;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

struct ledger_entry *ledger_own_entry(void)
{
    struct ledger_entry *entry = own_entry;
    if (entry)
        return entry;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    struct ledger_entry *shared = ledger_append(options_variable(LEDGER_VARIABLE));
    struct ledger_entry *added = shared ? shared : &private_entry;
    added->pid = getpid();
    added->rank = ledger_own_rank();
    const char *restarts = getenv("TORCHELASTIC_RESTART_COUNT");
    added->gemm.attempt = restarts ? (int)strtoul(restarts, NULL, 10) & INT_MAX : 0;
    if (atomic_compare_exchange_strong(&own_entry, &entry, added))
        return added;
    if (shared) { /* another thread was first; the tool skips an entry with no pid */
        shared->pid = 0;
        munmap(shared, LEDGER_SLOT_SIZE);
    }
    return entry;
}

/* How many distinct reasons came before this one, or -1 if it is not new. */
static int claim_reason(const char *message)
{
    const uint_fast64_t hash = hash_bytes(message, strlen(message)) | 1;
    for (int i = 0; i < (int)COUNT_OF(reasons_seen); i++) {
        uint_fast64_t seen = 0;
        if (atomic_compare_exchange_strong(&reasons_seen[i], &seen, hash))
            return i;
        if (seen == hash)
            break;
    }
    return -1;
}

void ledger_refuse(const struct error *reason)
{
    struct ledger_entry *entry = ledger_own_entry();
    entry->refused++;
    const int place = claim_reason(reason->message);
    if (place < 0)
        return;
    if (place < LEDGER_REFUSALS_KEPT)
        entry->refusals[place] = *reason;
    if (place < REASONS_LOGGED)
        log_message("%s", reason->message);
    else
        log_message("further refusals are counted, but not shown");
}
