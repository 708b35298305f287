/* Does nothing, so that all its time is overhead. */
extern "C" __global__ void cushion_empty()
{
}
