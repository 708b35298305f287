/* What a remappable kernel shares with the host. docs/strategies.md explains the schemes.
 *
 * The remapping pass gives each kernel a twin, which takes a `struct remap_launch` after the
 * kernel's own parameters. The twin's grid is the program's, lengthened along one axis by extra
 * blocks. */
#pragma once

#include <stdint.h>

/* A twin's name is its kernel's, this, and its rank: how many axes of the grid and of the block it
 * looks at before it keeps its index. Reading one more costs a tiny kernel several per cent. */
#define TWIN_SUFFIX "$remapped"

#define NO_BLOCK UINT64_MAX

enum {
    RANK_ORDERED = 0, /* its blocks may wait for each other, so none keeps its index */
    HIGHEST_RANK = 3,
    REMAP_SM_WORDS = 16,
    REMAP_MAILBOX_BYTES = 16, /* of dynamic shared memory, used before the kernel's own code runs */
    HANDOFF_STRIPES = 8,
};

enum remap_scheme {
    SCHEME_HANDOFF,
    SCHEME_TICKETS,
    SCHEME_WAIT,
    SCHEME_SLEEP,
};

/* For SCHEME_HANDOFF and SCHEME_TICKETS. It is all zero before a launch and after it. */
struct handoff_state {
    struct {
        unsigned long long count;
        unsigned long long padding[15]; /* to a cache line */
    } started[HANDOFF_STRIPES];         /* blocks that kept their index */
    unsigned long long tickets;
    unsigned long long published;
    unsigned long long left; /* negative once nothing more can be published; see leave() */
    unsigned long long padding[13];
    /* The queue follows: a word for each extra block, which holds 0 or a block's index plus 1. */
};

/* For SCHEME_WAIT and SCHEME_SLEEP: the part of the execution configuration that a grid changes. */
struct round_state {
    unsigned long long arrived;
    unsigned long long first_claim; /* a time, inverted so that zero stands for none */
    unsigned long long last_claim;
    /* The block list follows: the logical index of each master, or NO_BLOCK. */
};

struct remap_launch {
    uint32_t grid[3];    /* the program's */
    uint32_t unasked[3]; /* healthy blocks within these bounds keep their index without asking */
    uint32_t origin[3];  /* of the extra blocks */
    uint32_t scheme;
    uint64_t blocks; /* how many are not extra: all of `grid`, or none in a faulty grid */
    uint64_t extras; /* any beyond these only fill up the grid's shape */
    struct {
        struct handoff_state *handoff;
        struct round_state *round;
    } state;
    unsigned long long *done; /* a bit for each logical block */
    uint64_t masters; /* the length of the block list; extra block e is a replica of e % masters */
    uint64_t hold_ns; /* how long a bad SM sleeps, or waits without progress */
    uint32_t poll_ns;
    uint32_t first_bad; /* a block on an SM from this one to `bad_span` later looks in `bad` */
    uint32_t bad_span;
    uint32_t bad[REMAP_SM_WORDS]; /* a bit for each SM */
};

#define REMAP_IS_BAD(launch, sm) ((launch).bad[(sm) / 32] >> (sm) % 32 & 1)
