/* Names the policy behind the placements that several launches of one grid got. */
#pragma once

#include <stddef.h>

/* The first three are rules, which are tried in this order. */
enum block_policy {
    POLICY_ORDER,
    POLICY_EVEN_ODD,
    POLICY_EQUATION_2, /* Fermi's mix of the two */
    POLICY_LEARNED,    /* it repeats, but follows no rule */
    POLICY_RANDOM,
};

enum {
    POLICY_RULE_COUNT = POLICY_LEARNED,
};

struct placements {
    unsigned sm_count, blocks_per_sm;
    unsigned grid_blocks;
    unsigned launches; /* two or more */
    unsigned *sms;     /* for each launch, the SM of each block */
};

struct policy_finding {
    enum block_policy policy;
    unsigned blocks;
    unsigned distinct;               /* how many different placements the launches got */
    double repeat;                   /* the chance that two launches give a block the same SM */
    double match[POLICY_RULE_COUNT]; /* the share of blocks that lie where each rule puts them */
};

/* "Order", "EvenOdd", "Equation2", "Learned" or "Random". */
const char *block_policy_name(enum block_policy policy);

/* Judges `count` blocks of the grid, at least one, from `first` on. */
struct policy_finding policy_find(const struct placements *seen, unsigned first, unsigned count);

/* The one policy that explains the findings for several grids. */
enum block_policy policy_of_all(const struct policy_finding *findings, size_t count);

/* The SM that a block got most often. */
unsigned placements_usual_sm(const struct placements *seen, unsigned block);
