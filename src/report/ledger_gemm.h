/* What the verification of one process's matrix products has come to. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/smset.h"

enum {
    STATUS_UNTRUSTWORTHY = 75, /* EX_TEMPFAIL: a fault spoiled the results, so run it again */
    LEDGER_ALARM_PAGES = 8,
};

/* Why a call was not verified. */
enum unchecked {
    UNCHECKED_BUDGET,
    UNCHECKED_CAPTURED,
    UNCHECKED_EMPTY,
    UNCHECKED_FAILED,
    UNCHECKED_MEMORY,
    UNCHECKED_NOT_FINITE,
    UNCHECKED_NOT_REPEATABLE,
    UNCHECKED_OVERLAPPING,
    UNCHECKED_RECOMPUTED,
    UNCHECKED_UNSUPPORTED,
    UNCHECKED_COUNT
};

struct gemm_counts {
    atomic_uint_fast64_t calls, verified, errors, repaired;
    atomic_uint_fast64_t checksums, replays; /* checks that have run */
    atomic_uint_fast64_t doubts;             /* mismatches of checksums that nothing confirmed */
    atomic_uint_fast64_t recomputed;         /* panels of exposed products */
    atomic_uint_fast64_t cost_ns, memory_bytes;
    atomic_uint_fast64_t unchecked[UNCHECKED_COUNT];
};

struct ledger_gemm {
    struct gemm_counts counts;
    struct smset blamed_sms;
    int64_t last_clean_ms; /* since 1970, for the first fault; 0 if no check had been clean */
    int attempt;           /* torchrun's count of restarts */
    uint8_t is_untrustworthy;

    /* Kernels count their alarms straight into the ledger, so one that the process did not live to
     * settle still fails the run. */
    atomic_uint_fast64_t alarms_settled;
    struct {
        _Alignas(4096) unsigned long long count; /* pages are what the driver maps */
    } alarms[LEDGER_ALARM_PAGES];
};
