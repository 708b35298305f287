/* Draws for the property cases, from $SEED. */
#pragma once

#include <stdlib.h>

#include "fence/programs/runtime.cuh"

inline unsigned below(unsigned limit)
{
    static const char *const seed = getenv("SEED");
    static unsigned short state[3] = {1, 2, (unsigned short)(seed ? strtoul(seed, NULL, 10) : 0)};
    return (unsigned)nrand48(state) % limit;
}
