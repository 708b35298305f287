/* Where Fermi puts the first wave of a grid: equation 2 of "An improved fault mitigation strategy
 * for CUDA Fermi GPUs". Blocks are dealt in rounds, one to each SM. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The SM that takes a block's turn when each round visits the even SMs and then the odd ones. */
static inline unsigned even_odd_sm(uint64_t block, unsigned sm_count)
{
    unsigned turn = (unsigned)(block % sm_count), evens = (sm_count + 1) / 2;
    return turn < evens ? 2 * turn : 2 * (turn - evens) + 1;
}

/* Only the last round of a grid that fits in one wave visits the SMs in plain order. */
static inline bool fermi_round_is_in_order(uint64_t round_start, uint64_t grid_blocks,
                                           uint64_t wave_blocks, unsigned sm_count)
{
    return grid_blocks <= wave_blocks && grid_blocks - round_start <= sm_count;
}

/* Meaningful for a block of the first wave: below grid_blocks and sm_count * blocks_per_sm. */
static inline unsigned fermi_first_wave_sm(uint64_t block, uint64_t grid_blocks, unsigned sm_count,
                                           unsigned blocks_per_sm)
{
    unsigned turn = (unsigned)(block % sm_count);
    uint64_t wave_blocks = (uint64_t)sm_count * blocks_per_sm;
    if (fermi_round_is_in_order(block - turn, grid_blocks, wave_blocks, sm_count))
        return turn;
    return even_odd_sm(block, sm_count);
}
