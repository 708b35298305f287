/* What instrumented kernels share with the loader. The rewritten text holds no address.
 *
 * For each context, the loader
 *   1. makes a zeroed `struct injection_mirror` in mapped host memory,
 *   2. makes a `struct injection_state` in device memory, zeroed but for its first three
 *      members, and
 *   3. stores the state's address in INJECTION_SYMBOL of each rewritten module, in each context,
 *      before its first launch there. Until then the module runs without faults.
 * One state serves all the modules, so the start time holds across them. */
#pragma once

#include "passes/fault_spec.h"

#define INJECTION_SYMBOL "__cushion_injection" /* a global of 8 bytes */

/* An SM's tally is its fired faults, shifted left by this, plus its threads in faulty code. */
enum {
    TALLY_SHIFT = 13
};

/* Host memory that all contexts and processes of a run share. Only a thread that has won one of its
 * own context's N claims comes here, so the slow trip is rare. */
struct injection_run {
    uint64_t claims[FAULT_LIMIT];
    uint64_t contexts[256]; /* opened so far, by rank, which wraps round */
};

struct injection_state {
    uint64_t mirror;              /* the mirror's address on the device */
    uint64_t run_claims;          /* that of the run's claims */
    uint64_t salt;                /* gives each context random draws of its own */
    uint64_t epoch_ns;            /* %globaltimer when a thread first asked for the time */
    uint64_t claims[FAULT_LIMIT]; /* attempts to fire one of a fault's count=N */
    uint64_t padding[12];
    struct {
        uint64_t tally;
        uint64_t padding[15]; /* to a cache line, so that SMs do not wait for each other */
    } sms[SM_LIMIT];
};

/* Kernels copy their SM's tally here now and then, so the count needs no CUDA call and outlives a
 * crash. */
struct injection_mirror {
    volatile uint64_t when_idle[SM_LIMIT];    /* as the SM's last thread left faulty code */
    volatile uint64_t when_doubled[SM_LIMIT]; /* apart, since these writes may arrive later */
    volatile uint64_t has_fired;   /* set at once by faults that may keep a thread from ending */
    volatile uint64_t in_products; /* faults of unit=gemm */
};

/* The faults that have fired: exact once kernels have ended, and otherwise a lower bound. */
static inline uint64_t injection_count(const struct injection_mirror *mirror)
{
    uint64_t count = 0;
    for (unsigned sm = 0; sm < SM_LIMIT; sm++) {
        const uint64_t idle = mirror->when_idle[sm];
        const uint64_t doubled = mirror->when_doubled[sm];
        count += (idle > doubled ? idle : doubled) >> TALLY_SHIFT;
    }
    return (count ? count : mirror->has_fired) + mirror->in_products;
}
