/* What a function, with all that it calls, assumes about its block's place in the grid. */
#pragma once

#include "ptx/ir.h"

enum block_trait {
    READS_INDEX = 1 << 0, /* %ctaid or %nctaid, in its own body */
    CALLEE_READS_INDEX = 1 << 1,
    NEEDS_ITS_PLACE = 1 << 2, /* reads its place in a way that cannot be redirected */
    WATCHES_OTHERS = 1 << 3,  /* can see what other blocks write while it runs */
    MAY_WAIT = 1 << 4,        /* and does so in a loop */
    READS_Y = 1 << 5,         /* of %ctaid or %tid */
    READS_Z = 1 << 6,
};

/* Returns a malloc'ed set of traits for each function, by index, and then one for all that
 * pointers can lead to. NULL when out of memory. */
uint32_t *find_block_traits(const struct ptx_module *module);

/* 0 to 2 for %ctaid.x to .z, 3 to 5 for %nctaid, and -1 for any other operand. */
int index_component(const struct ptx_operand *operand);
