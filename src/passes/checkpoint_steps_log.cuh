/* The steps that read a block's log. */
#pragma once

#include "passes/checkpoint_steps.cuh"

struct __align__(16) entry
{
    unsigned long long value, head;
};

HELPER struct entry no_entry()
{
    return {0, (uint64_t)IDLE_KIND << KIND_SHIFT};
}

/* A damaged entry is read as one with no effect. */
HELPER struct entry read_entry(uint32_t index)
{
    const char *log = index < block.capacities[0] ? block.logs[0] : block.logs[1];
    const struct entry entry = in_global((const struct entry *)log)[index];
    const uint64_t both = entry.value ^ (entry.head & ((1ULL << CHECK_SHIFT) - 1));
    uint32_t check = (uint32_t)both ^ (uint32_t)(both >> 32);
    check ^= check >> 2 * CHECK_BITS;
    check ^= check >> CHECK_BITS ^ CHECK_SALT;
    return fail_if(check % (1 << CHECK_BITS) != entry.head >> CHECK_SHIFT, FAILURE_DAMAGED_LOG)
               ? no_entry()
               : entry;
}

HELPER uint32_t kind_of(struct entry entry)
{
    return (entry.head >> KIND_SHIFT) % KIND_LIMIT;
}

HELPER uint64_t address_of(struct entry entry)
{
    return entry.head & ((1ULL << KIND_SHIFT) - 1);
}

/* A damaged word that the region has stored to is put right by undoing that store, unless the value
 * that the log holds is the damaged one. */
STEP(find_damage)
{
    struct cushion_damage_list *list = &pool()->damage;
    const uint32_t logged = min(block.entries, block.capacities[1]);
    const uint32_t count = damage_count();
#pragma unroll 1
    for (uint32_t i = thread(); i < logged && block.damage_before < count; i += threads()) {
        const struct entry entry = read_entry(i);
#pragma unroll 1
        for (uint32_t place = block.damage_before; place < count; place++) {
            unsigned long long *listed = &list->entries[place].word_address;
            const uint64_t address = *(volatile unsigned long long *)listed & ~1ULL;
            const uint64_t offset = address - address_of(entry);
            if (kind_of(entry) >= FIRST_DEFERRED_KIND || offset >= 8 ||
                offset + 4 > 1U << kind_of(entry))
                continue;
            __threadfence();
            fail_if((uint32_t)(entry.value >> 8 * offset) ==
                        *(volatile unsigned *)&list->entries[place].damaged_value,
                    FAILURE_DAMAGED_INPUT);
            if (!(atomicOr(listed, 1ULL) & 1)) { /* the low bit says that it is repaired */
                atomicAdd(list->unrepaired, ~0ULL);
                block.failed = FAILED_WITHOUT_LINE;
            }
        }
    }
}

/* All threads read a batch of entries at once. To keep their order, the warps then take turns, and
 * so do the lanes whose entries may overlap. */
template <typename action> HELPER void walk_log(bool is_backwards, uint32_t order, action act)
{
    const uint32_t count =
        fail_if(GET(entries) > block.capacities[1], FAILURE_FULL_LOG) ? 0 : GET(entries);
    const uint32_t own = thread();
    const uint32_t all = lanes();
#pragma unroll 1
    for (uint32_t done = 0; done < count; done += threads()) {
        const uint32_t place = done + own;
        const struct entry entry =
            place < count ? read_entry(is_backwards ? count - 1 - place : place) : no_entry();
        const bool acts =
            kind_of(entry) != IDLE_KIND && (kind_of(entry) < FIRST_DEFERRED_KIND) == is_backwards;
        const uint64_t key = !acts                        ? ~(uint64_t)own
                             : order == ORDER_WITH_FENCES ? 0
                                                          : address_of(entry) / 8;
        const uint32_t rank =
            order == ORDER_ANY ? 0 : __popc(__match_any_sync(all, key) & ((1U << own % WARP) - 1));
        uint32_t warp = 0, turn = 0;
#pragma unroll 1
        do {
            const bool is_up = order == ORDER_ANY || warp == own / WARP;
            if (is_up && acts && rank == turn)
                act(entry);
            if (order == ORDER_ANY)
                break;
            if (is_up && __any_sync(all, rank > turn)) {
                __syncwarp(all);
                turn++;
            } else {
                meet();
                warp++;
            }
        } while (warp < warps());
    }
}

/* The pass replaces the move to %ck_kind with the effects themselves. */
STEP(make_deferred)
{
    walk_log(false, GET(order), [](struct entry entry) {
        if (GET(order) == ORDER_WITH_FENCES)
            __threadfence_system();
        asm volatile("mov.b64 %%ck_address, %0; mov.b64 %%ck_value, %1; mov.b32 %%ck_kind, %2;"
                     :
                     : "l"(address_of(entry)), "l"(entry.value), "r"(kind_of(entry))
                     : "memory");
    });
    meet(); /* which keeps the log, and the block's claim on it, until all have read it */
    stop_if_failed();
}

HELPER void put_back(struct entry entry)
{
    void *address = in_global((void *)address_of(entry));
    if (kind_of(entry) == 0)
        *(uint8_t *)address = (uint8_t)entry.value;
    else if (kind_of(entry) == 1)
        *(uint16_t *)address = (uint16_t)entry.value;
    else if (kind_of(entry) == 2)
        *(uint32_t *)address = (uint32_t)entry.value;
    else
        *(uint64_t *)address = entry.value;
}

/* Newest first, so that the oldest value of each byte stays. */
STEP(undo)
{
    walk_log(true, ORDER_AT_EACH_ADDRESS, [](struct entry entry) { put_back(entry); });
}
