/* Private to the two files that examine a kernel's accesses to global memory. */
#pragma once

#include "passes/checkpoint_plan.h"
#include "ptx/effects.h"

enum {
    PARAMETER_ROOTS = 48, /* the other bits of a set are for the module's variables */
    ROOT_LIMIT = 64,
    WIDEST_STORE = 16,
};

static const uint64_t any_root = UINT64_MAX;
static const uint64_t parameter_roots = (1ULL << PARAMETER_ROOTS) - 1;

struct search {
    struct checkpoint_plan *plan;
    struct ptx_origin *origins;
    bool *is_read; /* by register */
    const struct ptx_variable *variables[ROOT_LIMIT - PARAMETER_ROOTS];
    bool *reached;
    unsigned *region; /* its blocks */
    unsigned region_size;
    struct error *error;
};

struct roots {
    uint64_t read, written;
};

/* checkpoint_sources.c */
bool may_be_global(const struct search *search, const struct ptx_access *access);
uint64_t root_of(struct search *search, const struct ptx_access *access);
void note_roots(struct search *search, const struct ptx_statement *at, struct roots *roots);
bool may_mix(uint64_t some, uint64_t others);
/* Once the effects are known. */
void find_sources(struct search *search);
