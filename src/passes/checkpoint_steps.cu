/* The steps of a checkpoint that are the same in every kernel. The pass pastes the PTX of each
 * body, so a step talks to the code around it through registers named %ck_*, and has no return
 * statement.
 *
 * Every thread of the block takes every step, since those that have left the kernel wait at its
 * exit. They may do so at different addresses, which is why no barrier here is aligned. None
 * reduces either: lanes that meet from different addresses in a barrier.red can miss its result. */
#include "passes/checkpoint_steps_log.cuh"
#include "passes/checkpoint_steps_units.cuh"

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

/* Sets %ck_again to whether the region must run again. Two runs that both stored must have stored
 * to the same places: a store that strayed may have hit another block's data. */
STEP(judge)
{
    const bool compares = GET(duplicates) && block.is_second_run;
    fail_if(GET(races) == RACES_FATAL && block.race_line, FAILURE_RACE);
    fail_if(GET(lost), FAILURE_LOST_STORE);
    if (GET(is_storing) && block.has_stored)
        fail_if(ROW(ROW_PLACES) != GET(places), FAILURE_STRAY_STORE);
    if (compares && ROW(ROW_DIGEST) != GET(values))
        atomicCAS(&block.failed, 0, FAILED_WITHOUT_LINE);
    SET(entries, block.entries);
    meet();
    stop_if_failed();
    SET(again, block.failed || (GET(duplicates) && !compares));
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

/* The host can tell a bad SM from a bad kernel by how many blocks fail on each SM. */
HELPER void count_fault()
{
    struct rollback_mirror *told = (struct rollback_mirror *)mirror();
    const uint32_t own = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    if (block.failed == FAILED_WITHOUT_LINE)
        atomicOr(&told->failed_blocks[block.sm], 1U << (mix(mix(own, 0), 0) >> 27));
    if (GET(races))
        mirror()->was_fault_exposed = 1;
    if (++block.attempts == ATTEMPTS_TO_ACCUSE)
        atomicOr(&told->accused[block.sm / 32], 1U << block.sm % 32);
    if (!fail_if(block.attempts == pool()->attempt_limit, FAILURE_KEEPS_FAILING))
        atomicAdd(&told->rollbacks, 1ULL);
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
        if (failed)
            count_fault();
        block.is_second_run = !failed;
        block.has_stored |= GET(is_storing);
        if (!block.failure)
            begin_run();
    }
    meet();
    stop_if_failed();
    SET(is_second_run, block.is_second_run);
    SET(site, block.has_saved ? ROW(ROW_SITE) : SITE_ENTRY);
    SET(again, block.has_saved);
}

/* Nobody runs on until everybody's share of the backup has proved sound. */
STEP(trust_backup)
{
    fail_if(ROW(ROW_CHECKSUM) != GET(sum), FAILURE_DAMAGED_BACKUP);
    meet();
    stop_if_failed();
}

STEP(clear_roll)
{
    if (thread() % WARP == 0)
        cushion_rolls[thread() / WARP] = {0, ~lanes()};
    meet();
}

STEP(go_absent)
{
    atomicOr(&cushion_rolls[thread() / WARP].absent, 1U << thread() % WARP);
}

/* Takes out of %ck_mask the lanes that will never come. A lane that spins here keeps its block from
 * its next checkpoint, which the host's watchdog bounds. */
STEP(call_roll)
{
    uint32_t mask = GET(mask);
    if (mask != ~0U && (__activemask() & mask) != mask) {
        struct roll *roll = &cushion_rolls[thread() / WARP];
        const uint32_t own = 1U << thread() % WARP;
        atomicOr(&roll->present, own);
#pragma unroll 1
        for (;; __nanosleep(20)) {
            mask &= ~*(volatile uint32_t *)&roll->absent;
            if ((*(volatile uint32_t *)&roll->present & mask) == mask)
                break;
        }
        __syncwarp(mask);
        atomicAnd(&roll->present, ~own);
        __syncwarp(mask);
    }
    SET(mask, mask);
}

HELPER void linger(uint64_t ns)
{
#pragma unroll 1
    for (const uint64_t start = now(); now() - start < ns;)
        __nanosleep(1000);
}

/* Only the first failure of a context is told. The others wait, or their trap would cut it short.
 * A block that accuses its SM first gives other blocks the time to fail or to pass. */
STEP(fail)
{
    if (atomicExch(&pool()->has_failed, 1U) == 0) {
        volatile struct rollback_mirror *told = mirror();
        tell(&told->failed_at, block.race_line                       ? block.race_line
                               : block.failed == FAILED_WITHOUT_LINE ? 0
                                                                     : block.failed);
        told->sm = this_sm();
        told->failure = block.race_line ? FAILURE_RACE : block.failure;
        __threadfence_system();
        if (block.failure == FAILURE_KEEPS_FAILING)
            linger(4ULL * HEARTBEAT_NS);
    } else {
        linger(20ULL * HEARTBEAT_NS);
    }
}
