/* The static and dynamic kernels of "An improved fault mitigation strategy for CUDA Fermi GPUs".
 * Each block notes its SM, and keeps its place there for a fixed number of naps. */

enum {
    NAP_NANOSECONDS = 1000,
    WAVE_NAPS = 16, /* long enough that no block ends before its wave has been placed */
    DELAYED_NAPS = 8 * WAVE_NAPS,
};

static __device__ void note_and_stay(unsigned *sms, unsigned first_delayed, unsigned delayed_count)
{
    if (threadIdx.x == 0) {
        unsigned sm;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
        sms[blockIdx.x] = sm;
        const unsigned naps = sm - first_delayed < delayed_count ? DELAYED_NAPS : WAVE_NAPS;
        for (unsigned nap = 0; nap < naps; nap++)
            __nanosleep(NAP_NANOSECONDS);
    }
    __syncthreads(); /* a warp that left would make room for another block */
}

extern "C" __global__ void cushion_static_probe(unsigned *sms)
{
    note_and_stay(sms, 0, 0);
}

extern "C" __global__ void cushion_dynamic_probe(unsigned *sms, unsigned first_delayed,
                                                 unsigned delayed_count)
{
    note_and_stay(sms, first_delayed, delayed_count);
}
