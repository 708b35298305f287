/* The step of each test. Instructions are written out, so that no compiler swaps or merges them. A
 * step is empty on a GPU that lacks its instructions, and is not launched there. */
#include "check/worker/frame.cuh"
#include "check/worker/operations.def"

#define COMPUTE(instruction)                                                                       \
    asm volatile(instruction : "=r"(*out++) : "r"(in.a), "r"(in.b), "r"(in.c), "r"(in.d));
#define OPERATION(instruction, answer) COMPUTE(instruction)

STEP(int)
{
    INT_OPERATIONS;
}

STEP(fp16)
{
    FP16_OPERATIONS;
}

STEP(bf16)
{
#if __CUDA_ARCH__ >= 800
    BF16_OPERATIONS;
#endif
}

STEP(fp32)
{
    FP32_OPERATIONS;
}

STEP(fp32_modes)
{
    COMPUTE("fma.rz.f32 %0, %1, %2, %3;");
    COMPUTE("fma.rm.f32 %0, %2, %3, %4;");
    COMPUTE("add.rp.f32 %0, %1, %4;");
    COMPUTE("mul.rn.ftz.f32 %0, %1, %3;");
    COMPUTE("fma.rn.sat.f32 %0, %3, %4, %1;");
    COMPUTE("min.f32 %0, %2, %4;");
}

STEP(sfu_rounded)
{
    SFU_ROUNDED_OPERATIONS;
}

STEP(sfu)
{
    COMPUTE("sin.approx.ftz.f32 %0, %1;");
    COMPUTE("cos.approx.ftz.f32 %0, %2;");
    COMPUTE("ex2.approx.ftz.f32 %0, %3;");
    COMPUTE("lg2.approx.ftz.f32 %0, %4;");
    COMPUTE("tanh.approx.f32 %0, %1;");
    COMPUTE("rcp.approx.ftz.f32 %0, %2;");
    COMPUTE("rsqrt.approx.ftz.f32 %0, %3;");
    COMPUTE("sqrt.approx.ftz.f32 %0, %4;");
}

STEP(convert)
{
    COMPUTE("cvt.rni.s32.f32 %0, %1;");
    COMPUTE("cvt.rn.f32.s32 %0, %2;");
    COMPUTE("cvt.rmi.f32.f32 %0, %3;");
    COMPUTE("{ .reg .b16 half; cvt.rn.f16.f32 half, %4; cvt.f32.f16 %0, half; }");
}

STEP(bare_int)
{
    BARE_INT_OPERATIONS;
}

static __device__ __forceinline__ uint64_t join(uint32_t low, uint32_t high)
{
    uint64_t whole;
    asm("mov.b64 %0, {%1, %2};" : "=l"(whole) : "r"(low), "r"(high));
    return whole;
}

static __device__ __forceinline__ void split(uint64_t whole, uint32_t *&out)
{
    asm("mov.b64 {%0, %1}, %2;" : "=r"(out[0]), "=r"(out[1]) : "l"(whole));
    out += 2;
}

#undef OPERATION
#define OPERATION(instruction, answer)                                                             \
    asm volatile(instruction : "=l"(result) : "l"(a), "l"(b), "l"(c), "l"(d));                     \
    split(result, out);

STEP(fp64)
{
    const uint64_t a = join(in.a, in.b), b = join(in.c, in.d);
    const uint64_t c = join(in.e, in.f), d = join(in.g, in.h);
    uint64_t result;
    FP64_OPERATIONS;
}

STEP(mma_s8)
{
#define BYTE_PRODUCT(out, a, b, c0, c1)                                                            \
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%4, %5};"  \
                 : "=r"((out)[0]), "=r"((out)[1])                                                  \
                 : "r"(a), "r"(b), "r"(c0), "r"(c1))
    BYTE_PRODUCT(out, in.a, in.b, in.c, in.d);
    BYTE_PRODUCT(out + 2, in.c, in.d, in.a, in.b);
}

