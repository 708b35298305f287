#include "report/ledger_host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/options.h"
#include "base/paths.h"
#include "report/ledger_file.h"

#define END_STRING(array) ((array)[sizeof(array) - 1] = '\0')

bool ledger_is_inherited(void)
{
    return options_variable(LEDGER_VARIABLE) != NULL;
}

void ledger_disown(void)
{
    setenv(LEDGER_VARIABLE, "", 1); /* an unset one would be remembered */
}

/* Above the standard descriptors, which may be closed: our messages must not land in it. */
static int create_file(void)
{
    const int low = memfd_create("cushion-ledger", MFD_CLOEXEC);
    if (low < 0)
        return -1;
    const int descriptor = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low);
    return descriptor;
}

/* It gets its full size here, because growing it could raise SIGXFSZ in the program. */
static bool reserve_slots(int descriptor)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return false;
    const rlim_t size = MIN(limit.rlim_cur, (rlim_t)LEDGER_SLOT_SIZE << 32);
    errno = EFBIG;
    return size / LEDGER_SLOT_SIZE >= 2 && ftruncate(descriptor, (off_t)size) == 0;
}

static bool publish(int descriptor)
{
    struct stat file;
    struct path self; /* not getpid(): /proc may belong to another pid namespace */
    if (fstat(descriptor, &file) != 0 || !realpath("/proc/self", self.text))
        return false;
    char address[sizeof self.text + 64];
    snprintf(address, sizeof address, "%ju:%s/fd/%d", (uintmax_t)file.st_ino, self.text,
             descriptor);
    return setenv(LEDGER_VARIABLE, address, 1) == 0;
}

bool ledger_create(struct ledger *ledger, struct error *error)
{
    const char *enclosing = options_variable(LEDGER_VARIABLE);
    ledger->enclosing = enclosing ? strdup(enclosing) : NULL;
    ledger->descriptor = create_file();
    if (ledger->descriptor >= 0 && reserve_slots(ledger->descriptor) && publish(ledger->descriptor))
        return true;
    error_set(error, "cannot share memory with the program: %s", strerror(errno));
    ledger_close(ledger);
    return false;
}

/* With pread, unlike a mapping, the pages that nobody wrote stay unallocated. */
static bool read_slot(const struct ledger *ledger, uint64_t slot, void *data, size_t size)
{
    return pread(ledger->descriptor, data, size, (off_t)(slot * LEDGER_SLOT_SIZE)) == (ssize_t)size;
}

static void make_safe(struct ledger_entry *entry)
{
    entry->gpu_count = MIN(entry->gpu_count, GPU_LIMIT);
    for (unsigned i = 0; i < entry->gpu_count; i++) {
        END_STRING(entry->gpus[i].gpu.uuid);
        END_STRING(entry->gpus[i].gpu.card_uuid);
        END_STRING(entry->gpus[i].gpu.name);
    }
    for (int i = 0; i < LEDGER_REFUSALS_KEPT; i++)
        END_STRING(entry->refusals[i].message);
    END_STRING(entry->passed_over.message);
    END_STRING(entry->why_unreached.message);
}

bool ledger_next(const struct ledger *ledger, uint64_t *cursor, struct ledger_entry *entry)
{
    struct ledger_header header;
    if (!read_slot(ledger, 0, &header, sizeof header))
        return false;
    while (*cursor < header.entry_count && read_slot(ledger, *cursor + 1, entry, sizeof *entry)) {
        ++*cursor;
        if (entry->pid != 0) {
            make_safe(entry);
            return true;
        }
    }
    return false;
}

struct ledger_totals ledger_add_up(const struct ledger *ledger)
{
    struct ledger_totals totals = {0};
    struct ledger_entry entry;
    for (uint64_t cursor = 0; ledger_next(ledger, &cursor, &entry);) {
        totals.refused += entry.refused;
        totals.instrumented += entry.instrumented;
        totals.applied |= entry.applied;
        totals.unreached += entry.unreached;
        if (entry.passed_over.message[0])
            totals.passed_over = entry.passed_over;
        if (entry.unreached)
            totals.why_unreached = entry.why_unreached;
    }
    return totals;
}

static void pass_on(const struct ledger *ledger)
{
    struct ledger_entry entry;
    for (uint64_t cursor = 0; ledger_next(ledger, &cursor, &entry);) {
        struct ledger_entry *copy = ledger_append(ledger->enclosing);
        if (!copy)
            return;
        memcpy(copy, &entry, sizeof entry);
        munmap(copy, LEDGER_SLOT_SIZE);
    }
}

void ledger_close(struct ledger *ledger)
{
    if (ledger->enclosing) {
        pass_on(ledger);
        setenv(LEDGER_VARIABLE, ledger->enclosing, 1);
    } else {
        ledger_disown();
    }
    free(ledger->enclosing);
    if (ledger->descriptor >= 0)
        close(ledger->descriptor);
    *ledger = (struct ledger){.descriptor = -1};
}
