/* The steps of a checkpoint that are the same in every kernel. The pass pastes the PTX of each
 * body, so a step talks to the code around it through registers named %ck_*, and has no return
 * statement.
 *
 * Every thread of the block takes every step, since those that have left the kernel wait at its
 * exit. They may do so at different addresses, which is why no barrier here is aligned. None
 * reduces either: lanes that meet from different addresses in a barrier.red can miss its result. */
#include "passes/checkpoint_state.h"

extern "C" {
__shared__ __align__(16) struct block_state cushion_block;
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

struct __align__(16) entry
{
    unsigned long long value, head;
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

HELPER void fail_if(bool condition, enum rollback_failure failure)
{
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %0, 0; mov.u32 %%ck_failure, %1; @p bra $ck_fail; }"
        :
        : "r"((uint32_t)condition), "r"((uint32_t)failure)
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

/* Blocks with checkpoints never wait for each other, so those that hold units will give them up. */
HELPER uint32_t claim(uint32_t count, uint32_t sm)
{
    uint32_t warp;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
    unsigned long long *claims = &pool()->sms[sm].claims;
    const uint32_t ones = ~0U >> (UNITS_PER_SM - count);
    const uint64_t start = now();
    uint32_t first = warp / warps() % (UNITS_PER_SM / count) * count; /* usually free */
#pragma unroll 1
    for (;;) {
        const uint32_t taken = (uint32_t)atomicOr(claims, (unsigned long long)ones << first);
        if (!(taken & ones << first))
            return first;
        atomicAnd(claims, ~(unsigned long long)(ones << first & ~taken));
#pragma unroll 1
        for (uint32_t busy = taken;; busy = (uint32_t) * (volatile unsigned long long *)claims) {
#pragma unroll 1
            for (first = 0; first + count <= UNITS_PER_SM && (busy & ones << first);)
                first += count;
            if (first + count <= UNITS_PER_SM)
                break;
            fail_if(now() - start > pool()->patience_ns, FAILURE_HANG);
            __nanosleep(1000);
        }
    }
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

STEP(enter)
{
    if (thread() == 0) {
        asm volatile("{ .reg .pred p; ld.global.nc.u64 %0, [" BACKUPS_SYMBOL "];"
                     "setp.eq.u64 p, %0, 0; @p trap; }"
                     : "=l"(block.pool));
        begin_region();
        block.votes = block.has_saved = 0;
        const struct backup_pool *shared_by_all = pool();
        const uint32_t sm = this_sm() % shared_by_all->sm_count;
        const uint32_t state_bytes =
            record_bytes() + (GET(shared_end) - GET(shared_begin) + 15 & ~15U);
        const uint32_t count = units_wanted(state_bytes);
        fail_if(count > UNITS_PER_SM, FAILURE_NO_ROOM);
        /* Its result is not needed until the claim is back, so the two trips overlap. */
        const unsigned long long before = atomicAdd(&pool()->sms[sm].claims, 1ULL << 32);
        block.heartbeat = *(const volatile unsigned long long *)&shared_by_all->heartbeat;
        const uint32_t first = claim(count, sm);
        if ((uint32_t)before == 0)
            mirror()->started[sm] = (uint32_t)(before >> 32) + 1;

        const uint64_t unit = sm * UNITS_PER_SM + first;
        const uint32_t near = (count * UNIT_BYTES - state_bytes) / ENTRY_BYTES;
        const uint32_t far = shared_by_all->spill_entries_per_unit;
        block.records = shared_by_all->units + unit * UNIT_BYTES;
        block.logs[0] = block.records + state_bytes;
        block.logs[1] = shared_by_all->spill + (unit * far - near) * ENTRY_BYTES;
        block.capacities[0] = near;
        block.capacities[1] = near + count * far;
        block.units = ~0U >> (UNITS_PER_SM - count) << first;
        block.sm = (uint16_t)sm;
    }
    meet();
}

STEP(leave)
{
    if (thread() == 0) {
        const unsigned long long before =
            atomicAnd(&pool()->sms[block.sm].claims, ~(unsigned long long)block.units);
        if ((uint32_t)before == block.units)
            mirror()->finished[block.sm] = (uint32_t)(before >> 32);
        show_progress();
    }
}

STEP(locate)
{
    asm volatile("mov.b64 %%ck_record, %0;" ::"l"(__cvta_generic_to_global(record())));
}

enum sweep {
    ONLY_DIGEST,
    SAVE,
    RESTORE
};

/* Each thread takes its share of the span that holds the kernel's shared variables, and adds it to
 * %ck_sum. The span starts on a multiple of 16. */
template <enum sweep sweep> HELPER void sweep_shared()
{
    const uint32_t begin = GET(shared_begin);
    const uint32_t size = GET(shared_end) - begin;
    const uint32_t own_state = (uint32_t)__cvta_generic_to_shared(&block) - begin;
    char *live = (char *)__cvta_shared_to_generic(begin);
    char *backup = in_global(block.records + record_bytes());
    uint32_t sum = GET(sum);
    uint32_t at = thread() * 16;
#pragma unroll 1
    for (; at + 16 <= size; at += threads() * 16) {
        if (at - own_state < sizeof block)
            continue;
        const uint4 words = *(uint4 *)((sweep == RESTORE ? backup : live) + at);
        sum = mix(mix(mix(mix(sum, words.x), words.y), words.z), words.w);
        if (sweep != ONLY_DIGEST)
            *(uint4 *)((sweep == RESTORE ? live : backup) + at) = words;
    }
#pragma unroll 1
    for (; at < size; at++) {
        const uint8_t byte = (sweep == RESTORE ? backup : live)[at];
        sum = mix(sum, byte);
        if (sweep != ONLY_DIGEST)
            (sweep == RESTORE ? live : backup)[at] = byte;
    }
    SET(sum, sum);
}

STEP(digest_shared)
{
    sweep_shared<ONLY_DIGEST>();
}

STEP(save_shared)
{
    sweep_shared<SAVE>();
}

STEP(restore_shared)
{
    sweep_shared<RESTORE>();
}

HELPER struct entry read_entry(uint32_t index)
{
    const char *log = index < block.capacities[0] ? block.logs[0] : block.logs[1];
    const struct entry entry = in_global((const struct entry *)log)[index];
    const uint64_t both = entry.value ^ (entry.head & ((1ULL << CHECK_SHIFT) - 1));
    uint32_t check = (uint32_t)both ^ (uint32_t)(both >> 32);
    check ^= check >> 2 * CHECK_BITS;
    check ^= check >> CHECK_BITS ^ CHECK_SALT;
    fail_if(check % (1 << CHECK_BITS) != entry.head >> CHECK_SHIFT, FAILURE_DAMAGED_LOG);
    return entry;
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

/* Sets %ck_again to whether the region must run again. Two runs that both stored must have stored
 * to the same places: a store that strayed may have hit another block's data. */
STEP(judge)
{
    const bool compares = GET(duplicates) && block.is_second_run;
    if (GET(is_storing) && block.has_stored)
        fail_if(ROW(ROW_PLACES) != GET(places), FAILURE_STRAY_STORE);
    if (compares && ROW(ROW_DIGEST) != GET(values))
        atomicCAS(&block.failed, 0, FAILED_WITHOUT_LINE);
    SET(entries, block.entries);
    meet();
    SET(again, block.failed || (GET(duplicates) && !compares));
}

/* The pass replaces the move to %ck_kind with the effects themselves. */
STEP(make_deferred)
{
    const uint32_t count = GET(entries);
    const bool in_order = GET(keeps_order);
    fail_if(count > block.capacities[1], FAILURE_FULL_LOG);
#pragma unroll 1
    for (uint32_t i = in_order && thread() ? count : thread(); i < count;
         i += in_order ? 1 : threads()) {
        const struct entry entry = read_entry(i);
        if (in_order && kind_of(entry) >= FIRST_DEFERRED_KIND)
            __threadfence_system();
        asm volatile("mov.b64 %%ck_address, %0; mov.b64 %%ck_value, %1; mov.b32 %%ck_kind, %2;"
                     :
                     : "l"(address_of(entry)), "l"(entry.value), "r"(kind_of(entry))
                     : "memory");
    }
}

STEP(seal)
{
    if (thread() == 0) {
        begin_region();
        block.has_saved = 1;
    }
    meet();
    if (thread() == 0) {
        atomicAdd(&pool()->sms[block.sm].claims, 1ULL << 32);
        show_progress();
    }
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

/* Newest first, so that the oldest value of each byte stays. All threads read a batch at once. Then
 * the warps take turns, and so do the lanes whose entries may overlap. */
STEP(undo)
{
    const uint32_t count = GET(entries);
    const uint32_t own = thread();
    const uint32_t lanes = ~0U >> (WARP - min(threads() - own / WARP * WARP, WARP));
    fail_if(count > block.capacities[1], FAILURE_FULL_LOG);
#pragma unroll 1
    for (uint32_t done = 0; done < count; done += threads()) {
        struct entry entry = {0, (uint64_t)FIRST_DEFERRED_KIND << KIND_SHIFT};
        if (done + own < count)
            entry = read_entry(count - 1 - done - own);
        const bool undoes = kind_of(entry) < FIRST_DEFERRED_KIND;
        const uint32_t rivals =
            __match_any_sync(lanes, undoes ? address_of(entry) / 8 : ~(uint64_t)own);
        const uint32_t rank = __popc(rivals & ((1U << own % WARP) - 1));
#pragma unroll 1
        for (uint32_t warp = 0; warp < warps(); warp++) {
#pragma unroll 1
            for (uint32_t turn = 0; warp == own / WARP && __any_sync(lanes, rank >= turn); turn++) {
                if (undoes && rank == turn)
                    put_back(entry);
                __syncwarp(lanes);
            }
            meet();
        }
    }
}

/* Leaves in %ck_site where the thread resumes. */
STEP(retry)
{
    ROW(ROW_DIGEST) = GET(values);
    if (GET(is_storing))
        ROW(ROW_PLACES) = GET(places);
    meet(); /* all have read the verdict */
    if (thread() == 0) {
        const bool failed = block.failed;
        block.attempts += failed;
        fail_if(block.attempts == ATTEMPT_LIMIT, FAILURE_KEEPS_FAILING);
        if (failed)
            atomicAdd((unsigned long long *)&mirror()->rollbacks, 1ULL);
        block.is_second_run = !failed;
        block.has_stored |= GET(is_storing);
        begin_run();
    }
    meet();
    SET(is_second_run, block.is_second_run);
    SET(site, block.has_saved ? ROW(ROW_SITE) : SITE_ENTRY);
    SET(again, block.has_saved);
}

/* Only the first failure of a context is told. The others wait, or their trap would cut it short.
 */
STEP(fail)
{
    if (atomicExch(&pool()->has_failed, 1U) == 0) {
        const char *name;
        asm volatile("mov.b64 %0, %%ck_address;" : "=l"(name));
        volatile struct rollback_mirror *told = mirror();
#pragma unroll 1
        for (uint32_t i = 0; i + 1 < FAILED_NAME_SIZE && in_global(name)[i]; i++)
            told->kernel[i] = in_global(name)[i];
        told->sm = this_sm();
        told->line = block.failed == FAILED_WITHOUT_LINE ? 0 : block.failed;
        told->failure = GET(failure);
        __threadfence_system();
    } else {
#pragma unroll 1
        for (const uint64_t start = now(); now() - start < 20ULL * HEARTBEAT_NS;)
            __nanosleep(1000);
    }
}
