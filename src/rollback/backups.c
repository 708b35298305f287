#include "rollback/backups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/fence_mode.h"
#include "base/verify_mode.h"
#include "report/ledger.h"
#include "rollback/blame.h"
#include "rollback/discovery.h"
#include "rollback/watchdog.h"

_Static_assert(sizeof(struct backup_pool) % ROW_BYTES == 0, "the units follow it");

static struct backups all[ROLLBACK_CONTEXT_LIMIT];

static struct ledger_context *record_of(const struct backups *backups)
{
    return &ledger_own_entry()->rollback.contexts[backups - all];
}

static bool is_open(const struct backups *backups)
{
    return backups->pool_id && backups->pool_id == driver_buffer_id(backups->pool);
}

static size_t pool_bytes(const struct backups *backups)
{
    return sizeof(struct backup_pool) + (size_t)backups->sm_count * UNITS_PER_SM * UNIT_BYTES;
}

static void note_sizes(void)
{
    struct ledger_rollback *ledger = &ledger_own_entry()->rollback;
    uint64_t on_device = 0;
    uint64_t on_host = 0;
    for (const struct backups *each = all; each < all + ROLLBACK_CONTEXT_LIMIT; each++) {
        on_device += is_open(each) ? pool_bytes(each) : 0;
        on_host += is_open(each) ? each->spill_bytes : 0;
    }
    ledger->backup_bytes = MAX(ledger->backup_bytes, on_device);
    ledger->spill_bytes = MAX(ledger->spill_bytes, on_host);
}

static void note_death(const struct backups *backups)
{
    struct rollback_mirror *mirror = &record_of(backups)->mirror;
    if (!backups->context || mirror->failure || mirror_busy_sm(mirror) < 0)
        return;
    const CUresult fault =
        is_open(backups) ? driver_context_fault(backups->context) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (fault != CUDA_SUCCESS && fault != CUDA_ERROR_ASSERT) /* that is the program's own verdict */
        mirror->failure = FAILURE_DIED;
}

void backups_note_deaths(void)
{
    for (const struct backups *each = all; each < all + ROLLBACK_CONTEXT_LIMIT; each++)
        note_death(each);
}

/* A place that holds a failure, an accusation or a race keeps it for the report. */
static bool is_free(const struct backups *backups)
{
    const struct rollback_mirror *mirror = &record_of(backups)->mirror;
    if (is_open(backups))
        return false;
    note_death(backups);
    bool accuses = false;
    for (unsigned sm = 0; sm < BACKUP_SM_LIMIT; sm++)
        accuses |= mirror_accuses(mirror, sm);
    return !mirror->failure && !mirror->unrepaired && !accuses && !mirror->raced_at.line;
}

static bool share_mirror(struct backups *backups, CUdevice device, uint64_t *address,
                         struct error *error)
{
    struct ledger_rollback *ledger = &ledger_own_entry()->rollback;
    struct ledger_context *record = record_of(backups);
    static struct gpu_list gpus;
    if (record->gpu.uuid[0]) /* in case the end of the last context here left it registered */
        cuda.cuMemHostUnregister(record);
    ledger->earlier_saves += mirror_saves(&record->mirror);
    ledger->earlier_rollbacks += record->mirror.rollbacks;
    memset(record, 0, sizeof *record);
    if (!gpu_list_query(&gpus, error))
        return false;
    record->gpu = gpus.gpus[device];
    return driver_share(record, sizeof *record, address, error);
}

static bool open_backups(struct backups *backups, struct backup_pool *pool, struct error *error)
{
    CUdevice device;
    uint64_t mirror;
    int sm_count;
    struct fence_options limits;
    struct verify_options reactions;
    if (!fence_options_read(&limits, error) || !verify_options_read(&reactions, error) ||
        !DRIVER_CALL(error, cuCtxGetDevice, &device) ||
        !DRIVER_CALL(error, cuDeviceGetAttribute, &sm_count,
                     CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device) ||
        !share_mirror(backups, device, &mirror, error))
        return false;
    backups->sm_count = MIN((unsigned)sm_count, BACKUP_SM_LIMIT);
    if (!DRIVER_CALL(error, cuMemAlloc_v2, &backups->pool, pool_bytes(backups)))
        return false;
    pool->damage.is_watched = rollback_options()->detector == DETECT_REPORTED;
    pool->damage.unrepaired =
        (unsigned long long *)(mirror + offsetof(struct rollback_mirror, unrepaired));
    pool->mirror = (struct rollback_mirror *)mirror;
    pool->units = (char *)backups->pool + sizeof *pool;
    pool->sm_count = backups->sm_count;
    pool->attempt_limit = reactions.continues_on_fault ? ATTEMPTS_TO_GO_ON : ATTEMPTS_TO_ACCUSE;
    pool->patience_ns = limits.hold_ns;
    if (!driver_write(backups->pool, pool, sizeof *pool, error) ||
        !watchdog_start(limits.hold_ns, error) ||
        (reactions.continues_on_fault && !blame_watch_start(error))) {
        cuda.cuMemFree_v2(backups->pool);
        return false;
    }
    backups->pool_id = driver_buffer_id(backups->pool);
    note_sizes();
    return true;
}

struct backups *backups_get(struct error *error)
{
    CUcontext context = NULL;
    if (!DRIVER_CALL(error, cuCtxGetCurrent, &context))
        return NULL;
    struct backups *const end = all + ROLLBACK_CONTEXT_LIMIT;
    for (struct backups *each = all; each < end; each++)
        if (each->context == context && is_open(each))
            return each;
    struct backups *backups = all;
    while (backups < end && !is_free(backups))
        backups++;
    if (backups == end) {
        error_set(error, "the process has more than %d contexts at once", ROLLBACK_CONTEXT_LIMIT);
        return NULL;
    }
    *backups = (struct backups){.context = context};
    struct backup_pool *pool = aligned_alloc(_Alignof(struct backup_pool), sizeof *pool);
    const bool opened = pool ? open_backups(backups, memset(pool, 0, sizeof *pool), error)
                             : error_set(error, "out of memory");
    free(pool);
    return opened ? backups : NULL;
}

bool backups_add_spill(struct backups *backups, struct error *error)
{
    enum {
        MOST_ENTRIES_PER_UNIT = 1 << 25 /* a block counts its entries in 32 bits */
    };
    const uint64_t units = (uint64_t)backups->sm_count * UNITS_PER_SM;
    const uint32_t entries =
        MIN(rollback_options()->spill_bytes / ENTRY_BYTES / units, MOST_ENTRIES_PER_UNIT);
    if (backups->spill_bytes || entries == 0)
        return true;
    void *host;
    CUdeviceptr address;
    const size_t bytes = units * entries * ENTRY_BYTES;
    if (!DRIVER_CALL(error, cuMemHostAlloc, &host, bytes, CU_MEMHOSTALLOC_DEVICEMAP) ||
        !DRIVER_CALL(error, cuMemHostGetDevicePointer_v2, &address, host, 0) ||
        !driver_write(backups->pool + offsetof(struct backup_pool, spill), &address, sizeof address,
                      error) ||
        !driver_write(backups->pool + offsetof(struct backup_pool, spill_entries_per_unit),
                      &entries, sizeof entries, error))
        return error_wrap(error, "no host memory for --log-spill");
    backups->spill_bytes = bytes;
    note_sizes();
    return true;
}
