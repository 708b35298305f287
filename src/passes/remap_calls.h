/* Private to the remapping pass: carries the logical index through a twin and all that it calls. */
#pragma once

#include "passes/twin_calls.h"

enum {
    INDEX_COMPONENTS = 6 /* registers %cushion_index0 to 5; see index_component */
};

struct index_carrier {
    struct twin_calls calls;
    const uint32_t *traits;       /* from find_block_traits */
    struct ptx_function **twins;  /* by model */
    struct ptx_function **models; /* in the order in which their twins were declared */
    unsigned function_count;      /* before any twin */
    unsigned declared;
    unsigned names;
};

bool carrier_open(struct index_carrier *carrier, struct ptx_module *module, const uint32_t *traits);

/* Returns the place after the declarations, at the start of the function. */
struct ptx_cursor declare_index(struct ptx_module *module, struct ptx_function *function);

/* From `first` on, makes each use of %ctaid or %nctaid take those registers, in callees too. */
void carry_index(struct index_carrier *carrier, struct ptx_statement *first);

/* Defines the twins of those callees. False if some call could not be followed. */
bool carrier_close(struct index_carrier *carrier, struct error *error);
