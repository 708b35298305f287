/* Runs instrumented kernels on the virtual GPU's engine, as a loader would. */
#pragma once

#include "passes/injection_state.h"
#include "ptx/support.h"
#include "vgpu/engine/engine.h"

enum {
    SMS = 4,
    THREADS = 4096
};

struct machine {
    struct vgpu_device *device;
    struct injection_state *state;
    struct injection_mirror *mirror;
    struct injection_run *run;
    uint32_t *in, *out; /* THREADS words each; `in` holds the floats 1, 2, 3... */
    bool real_card;     /* what the pass is told */
    CUresult status;    /* of the last launch */
};

int machine_start(void **state);
int machine_stop(void **state);
#define MACHINE_TEST(test) cmocka_unit_test_setup_teardown(test, machine_start, machine_stop)

/* Forgets the faults that have fired. */
void machine_reset(struct machine *machine);

/* Instruments parse_kernel(top, body) unless `spec` is NULL, clears `out`, and runs kernel k.
 * The body finds the thread's number in %r9 and its word of `in` in %r0 and %f0; %in and %out point
 * at its own words. */
void machine_run(struct machine *machine, const char *spec, const char *top, const char *body,
                 unsigned blocks, unsigned threads);
