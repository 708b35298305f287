/* What kernels with checkpoints share with the host. The rewritten text holds no address: the
 * loader makes a `struct backup_pool` for each context, and stores its address in BACKUPS_SYMBOL.
 */
#pragma once

#include <stdint.h>

#define CUSHION_CHECKPOINT_TYPES_ONLY
#include <cushion/checkpoint.h>

#define BACKUPS_SYMBOL "cushion_backups"
#define BLOCK_SYMBOL "cushion_block" /* a struct block_state in shared memory */

/* Twins of a kernel. The first is for arguments that do not overlap; the second has no checkpoints.
 */
#define UNLOGGED_SUFFIX "$unlogged"
#define UNPROTECTED_SUFFIX "$unprotected"

enum {
    BACKUP_SM_LIMIT = 256, /* further SMs share the units of these */
    UNITS_PER_SM = 32,     /* a block claims some of its SM's units for as long as it runs */
    UNIT_BYTES = 22 << 10,
    ATTEMPT_LIMIT = 8, /* failures of one region, after which the block accuses its SM */
    FAILED_NAME_SIZE = 256,
    MIX_FACTOR = 0x3779b1 | 0x1e << 24, /* a digest goes to rotl(digest, 13) * this + word */
    MIX_ROTATION = 13,
};

/* A thread's record is a column of words, so that a warp's accesses are adjacent. */
enum record_row {
    ROW_SITE, /* where to resume */
    ROW_CHECKSUM,
    ROW_DIGEST, /* of the last run's results */
    ROW_PLACES, /* a digest of the addresses that the last run stored to */
    FIRST_SAVED_ROW,
    ROW_BYTES = 128,
};

enum site_number {
    SITE_ENTRY,
    SITE_EXIT,
    FIRST_CHECKPOINT
};

/* A log entry is a value and a head: the address, a kind, and a check of both. Kinds below
 * FIRST_DEFERRED_KIND undo a store of 1 << kind bytes; the others are effects still to be made. */
enum {
    ENTRY_BYTES = 16,
    KIND_SHIFT = 49,
    KIND_LIMIT = 32,
    CHECK_SHIFT = 54,
    CHECK_BITS = 10,
    CHECK_SALT = 0x2a5,
    FIRST_DEFERRED_KIND = 4,
};

enum rollback_failure {
    FAILURE_NONE,
    FAILURE_KEEPS_FAILING,
    FAILURE_STRAY_STORE,
    FAILURE_LOST_STORE,
    FAILURE_DAMAGED_BACKUP,
    FAILURE_DAMAGED_LOG,
    FAILURE_FULL_LOG,
    FAILURE_DAMAGED_INPUT,
    FAILURE_NO_ROOM,
    FAILURE_HANG, /* the host finds these last two */
    FAILURE_DIED,
    FAILURE_COUNT
};

/* Mapped host memory, so what it says outlives a crash. An SM has blocks running while its
 * `started` is above its `finished`; both are counts of its saves. */
struct rollback_mirror {
    uint32_t started[BACKUP_SM_LIMIT];
    uint32_t finished[BACKUP_SM_LIMIT];
    unsigned long long heartbeat;
    unsigned long long rollbacks;
    unsigned long long unrepaired;
    uint32_t failure, sm, line; /* of the first failure; the line is a failed assertion's, or 0 */
    char kernel[FAILED_NAME_SIZE];
};

struct backup_pool {
    struct cushion_damage_list damage; /* first, since the public header reaches it too */
    struct rollback_mirror *mirror;
    char *units;
    char *spill; /* pinned host memory: the rest of each unit's log */
    uint32_t spill_entries_per_unit;
    uint32_t sm_count;
    uint64_t patience_ns;
    unsigned long long heartbeat;
    uint32_t has_failed;
    struct __attribute__((aligned(ROW_BYTES))) {
        unsigned long long claims; /* saves in the high half, and a bit for each unit in use */
    } sms[BACKUP_SM_LIMIT];
};

#define FAILED_WITHOUT_LINE 0xffffffffU

/* Gates have a barrier of their own, so a thread that a fault has sent astray cannot commit alone.
 */
#define GATE_BARRIER "barrier.sync 1;"

struct block_state {
    char *logs[2];          /* entry i is at logs[i >= capacities[0]] + i * ENTRY_BYTES */
    uint32_t capacities[2]; /* on the device, and in all */
    char *records;
    struct backup_pool *pool;
    unsigned long long heartbeat;
    uint32_t entries;
    uint32_t failed;   /* 0, an assertion's line, or FAILED_WITHOUT_LINE */
    uint32_t votes;    /* for the kernel's own bar.red */
    uint32_t barriers; /* of the kernel's own, that some thread has come to in this run */
    uint32_t units;
    uint32_t damage_before; /* the length of the damage list when the region began */
    uint16_t sm;
    uint8_t attempts;
    uint8_t is_second_run, has_stored, has_saved;
    uint8_t some_go_on; /* they wait at a checkpoint, and not at the exit */
    uint8_t padding;
};
