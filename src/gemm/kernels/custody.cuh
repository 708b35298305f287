/* What both kinds of check do: walk over a matrix's bytes, keep operands, and post the verdict. */
#pragma once

#include "gemm/kernels/numbers.cuh"
#include "gemm/kernels/phases.cuh"

#define KERNEL(blocks_per_sm)                                                                      \
    extern "C" __global__ __launch_bounds__(CHECK_THREADS, blocks_per_sm) void
#define JOB const __grid_constant__ check_job job

enum {
    GROUP_BYTES = 16,
    GROUPS_PER_LANE = 4,
    STRETCH_BYTES = 32 * GROUPS_PER_LANE * GROUP_BYTES,
};

/* What a warp takes of one line. */
struct stretch {
    int64_t member, line, start; /* `start` is in bytes, and this lane's */
    int64_t end;
};

static __device__ int64_t stretches_in_line(const matrix &of)
{
    return parts_of(matrix_line_length(&of) * of.size, STRETCH_BYTES);
}

static __device__ int64_t stretch_count(const matrix &of, int64_t batch)
{
    return stretches_in_line(of) * matrix_line_count(&of) * batch;
}

static __device__ stretch stretch_of(const matrix &of, int64_t index)
{
    const int64_t along = stretches_in_line(of), lines = matrix_line_count(&of);
    return {index / along / lines, index / along % lines,
            index % along * STRETCH_BYTES + threadIdx.x % 32 * GROUP_BYTES,
            matrix_line_length(&of) * of.size};
}

static __device__ char *line_of(const matrix &of, const stretch &at)
{
    return matrix_member(&of, at.member) + at.line * of.leading * of.size;
}

static __device__ __noinline__ ulonglong2 load_bytes(const char *at, int64_t count)
{
    ulonglong2 group = {0, 0};
    for (int i = 0; i < count && i < GROUP_BYTES; i++)
        (i < 8 ? group.x : group.y) |= (unsigned long long)(uint8_t)at[i] << i % 8 * 8;
    return group;
}

static __device__ __noinline__ void store_bytes(char *at, int64_t count, ulonglong2 group)
{
    for (int i = 0; i < count && i < GROUP_BYTES; i++)
        at[i] = (char)((i < 8 ? group.x : group.y) >> i % 8 * 8);
}

static __device__ __forceinline__ int64_t group_start(const stretch &at, int group)
{
    return at.start + group * 32 * GROUP_BYTES;
}

/* Bytes past the line's end read as zero. */
static __device__ __forceinline__ void load_groups(const matrix &of, const stretch &at,
                                                   ulonglong2 *groups)
{
    const char *line = line_of(of, at);
    const int64_t whole = (uintptr_t)line % GROUP_BYTES ? 0 : at.end / GROUP_BYTES * GROUP_BYTES;
#pragma unroll
    for (int i = 0; i < GROUPS_PER_LANE; i++)
        groups[i] = group_start(at, i) < whole ? *(const ulonglong2 *)(line + group_start(at, i))
                                               : ulonglong2{0, 0};
#pragma unroll
    for (int i = 0; i < GROUPS_PER_LANE; i++)
        if (group_start(at, i) >= whole && group_start(at, i) < at.end)
            groups[i] = load_bytes(line + group_start(at, i), at.end - group_start(at, i));
}

static __device__ __forceinline__ void store_groups(const matrix &of, const stretch &at,
                                                    const ulonglong2 *groups)
{
    char *line = line_of(of, at);
#pragma unroll
    for (int i = 0; i < GROUPS_PER_LANE; i++) {
        const int64_t left = at.end - group_start(at, i);
        if (left >= GROUP_BYTES && (uintptr_t)line % GROUP_BYTES == 0)
            *(ulonglong2 *)(line + group_start(at, i)) = groups[i];
        else if (left > 0)
            store_bytes(line + group_start(at, i), left, groups[i]);
    }
}

/* The two have the same shape and order. */
static __device__ __noinline__ void copy(const matrix &to, const matrix &from, int64_t batch,
                                         unsigned share)
{
    const int64_t count = stretch_count(from, to.stride || to.listed ? batch : 1);
    FOR_EACH_WARP (index, share, count) {
        const stretch at = stretch_of(from, index);
        ulonglong2 groups[GROUPS_PER_LANE];
        load_groups(from, at, groups);
        store_groups(to, at, groups);
    }
}

/* For one thread. */
static __device__ void claim_vault(const check_job &job)
{
    job.tally->has_vault = job.vault_claim && atomicCAS(job.vault_claim, 0, 1) == 0;
}

static __device__ void keep_scalar(const scalar &to, const scalar &from, cudaDataType type)
{
    for (int i = 0; to.on_device && i < type_size(type); i++)
        ((char *)to.on_device)[i] = ((const char *)from.on_device)[i];
}

static __device__ void keep_operands(const check_job &job, unsigned share)
{
    if (!job.tally->has_vault)
        return;
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (i != OPERAND_D && is_read(job.product, (operand)i))
            copy(*operand_of(&job.vault, (operand)i), *operand_of(&job.product, (operand)i),
                 job.product.batch, share);
    if (leads(share)) {
        keep_scalar(job.vault.alpha, job.product.alpha, job.product.scale_type);
        keep_scalar(job.vault.beta, job.product.beta, job.product.scale_type);
    }
}

static __device__ void count(unsigned long long *counter, unsigned long long more)
{
    if (counter && more)
        atomicAdd(counter, more);
}

/* For one thread, when all else is done. */
static __device__ void post(const check_job &job, bool is_alarmed, unsigned long long cost_ns)
{
    const tally &tally = *job.tally;
    if (job.verdict)
        *job.verdict = {tally.errors, tally.unrepaired, tally.is_blind};
    mailbox *mailbox = job.mailbox;
    if (!mailbox)
        return;
    const bool is_doubted = tally.suspects && !is_alarmed;
    if (is_alarmed || is_doubted || tally.is_blind) {
        for (int i = 0; i < DIGEST_COUNT; i++)
            mailbox->digests[i] = tally.digests[i];
        if (is_alarmed)
            mailbox->replacement = tally.replacement;
        count(job.alarms, is_alarmed);
        count(&mailbox->blind_runs, tally.is_blind);
        count(&mailbox->doubted_runs, is_doubted);
        count(&mailbox->errors, tally.errors);
        count(&mailbox->unrepaired, tally.unrepaired);
        count(&mailbox->kept_runs, tally.has_vault);
        __threadfence_system();
        count(&mailbox->alarmed_runs, is_alarmed);
        __threadfence_system();
    }
    /* No fence on the healthy path: the host can do without the cost. An addition would have to
     * read the host's memory. */
    mailbox->cost_ns = cost_ns;
    if (job.is_in_graph)
        count(&mailbox->runs, 1);
    else
        mailbox->runs = 1;
}
