/* What a check does after a mismatch takes several passes over the GPU. They are phases of one
 * kernel, so that a healthy product pays for one launch.
 *
 * Each phase has one share for each block of the grid. Blocks draw tickets for shares in order, and
 * wait only for shares that running blocks hold, so they need not all be resident. */
#pragma once

#include "gemm/contract.h"

#define PHASE_PATIENCE_NS 600000000000ULL

static __device__ __forceinline__ unsigned long long now_ns()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* Hands in the block's last share, if it had one, and waits until the next can start. */
static __device__ __noinline__ unsigned next_ticket(tally *tally, unsigned phases, bool had_one)
{
    __shared__ unsigned ticket;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        if (had_one)
            atomicAdd(&tally->finished, 1);
        const unsigned drawn = ticket = atomicAdd(&tally->tickets, 1);
        const unsigned needed = drawn / gridDim.x < phases ? drawn - drawn % gridDim.x : 0;
        const unsigned long long start = now_ns();
        while (*(volatile unsigned *)&tally->finished < needed) {
            __nanosleep(200);
            const unsigned long long now = now_ns();
            if (now > start && now - start > PHASE_PATIENCE_NS)
                __trap();
        }
    }
    __syncthreads();
    __threadfence();
    return ticket;
}

#define FOR_EACH_TICKET(ticket, tally, phases)                                                     \
    for (unsigned ticket = next_ticket(tally, phases, false); ticket / gridDim.x < (phases);       \
         ticket = next_ticket(tally, phases, true))

/* True for one thread of the grid, once no other will touch the tally. The verdict must wait for
 * that, since the host then gives the memory to another stream's check. */
static __device__ bool leaves_last(tally *tally)
{
    __syncthreads();
    if (threadIdx.x != 0 || atomicAdd(&tally->left, 1) != gridDim.x - 1)
        return false;
    __threadfence();
    return true;
}

/* A share's part of `count` items, for each of its threads or each of its warps. */
#define FOR_EACH_THREAD(item, share, count)                                                        \
    for (int64_t item = (int64_t)(share)*CHECK_THREADS + threadIdx.x; item < (count);              \
         item += (int64_t)gridDim.x * CHECK_THREADS)
#define FOR_EACH_WARP(item, share, count)                                                          \
    for (int64_t item = (int64_t)(threadIdx.x / 32) * gridDim.x + (share); item < (count);         \
         item += (int64_t)gridDim.x * (CHECK_THREADS / 32))

static __device__ __forceinline__ bool leads(unsigned share)
{
    return share == 0 && threadIdx.x == 0;
}
