/* Marks each SM that a block lands on. */

/* Long enough that the grid spills onto every SM that it may use. */
#define HOLD_CYCLES 8000

extern "C" __global__ void cushion_probe(unsigned char *reached, unsigned limit)
{
    if (threadIdx.x != 0)
        return;
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    if (sm < limit)
        reached[sm] = 1;
    const long long start = clock64();
    while (clock64() - start < HOLD_CYCLES)
        __nanosleep(1000);
}
