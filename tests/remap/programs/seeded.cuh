/* Draws for the property cases, from $SEED. */
#pragma once

#include <stdlib.h>

#include "fence/programs/runtime.cuh"

inline unsigned below(unsigned limit)
{
    static unsigned short state[3] = {
        1, 2, (unsigned short)(getenv("SEED") ? strtoul(getenv("SEED"), NULL, 10) : 0)};
    return (unsigned)nrand48(state) % limit;
}
