/* Where faults strike: the values that each unit handles in a function. */
#pragma once

#include "passes/critical.h"
#include "passes/fault_spec.h"

enum site_kind {
    SITE_RESULT,  /* damaged after the instruction */
    SITE_STORED,  /* a copy is damaged before it, so the register keeps its value */
    SITE_ADDRESS, /* likewise */
    SITE_BRANCH,
};

struct site {
    const struct ptx_statement *instruction;
    const struct ptx_operand *value; /* a scalar; NULL for a branch */
    uint64_t mask;
    unsigned bits;  /* of the register that holds the value */
    unsigned fault; /* its place in the list */
    enum site_kind kind;
    /* A generic address shows only at run time whether the access is the unit's. */
    enum {
        ANY_SPACE,
        IF_SHARED,
        UNLESS_SHARED,
        IF_GLOBAL
    } space;
};

struct site_list {
    struct site *sites; /* malloc'ed, by instruction and then by fault */
    size_t count, capacity;
    size_t spared; /* left out as critical */
};

/* Lists the sites of the faults that `wanted` has a bit for. `critical` may be NULL. */
bool sites_find(struct site_list *list, const struct ptx_function *function,
                const struct fault_list *faults, uint32_t wanted, const struct critical *critical,
                struct error *error);

/* Leaves, for each fault that has only a count, a few seeded sites that no run can get past. */
bool sites_thin(struct site_list *list, const struct ptx_function *function,
                const struct fault_list *faults, struct error *error);

static inline bool fault_is_transient(const struct fault *fault)
{
    return fault->rate > 0 || fault->count > 0;
}
