/* What the steps of checkpoint_steps.cu share. */
#pragma once

#include "passes/checkpoint_state.h"

extern "C" {
__shared__ __align__(16) struct block_state cushion_block;
__shared__ __align__(8) struct roll cushion_rolls[MOST_WARPS];
}
#define block cushion_block

#define STEP(name) extern "C" __global__ void step_##name()
#define HELPER static __device__ __forceinline__

#define GET(name)                                                                                  \
    ({                                                                                             \
        uint32_t value_;                                                                           \
        asm volatile("mov.b32 %0, %%ck_" #name ";" : "=r"(value_));                                \
        value_;                                                                                    \
    })
#define SET(name, value) asm volatile("mov.b32 %%ck_" #name ", %0;" ::"r"((uint32_t)(value)))
#define ROW(row) record()[(row) * (ROW_BYTES / 4)]

enum {
    WARP = 32,
    THREADS_PER_UNIT = 64,
    HEARTBEAT_NS = 50 * 1000 * 1000,
};

template <typename T> HELPER T *in_global(T *pointer)
{
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

HELPER uint32_t threads()
{
    return blockDim.x * blockDim.y * blockDim.z;
}

/* Volatile, or the index would be kept in a register from one checkpoint to the next. */
HELPER uint32_t thread()
{
    uint32_t x, y, z;
    asm volatile("mov.u32 %0, %%tid.x; mov.u32 %1, %%tid.y; mov.u32 %2, %%tid.z;"
                 : "=r"(x), "=r"(y), "=r"(z));
    return (z * blockDim.y + y) * blockDim.x + x;
}

HELPER uint32_t warps()
{
    return (threads() + WARP - 1) / WARP;
}

/* Those of the thread's warp that exist. */
HELPER uint32_t lanes()
{
    return ~0U >> (WARP - min(threads() - thread() / WARP * WARP, WARP));
}

HELPER uint64_t now()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

HELPER uint32_t this_sm()
{
    uint32_t sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

HELPER void meet()
{
    asm volatile(GATE_BARRIER ::: "memory");
}

/* The thread goes on to the next barrier. A jump from here would leave ptxas unsure whether warps
 * are whole anywhere in the kernel, and it would compile the kernel's own loops worse. */
HELPER bool fail_if(bool condition, enum rollback_failure failure)
{
    if (condition && !block.failure)
        block.failure = failure;
    return condition;
}

HELPER void stop_if_failed()
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p bra.uni $ck_fail; }"
                 :
                 : "r"((uint32_t)block.failure)
                 : "memory");
}

HELPER uint32_t mix(uint32_t digest, uint32_t word)
{
    return __funnelshift_l(digest, digest, MIX_ROTATION) * MIX_FACTOR + word;
}

HELPER uint32_t record_bytes()
{
    return warps() * GET(rows) * ROW_BYTES;
}

HELPER uint32_t *record()
{
    const uint32_t own = thread();
    return in_global((uint32_t *)(block.records + own / WARP * GET(rows) * ROW_BYTES)) + own % WARP;
}

HELPER struct backup_pool *pool()
{
    return in_global(block.pool);
}

HELPER volatile struct rollback_mirror *mirror()
{
    return in_global(pool()->mirror);
}

HELPER uint32_t damage_count()
{
    return min(*(volatile unsigned *)&pool()->damage.count, (unsigned)CUSHION_DAMAGE_LIMIT);
}

HELPER void show_progress()
{
    const uint64_t time = now();
    if (time - block.heartbeat > HEARTBEAT_NS)
        mirror()->heartbeat = pool()->heartbeat = block.heartbeat = time;
}

HELPER void begin_run()
{
    block.entries = block.failed = block.barriers = 0;
    block.some_go_on = 0;
}

HELPER void begin_region()
{
    begin_run();
    block.attempts = block.is_second_run = block.has_stored = 0;
    block.damage_before = GET(watches_damage) ? damage_count() : 0;
}

HELPER void tell(volatile struct kernel_place *place, uint32_t line)
{
    const char *name;
    asm volatile("cvta.global.u64 %0, %%ck_name;" : "=l"(name));
#pragma unroll 1
    for (uint32_t i = 0; i + 1 < FAILED_NAME_SIZE && in_global(name)[i]; i++)
        place->kernel[i] = in_global(name)[i];
    place->line = line;
}
