/* The steps in which a block claims its part of the SM's backups, and gives it up. */
#pragma once

#include "passes/checkpoint_steps.cuh"

/* Enough for its state. A block that logs takes its whole share of the SM, and more in a small
 * grid. */
HELPER uint32_t units_wanted(uint32_t state_bytes)
{
    const uint32_t needed = (state_bytes + UNIT_BYTES - 1) / UNIT_BYTES;
    const float blocks = (float)gridDim.x * (float)(gridDim.y * gridDim.z);
    const uint32_t spare =
        (uint32_t)__fdividef(UNITS_PER_SM / 2.0f * (float)pool()->sm_count, blocks);
    const uint32_t share = max(threads() / THREADS_PER_UNIT, min(spare, UNITS_PER_SM / 2));
    return GET(logs) ? max(needed, share) : needed;
}

struct claim {
    uint32_t first;
    unsigned long long before; /* the SM's claims */
};

/* Blocks with checkpoints never wait for each other, so those that hold units will give them up. */
HELPER struct claim claim(uint32_t count, unsigned long long *claims)
{
    uint32_t warp;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
    const uint32_t ones = ~0U >> (UNITS_PER_SM - count);
    const uint64_t start = now();
    uint32_t first = (uint32_t)__fdividef((float)warp + 0.5f, (float)warps()) * count;
    first = first + count <= UNITS_PER_SM ? first : 0; /* usually free */
#pragma unroll 1
    for (;;) {
        const unsigned long long before = atomicOr(claims, (unsigned long long)ones << first);
        const uint32_t taken = (uint32_t)before;
        if (!(taken & ones << first))
            return {first, before};
        atomicAnd(claims, ~(unsigned long long)(ones << first & ~taken));
#pragma unroll 1
        for (uint32_t busy = taken;; busy = (uint32_t) * (volatile unsigned long long *)claims) {
#pragma unroll 1
            for (first = 0; first + count <= UNITS_PER_SM && (busy & ones << first);)
                first += count;
            if (first + count <= UNITS_PER_SM)
                break;
            if (fail_if(now() - start > pool()->patience_ns, FAILURE_HANG))
                return {0, before};
            __nanosleep(1000);
        }
    }
}

/* The block waits for this, so it has one trip to L2: whatever else it reads is asked for first. */
HELPER void take_units(uint32_t count, uint32_t state_bytes)
{
    struct backup_pool *shared_by_all = pool();
    char *const units = shared_by_all->units;
    char *const spill = shared_by_all->spill;
    const uint32_t far = shared_by_all->spill_entries_per_unit;
    const uint64_t heartbeat = *(const volatile unsigned long long *)&shared_by_all->heartbeat;
    uint32_t sm = this_sm();
#pragma unroll 1
    while (sm >= shared_by_all->sm_count)
        sm -= shared_by_all->sm_count;
    const struct claim own = claim(count, &shared_by_all->sms[sm].claims);
    atomicAdd(&shared_by_all->sms[sm].claims, 1ULL << 32);
    if ((uint32_t)own.before == 0)
        mirror()->started[sm] = (uint32_t)(own.before >> 32) + 1;

    const uint64_t unit = sm * UNITS_PER_SM + own.first;
    block.records = units + unit * UNIT_BYTES;
    block.units = ~0U >> (UNITS_PER_SM - count) << own.first;
    block.sm = sm;
    block.heartbeat = heartbeat;
    if (GET(races)) {
        const uint32_t serial = (uint32_t)(own.before >> 32) | 1U << 31;
        *(volatile uint32_t *)&shared_by_all->running[unit] = serial;
        block.ticket = unit << 32 | serial;
    }
    if (!GET(logs))
        return;
    const uint32_t near = (count * UNIT_BYTES - state_bytes) / ENTRY_BYTES;
    block.logs[0] = block.records + state_bytes;
    block.logs[1] = spill + (unit * far - near) * ENTRY_BYTES;
    block.capacities[0] = near;
    block.capacities[1] = near + count * far;
}

STEP(enter)
{
    if (thread() == 0) {
        asm volatile("{ .reg .pred p; ld.global.nc.u64 %0, [" BACKUPS_SYMBOL "];"
                     "setp.eq.u64 p, %0, 0; @p trap; }"
                     : "=l"(block.pool));
        begin_region();
        block.votes = block.race_line = block.capacities[1] = 0;
        block.has_saved = block.failure = 0;
        const uint32_t state_bytes =
            record_bytes() + (GET(shared_end) - GET(shared_begin) + 15 & ~15U);
        const uint32_t count = units_wanted(state_bytes);
        if (!fail_if(count > UNITS_PER_SM, FAILURE_NO_ROOM))
            take_units(count, state_bytes);
    }
    meet();
    stop_if_failed();
}

STEP(leave)
{
    if (thread() == 0) {
        if (GET(races))
            *(volatile uint32_t *)&pool()->running[block.ticket >> 32] = 0;
        if (GET(races) == RACES_REPORTED && block.race_line && !atomicExch(&pool()->has_raced, 1U))
            tell(&mirror()->raced_at, block.race_line);
        const unsigned long long before =
            atomicAnd(&pool()->sms[block.sm].claims, ~(unsigned long long)block.units);
        if ((uint32_t)before == block.units)
            mirror()->finished[block.sm] = (uint32_t)(before >> 32);
        show_progress();
    }
}
