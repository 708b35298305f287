/* Code to load and unload. */
extern "C" __global__ void count(unsigned long long *total)
{
    ++*total;
}
