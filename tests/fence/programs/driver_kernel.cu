#include "witness.h"

extern "C" __global__ void witness_kernel(struct witness *state, unsigned step)
{
    witness_block(state, step);
}
