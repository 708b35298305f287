/* A function's control flow graph, and the registers that are live along it.
 * Both describe the body as it was, and need its statements' `index` to be up to date. */
#pragma once

#include "ptx/ir.h"

struct ptx_edge {
    struct ptx_block *from, *to;
    struct ptx_edge *next_out, *next_in;
};

/* A .branchtargets list is a block too, between each brx that uses it and its labels. */
struct ptx_block {
    unsigned index;
    struct ptx_statement *first, *last;
    struct ptx_edge *out, *in;
    bool may_leave; /* the function: by ret, exit or trap, or off its end */
};

struct ptx_flow {
    const struct ptx_function *function;
    struct ptx_block *blocks; /* in source order, so the entry is first */
    unsigned block_count;
    unsigned *block_of; /* by statement index */
    struct ptx_edge *edges;
};

bool ptx_flow_build(struct ptx_flow *flow, const struct ptx_function *function,
                    struct error *error);
void ptx_flow_free(struct ptx_flow *flow);

struct ptx_liveness;

/* The flow must outlive it. */
struct ptx_liveness *ptx_liveness_build(const struct ptx_flow *flow, struct error *error);
void ptx_liveness_free(struct ptx_liveness *liveness);

/* Sets live[i] for each register i whose value just after the statement may still be read, and
 * clears the rest. */
void ptx_live_after(const struct ptx_liveness *liveness, const struct ptx_statement *statement,
                    bool *live);
