/* What kernels with checkpoints share with the host. The rewritten text holds no address: the
 * loader makes a `struct backup_pool` for each context, and stores its address in BACKUPS_SYMBOL.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define CUSHION_CHECKPOINT_TYPES_ONLY
#include <cushion/checkpoint.h>

#define BACKUPS_SYMBOL "cushion_backups"
#define BLOCK_SYMBOL "cushion_block" /* a struct block_state in shared memory */

#define ROLLS_SYMBOL "cushion_rolls" /* a struct roll for each warp, in kernels that need them */

/* Twins of a kernel. The first is for arguments that do not overlap; the second has no checkpoints.
 */
#define UNLOGGED_SUFFIX "$unlogged"
#define UNPROTECTED_SUFFIX "$unprotected"

enum {
    BACKUP_SM_LIMIT = 256, /* further SMs share the units of these */
    UNITS_PER_SM = 32,     /* a block claims some of its SM's units for as long as it runs */
    UNIT_BYTES = 22 << 10,
    ATTEMPTS_TO_ACCUSE = 8,  /* failures of one region, after which the block accuses its SM */
    ATTEMPTS_TO_GO_ON = 200, /* that it makes under --on-fault continue */
    STAMP_COUNT = 1 << 19,   /* see checkpoint_races.c */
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
    IDLE_KIND = KIND_LIMIT - 1,
};

/* How closely a commit follows the order of the log. */
enum order {
    ORDER_ANY,
    ORDER_AT_EACH_ADDRESS,
    ORDER_WITH_FENCES,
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
    FAILURE_RACE,
    FAILURE_HANG, /* the host finds these last two */
    FAILURE_DIED,
    FAILURE_COUNT
};

/* What a kernel does about a load of another running block's store. */
enum race_policy {
    RACES_IMPOSSIBLE,
    RACES_REPORTED,
    RACES_FATAL,
};

#define IS_PTX_LINE 0x80000000U /* the module has no line information */

#ifndef __CUDACC__
struct line_text {
    char text[64];
};

static inline struct line_text line_text(uint32_t line)
{
    struct line_text result;
    snprintf(result.text, sizeof result.text,
             line & IS_PTX_LINE ? "PTX line %u (-lineinfo gives the source's)" : "line %u",
             line & ~IS_PTX_LINE);
    return result;
}
#endif

struct kernel_place {
    uint32_t line; /* or 0 */
    char kernel[FAILED_NAME_SIZE];
};

/* Mapped host memory, so what it says outlives a crash. An SM has blocks running while its
 * `started` is above its `finished`; both are counts of its saves. */
struct rollback_mirror {
    uint32_t started[BACKUP_SM_LIMIT];
    uint32_t finished[BACKUP_SM_LIMIT];
    unsigned long long heartbeat;
    unsigned long long rollbacks;
    unsigned long long unrepaired;
    uint32_t failed_blocks[BACKUP_SM_LIMIT]; /* a bit for each, by a hash; assertions aside */
    uint32_t accused[BACKUP_SM_LIMIT / 32];  /* a bit for each SM */
    uint32_t failure, sm;                    /* of the first failure */
    struct kernel_place failed_at;           /* the line is an assertion's or a racing load's */
    struct kernel_place raced_at;            /* the first race that was only reported */
    uint32_t was_fault_exposed;              /* in a kernel that can have races */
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
    uint32_t attempt_limit;
    uint32_t has_failed, has_raced;
    struct __attribute__((aligned(ROW_BYTES))) {
        unsigned long long claims; /* saves in the high half, and a bit for each unit in use */
    } sms[BACKUP_SM_LIMIT];
    uint32_t running[BACKUP_SM_LIMIT * UNITS_PER_SM]; /* the serial of each unit's ticket, or 0 */
    uint64_t stamps[STAMP_COUNT];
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
    uint64_t ticket; /* its first unit in the high half, and a serial number */
    unsigned long long heartbeat;
    uint32_t entries;
    uint32_t failed;   /* 0, an assertion's line, or FAILED_WITHOUT_LINE */
    uint32_t votes;    /* for the kernel's own bar.red */
    uint32_t barriers; /* of the kernel's own, that some thread has come to in this run */
    uint32_t units;
    uint32_t damage_before; /* the length of the damage list when the region began */
    uint32_t race_line;     /* of a load that saw another running block's store, or 0 */
    uint32_t sm;
    uint16_t padding;
    uint8_t attempts;
    uint8_t is_second_run, has_stored, has_saved;
    uint8_t some_go_on; /* they wait at a checkpoint, and not at the exit */
    uint8_t failure;    /* an enum rollback_failure, which stops the block at its next barrier */
};

struct roll {
    uint32_t present; /* lanes that wait for the rest of their mask */
    uint32_t absent;  /* lanes that wait in a gate, or do not exist */
};

enum {
    MOST_WARPS = 32,
    ROLLS_BYTES = MOST_WARPS * sizeof(struct roll),
    BLOCK_STATE_ROOM = sizeof(struct block_state) + 16, /* with what its alignment may waste */
};
