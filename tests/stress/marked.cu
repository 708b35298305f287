/* Code to load and unload, with a checkpoint. */
#include "../../include/cushion/checkpoint.h"

extern "C" __global__ void count(unsigned long long *total)
{
    ++*total;
    cushion_checkpoint();
}