/* %4 to %11 are the case's words. Those that are added serve as floats, whatever their type. */
#define PRODUCT_OF(out, shape, type, operands)                                                     \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                   \
                 "{%0, %1, %2, %3}, " operands ";"                                                 \
                 : "=r"((out)[0]), "=r"((out)[1]), "=r"((out)[2]), "=r"((out)[3])                  \
                 : "r"(in.a), "r"(in.b), "r"(in.c), "r"(in.d), "r"(in.e), "r"(in.f), "r"(in.g),    \
                   "r"(in.h))
#define LOW_BY_HIGH "{%4, %5, %6, %7}, {%8, %9}, {%8, %9, %10, %11}"
#define HIGH_BY_LOW "{%8, %9, %10, %11}, {%6, %7}, {%4, %5, %6, %7}"

STEP(mma_f16)
{
#if __CUDA_ARCH__ >= 800
    PRODUCT_OF(out, "m16n8k16", "f16", LOW_BY_HIGH);
#else
    PRODUCT_OF(out, "m16n8k8", "f16", "{%4, %5}, {%8}, {%8, %9, %10, %11}");
#endif
    PRODUCT_OF(out + 4, "m16n8k8", "f16", "{%10, %11}, {%6}, {%4, %5, %6, %7}");
}

STEP(mma_bf16)
{
#if __CUDA_ARCH__ >= 800
    PRODUCT_OF(out, "m16n8k16", "bf16", LOW_BY_HIGH);
    PRODUCT_OF(out + 4, "m16n8k16", "bf16", HIGH_BY_LOW);
#endif
}

STEP(mma_tf32)
{
#if __CUDA_ARCH__ >= 800
    PRODUCT_OF(out, "m16n8k8", "tf32", LOW_BY_HIGH);
    PRODUCT_OF(out + 4, "m16n8k8", "tf32", HIGH_BY_LOW);
#endif
}

STEP(mma_e4m3)
{
#if __CUDA_ARCH__ >= 890
    PRODUCT_OF(out, "m16n8k32", "e4m3", LOW_BY_HIGH);
#endif
}

STEP(mma_e5m2)
{
#if __CUDA_ARCH__ >= 890
    PRODUCT_OF(out, "m16n8k32", "e5m2", LOW_BY_HIGH);
#endif
}

STEP(mma_f64)
{
#if __CUDA_ARCH__ >= 800
    const uint64_t x[] = {join(in.a, in.b), join(in.c, in.d), join(in.e, in.f), join(in.g, in.h)};
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
        uint64_t left, right;
        asm volatile(
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%4, %5};"
            : "=l"(left), "=l"(right)
            : "l"(x[i]), "l"(x[i + 1]), "l"(x[2 - i]), "l"(x[3 - i]));
        split(left, out);
        split(right, out);
    }
#endif
}

/* The block holds the whole register file, and the values move round it. */
STEP(register)
{
#pragma unroll
    for (int i = 0; i < CHECK_MOST_WORDS; i++)
        out[i] = counted_operand(in.launch, in.index * CHECK_MOST_WORDS + i);
#pragma unroll 1
    for (uint32_t turn = 1; turn < in.launch->steps; turn++) {
        const uint32_t first = out[0];
#pragma unroll
        for (int i = 0; i < CHECK_MOST_WORDS; i++)
            out[i] = i + 1 < CHECK_MOST_WORDS ? out[i + 1] : first;
    }
}

/* Each warp walks round its own share of the memory. */
STEP(shared)
{
    const uint32_t share = in.launch->quads_per_warp;
    const uint32_t start = threadIdx.x / CHECK_LANES * share, lane = threadIdx.x % CHECK_LANES;
    const uint32_t row = min(in.number % 16 * CHECK_LANES, share - CHECK_LANES);
    asm volatile("st.shared.v4.u32 [%4], {%6, %7, %8, %9}; bar.warp.sync -1;"
                 "ld.shared.v4.u32 {%0, %1, %2, %3}, [%5]; bar.warp.sync -1;"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(shared_address(start + row + lane)),
                   "r"(shared_address(start + row + partner_of(lane))), "r"(in.a), "r"(in.b),
                   "r"(in.c), "r"(in.d)
                 : "memory");
}

