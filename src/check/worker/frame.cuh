/* What every test kernel does around its step. Kernels only compute and store: the host judges. */
#pragma once

#include "check/contract.h"

#define STEP(id) static __device__ __forceinline__ void id##_step(const step &in, uint32_t *out)

struct step {
    const check_launch *launch;
    uint32_t number; /* from 0 */
    uint32_t index;  /* of the case */
    uint32_t a, b, c, d, e, f, g, h;
    uint64_t scratch; /* the slot's */
};

extern __shared__ __align__(128) uint4 shared_quads[];

static __device__ __forceinline__ uint32_t shared_address(uint32_t quad)
{
    return (uint32_t)__cvta_generic_to_shared(shared_quads) + quad * (uint32_t)sizeof(uint4);
}

static __device__ __forceinline__ uint32_t current_sm()
{
    uint32_t sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

static __device__ __forceinline__ void store_word(uint64_t address, uint32_t value)
{
    asm volatile("st.global.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

static __device__ __forceinline__ void load_quad(uint64_t address, uint32_t &a, uint32_t &b,
                                                 uint32_t &c, uint32_t &d)
{
    asm volatile("ld.global.ca.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "l"(address)
                 : "memory");
}

/* A double holds every address exactly. */
template <unsigned flags>
static __device__ __forceinline__ uint64_t element(uint64_t array, uint32_t index, uint32_t size)
{
    if (flags & BARE)
        return __double2ull_rz(__fma_rn(index, size, __ull2double_rn(array)));
    return array + (uint64_t)index * size;
}

/* A thread leaves here unless its SM is chosen. It reads the SM's number twice, so that one bad
 * register cannot make it pass for another SM. */
static __device__ __forceinline__ uint32_t pass_gate(const check_launch &launch)
{
    const uint32_t sm = current_sm();
    asm volatile(".reg .pred outside, confused;"
                 "setp.ne.u32 confused, %0, %1;"
                 "setp.lt.u32 outside, %0, %2;"
                 "setp.gt.or.u32 outside, %0, %3, outside;" ::"r"(sm),
                 "r"(current_sm()), "r"(launch.gate.first), "r"(launch.gate.last));
#pragma unroll
    for (int i = 0; i < CHECK_SKIP_LIMIT; i++)
        asm volatile("setp.eq.or.u32 outside, %0, %1, outside;" ::"r"(sm),
                     "r"(launch.gate.skipped[i]));
    asm volatile("@confused st.global.u32 [%0], 0; @!outside st.global.u32 [%0], 0;"
                 "or.pred outside, outside, confused; @outside exit;" ::"l"(launch.mark)
                 : "memory");
    return sm;
}

template <unsigned flags> static __device__ __forceinline__ void load_case(step &in)
{
    load_quad(element<flags>(in.launch->low_words, in.index, 16), in.a, in.b, in.c, in.d);
    if (flags & WIDE)
        load_quad(element<flags>(in.launch->high_words, in.index, 16), in.e, in.f, in.g, in.h);
}

template <unsigned flags>
static __device__ __forceinline__ uint64_t own_word(uint64_t row, uint32_t slot)
{
    return element<flags>(element<flags>(row, slot, CHECK_THREADS * 4), threadIdx.x, 4);
}

template <int words, unsigned flags, bool loads, void run_step(const step &, uint32_t *)>
static __device__ __forceinline__ void run_test(const check_launch &launch)
{
    const uint32_t sm = pass_gate(launch);
    const uint32_t slot = flags & BARE ? launch.slot_shift : slot_of(&launch, sm);
    step in = {};
    in.launch = &launch;
    in.index = threadIdx.x;
    in.scratch = launch.scratch + (uint64_t)slot * CHECK_THREADS * sizeof(uint4);

    uint32_t digest[words];
    if (loads)
        load_case<flags>(in);
    run_step(in, digest);
#pragma unroll 1
    for (in.number = 1; !(flags & UNFOLDED) && in.number < launch.steps; in.number++) {
        uint32_t results[words];
        in.index = (in.index + (flags & BY_WARP ? CHECK_LANES : 1)) & launch.case_mask;
        if (loads)
            load_case<flags>(in);
        run_step(in, results);
#pragma unroll
        for (int word = 0; word < words; word++)
            digest[word] ^= results[word];
    }

    const uint64_t first = own_word<flags>(launch.results, slot);
#pragma unroll
    for (int word = 0; word < words; word++)
        store_word(element<flags>(first, word, launch.row_bytes), digest[word]);
    uint32_t warp;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
    asm volatile("st.global.v2.u16 [%0], {%1, %2};" ::"l"(own_word<flags>(launch.stamps, slot)),
                 "h"((uint16_t)current_sm()), "h"((uint16_t)warp));
}

/* Makes a row of suite.def into a kernel. */
#define TEST(id, unit, words, width, operands, flags, architecture, steps)                         \
    extern "C" __global__ void __launch_bounds__(CHECK_THREADS, 1)                                 \
        check_##id(const check_launch launch)                                                      \
    {                                                                                              \
        run_test<words, (flags), OPERANDS_##operands != OPERANDS_NONE, id##_step>(launch);         \
    }
