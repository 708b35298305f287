#include "witness.h"

__device__ unsigned variable;

extern "C" __global__ void witness_kernel(struct witness *state, unsigned step)
{
    witness_block(state, step);
}