STEP(load)
{
    const uint64_t high = in.launch->high_words + in.index * sizeof(uint4);
    out[0] = in.a, out[1] = in.b, out[2] = in.c, out[3] = in.d;
    asm volatile("ld.global.nc.v2.u32 {%0, %1}, [%4]; ld.global.ca.u32 %2, [%4 + 8];"
                 "ld.global.ca.u8 %3, [%5];"
                 : "=&r"(out[4]), "=&r"(out[5]), "=&r"(out[6]), "=&r"(out[7])
                 : "l"(high), "l"(high + in.index % sizeof(uint4)));
}

/* Past the barrier, the compiler cannot know what the load will find. */
STEP(store)
{
    const uint64_t own = in.scratch + threadIdx.x * sizeof(uint4);
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4}; bar.warp.sync -1;" ::"l"(own), "r"(in.a),
                 "r"(in.b), "r"(in.c), "r"(in.d)
                 : "memory");
    load_quad(own, out[0], out[1], out[2], out[3]);
}

STEP(fill)
{
    out[0] = in.launch->seeds[0];
    out[1] = in.launch->seeds[1];
}

/* Each operation returns what the one before it left. */
#define ATOMICS(out, space, kind, address)                                                         \
    asm volatile("st." space ".u32 [%5], %6; atom." space ".add.u32 %0, [%5], %7;"                 \
                 "atom." space ".xor.b32 %1, [%5], %8; atom." space ".max.u32 %2, [%5], %9;"       \
                 "atom." space ".cas.b32 %3, [%5], %9, %7; atom." space ".exch.b32 %4, [%5], %6;"  \
                 : "=&r"((out)[0]), "=&r"((out)[1]), "=&r"((out)[2]), "=&r"((out)[3]),             \
                   "=&r"((out)[4])                                                                 \
                 : kind(address), "r"(in.a), "r"(in.b), "r"(in.c), "r"(in.d)                       \
                 : "memory")

STEP(atomic)
{
    ATOMICS(out, "global", "l", in.scratch + threadIdx.x * 4);
    ATOMICS(out + 5, "shared", "r", shared_address(0) + threadIdx.x * 4);
}

STEP(shuffle)
{
    const uint32_t distance = in.launch->distance, everyone = ~0U;
    out[0] = __shfl_xor_sync(everyone, in.a, (int)distance);
    out[1] = __shfl_up_sync(everyone, in.b, distance);
    out[2] = __shfl_down_sync(everyone, in.c, distance);
    out[3] = __shfl_sync(everyone, in.d, (int)distance);
    out[4] = __ballot_sync(everyone, in.a < in.b);
}

STEP(branch)
{
    out[0] = wander(counted_operand(in.launch, in.index));
    out[1] = in.index * in.launch->seeds[1];
}

STEP(bare_move)
{
#pragma unroll
    for (int i = 0; i < 32; i++)
        asm volatile("mov.b32 %0, %1;" : "=r"(out[i]) : "r"(in.launch->seeds[i % 2]));
}

/* One branch that every lane takes, and one that none does. */
STEP(bare_branch)
{
#pragma unroll
    for (int i = 0; i < 2; i++)
        asm volatile("{ .reg .pred taken; setp.lt.u32 taken, %1, %2; mov.b32 %0, %3;"
                     "@taken bra past; mov.b32 %0, %4; past: }"
                     : "=&r"(out[i])
                     : "r"(in.index), "r"(i ? 0 : CHECK_THREADS), "r"(in.launch->seeds[0]),
                       "r"(in.launch->seeds[1]));
}

#define WITHOUT_WGMMA
#include "check/suite.def"
