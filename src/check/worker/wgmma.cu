/* The steps that need sm_90a. Only this instruction reaches Hopper's 8-bit float hardware and its
 * full tensor rate. */
#include "check/worker/frame.cuh"

enum {
    ACCUMULATORS = 24,
    WORDS = 8,
    CHAIN = 4,       /* products in a step */
    TILE_QUADS = 96, /* 48 columns of 32 bytes */
};

/* The right-hand factors are the first cases of the table, and stay for the whole launch. */
static __device__ __forceinline__ void share_factors(const step &in)
{
    shared_quads[threadIdx.x] = make_uint4(in.a, in.b, in.c, in.d);
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
}

/* No swizzle; core matrices lie 128 bytes apart along k, and 256 along n. */
static __device__ __forceinline__ uint64_t descriptor_of(int tile)
{
    return (shared_address(tile * TILE_QUADS) >> 4 & 0x3fff) | 8ULL << 16 | 16ULL << 32;
}

#define FOUR(first)                                                                                \
    "+r"(sum[first]), "+r"(sum[first + 1]), "+r"(sum[first + 2]), "+r"(sum[first + 3])
#define SUMS FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20)

/* An odd number of sums go into each word, so that a bit that is wrong in all of them shows. */
#define WGMMA_STEP(id, form, scales)                                                               \
    STEP(id)                                                                                       \
    {                                                                                              \
        if (in.number == 0)                                                                        \
            share_factors(in);                                                                     \
        uint32_t sum[ACCUMULATORS] = {};                                                           \
        asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");                                \
        _Pragma("unroll") for (int tile = 0; tile < CHAIN; tile++) asm volatile(                   \
            "wgmma.mma_async.sync.aligned.m64n48" form " {%0, %1, %2, %3, %4, %5, %6, %7, %8, "    \
            "%9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23}, "          \
            "{%24, %25, %26, %27}, %28, 1" scales ";" : SUMS : "r"(in.a),                          \
            "r"(in.b), "r"(in.c), "r"(in.d), "l"(descriptor_of(tile)));                            \
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"           \
                     : SUMS::"memory");                                                            \
        _Pragma("unroll") for (int word = 0; word < WORDS; word++) out[word] =                     \
            sum[word] ^ sum[word + WORDS] ^ sum[word + 2 * WORDS];                                 \
    }

WGMMA_STEP(wgmma_s8, "k32.s32.s8.s8", "")
WGMMA_STEP(wgmma_f16, "k16.f32.f16.f16", ", 1, 1, 0")
WGMMA_STEP(wgmma_bf16, "k16.f32.bf16.bf16", ", 1, 1, 0")
WGMMA_STEP(wgmma_tf32, "k8.f32.tf32.tf32", ", 1, 1")
WGMMA_STEP(wgmma_e4m3, "k32.f32.e4m3.e4m3", ", 1, 1")
WGMMA_STEP(wgmma_e5m2, "k32.f32.e5m2.e5m2", ", 1, 1")

#define WGMMA_ONLY
#include "check/suite.def"
