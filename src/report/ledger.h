/* What the processes of one run did, in memory that they share with `cushion run`. It survives a
 * process that is killed, and lets the tool fail a run whose program ignored a refusal. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/smset.h"
#include "driver/gpu.h"
#include "passes/injection_state.h"
#include "report/ledger_gemm.h"
#include "report/ledger_rollback.h"

enum {
    LEDGER_REFUSALS_KEPT = 8,
    LEDGER_MIRRORS = 16, /* contexts of one process that faults can be injected into */
};

enum work_kind {
    WORK_LAUNCH,
    WORK_COPY,
    WORK_MEMSET,
    WORK_GRAPH,
    WORK_KIND_COUNT
};

struct ledger_gpu {
    struct gpu gpu;
    struct smset bad_sms;               /* from the fault maps and --bad-sm, as they last stood */
    struct smset fenced_sms;            /* the bad SMs and the neighbours that go with them */
    atomic_uint_fast64_t proofs;        /* times the fence was proven */
    atomic_uint_fast64_t fence_changes; /* times the bad SMs changed in mid-run */
    atomic_uint_fast64_t fenced[WORK_KIND_COUNT]; /* calls sent through the fence */
    atomic_uint_fast64_t waits;        /* those that first had to wait for the program's stream */
    atomic_uint_fast64_t remapped;     /* those that ran as a remapped kernel, or a graph of some */
    atomic_uint_fast64_t in_order;     /* launches whose blocks got their indices from a counter */
    atomic_uint_fast64_t faulty_grids; /* launched again for blocks that had landed on bad SMs */
};

/* Of the process's cuBLAS products, under `cushion energy`. */
struct ledger_energy {
    _Atomic double operations[GPU_LIMIT]; /* indexed like `gpus`; 64 bits would last only hours */
    atomic_uint_fast64_t products;
    atomic_uint_fast64_t uncounted; /* their operations are missing, as those in graphs are */
    atomic_uint_fast64_t lowered, errors, recomputed;
};

/* One for each process that initialised CUDA. Only that process writes it. */
struct ledger_entry {
    pid_t pid;
    int rank; /* -1 outside torchrun, MPI and Slurm */
    unsigned gpu_count;
    struct ledger_gpu gpus[GPU_LIMIT];
    atomic_uint_fast64_t refused;
    struct error refusals[LEDGER_REFUSALS_KEPT]; /* the first distinct ones */

    uint8_t is_traced; /* no bools here: the program may overwrite them with anything */
    _Atomic uint8_t trace_failed;
    atomic_uint_fast64_t traced_work, lost_work; /* kernels, copies and memsets */

    atomic_uint_fast64_t instrumented; /* modules and products that were given faults */
    struct error passed_over;          /* why the last of the others was not */
    atomic_uint applied;               /* a bit for each fault that any of them was given */
    atomic_uint_fast64_t unreached;    /* the program's own modules that have no PTX */
    struct error why_unreached;
    uint64_t injected_earlier; /* in contexts whose mirror has been used again */
    struct {
        _Alignas(4096) struct injection_mirror counts; /* pages are what the driver maps */
    } mirrors[LEDGER_MIRRORS];

    struct ledger_energy energy;
    struct ledger_gemm gemm;
    struct ledger_rollback rollback;
};

/* In the program: this process's entry, added at first use and again after a fork. It is never
 * NULL: a process that cannot reach the ledger gets private memory. */
struct ledger_entry *ledger_own_entry(void);

/* In the program: maps what the run's injected faults share, at a new address each time, since the
 * driver registers an address with only one context. Without the ledger it is private memory. */
struct injection_run *ledger_map_injection(void);

/* In the program: records that work was refused, and logs each distinct reason once. */
void ledger_refuse(const struct error *reason);
