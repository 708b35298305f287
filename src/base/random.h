/* SplitMix64: quick seeded numbers, of no use for secrets. */
#pragma once

#include <stdint.h>

#define RANDOM_STEP UINT64_C(0x9E3779B97F4A7C15)

/* A number that depends only on `x`. */
static inline uint64_t random_mix(uint64_t x)
{
    x += RANDOM_STEP;
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

static inline uint64_t random_next(uint64_t *state)
{
    const uint64_t number = random_mix(*state);
    *state += RANDOM_STEP;
    return number;
}
