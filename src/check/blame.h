/* From the tests that an SM failed to the units at fault. Every test needs loads, stores, registers
 * or integers beside its own unit, so one fault there fails many. */
#pragma once

#include "check/evidence.h"

struct unit_fault {
    enum sm_unit unit;
    test_set tests;     /* those of its own that failed, or else the others */
    struct tally tally; /* of these tests */
};

struct blame {
    unsigned count;
    struct unit_fault faults[SM_UNIT_COUNT];
    /* These, and every unit with a test that failed; unknown if the evidence is too thin. */
    unit_set failing;
};

struct blame blame_units(const struct sm_evidence *evidence);
