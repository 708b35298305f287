/* Compares the runs of a product bit for bit. Each run writes the program's own output, and leaves
 * only a 64-bit digest, so a replay needs next to no memory. */
#include "gemm/kernels/custody.cuh"

typedef unsigned long long word;

/* One to one, so a change in one group of bytes always changes the digest. */
static __device__ __forceinline__ word mix(word x)
{
    x = (x ^ x >> 32) * 0xD6E8FEB86659FD93ULL;
    x = (x ^ x >> 32) * 0xD6E8FEB86659FD93ULL;
    return x ^ x >> 32;
}

/* It depends on neither the alignment nor the padding. Also copies the matrix, unless `to` is none.
 */
static __device__ __noinline__ void add_to_digest(word *digest, const matrix &of, const matrix &to,
                                                  int64_t batch, unsigned share)
{
    word total = 0;
    const int64_t count = stretch_count(of, batch);
    FOR_EACH_WARP (index, share, count) {
        const stretch at = stretch_of(of, index);
        ulonglong2 groups[GROUPS_PER_LANE];
        load_groups(of, at, groups);
        if (to.data)
            store_groups(to, at, groups);
#pragma unroll
        for (int i = 0; i < GROUPS_PER_LANE; i++) {
            const word place = ((word)index * GROUPS_PER_LANE + i) * 32 + threadIdx.x % 32;
            total += mix(mix(groups[i].x + place * 0x9E3779B97F4A7C15ULL) ^ groups[i].y);
        }
    }
    total = warp_total(total);
    if (threadIdx.x % 32 == 0 && total)
        atomicAdd(digest, total);
}

static __device__ void digest_inputs(const check_job &job, digest which, unsigned share)
{
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (i != OPERAND_D && !(i == OPERAND_C && job.live_c.data) &&
            is_read(job.product, (operand)i))
            add_to_digest(&job.tally->digests[which], *operand_of(&job.product, (operand)i), {},
                          job.product.batch, share);
}

KERNEL(4) cushion_replays_open(JOB)
{
    if (leads(blockIdx.x)) {
        *job.tally = {};
        job.tally->opened_ns = now_ns();
    }
    if (job.live_c.data)
        copy(job.product.c, job.live_c, job.product.batch, blockIdx.x);
}

/* After a run. If that was a replay, C is put back as the next run must find it. */
KERNEL(4) cushion_replays_digest(JOB, digest which)
{
    const bool is_replay = which != DIGEST_ORIGINAL;
    if (leads(blockIdx.x))
        (is_replay ? job.tally->paused_ns : job.tally->resumed_ns) = now_ns();
    add_to_digest(&job.tally->digests[which], job.product.d,
                  is_replay ? job.replays[which - DIGEST_REPLAY] : matrix{}, job.product.batch,
                  blockIdx.x);
    /* Each thread overwrites the very bytes that it has just read. */
    if (is_replay && job.live_c.data)
        copy(job.live_c, job.product.c, job.product.batch, blockIdx.x);
}

/* Before the first run, to tell a race in the program from a fault. */
KERNEL(4) cushion_replays_digest_inputs(JOB)
{
    digest_inputs(job, DIGEST_INPUTS, blockIdx.x);
}

static __device__ bool are_equal(const char *a, const char *b, int size)
{
    for (int i = 0; i < size; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

/* An element is replaced only where both replays agree against it. */
static __device__ void vote(const check_job &job, unsigned share)
{
    const matrix &d = job.product.d;
    const int64_t count = stretch_count(d, job.product.batch);
    FOR_EACH_WARP (index, share, count) {
        const stretch at = stretch_of(d, index);
        char *own = line_of(d, at);
        const char *first = line_of(job.replays[0], at), *second = line_of(job.replays[1], at);
        for (int group = 0; group < GROUPS_PER_LANE; group++) {
            const int64_t start = group_start(at, group), end = min(at.end, start + GROUP_BYTES);
            for (int64_t i = start; i < end; i += d.size) {
                if (are_equal(own + i, first + i, d.size) ||
                    !are_equal(first + i, second + i, d.size))
                    continue;
                for (int byte = 0; byte < d.size; byte++)
                    own[i + byte] = first[i + byte];
                atomicAdd(&job.tally->errors, 1);
            }
        }
    }
}

/* The replays' time, which a pause of the host's can only be blamed for up to a point. */
static __device__ word cost_of(const tally &tally)
{
    const word original = tally.resumed_ns - tally.paused_ns;
    return min(tally.paused_ns - tally.opened_ns, 16 * original + 200000) +
           2 * (now_ns() - tally.resumed_ns);
}

enum phase {
    DIGEST_INPUTS_AGAIN,
    VOTE,
    KEEP,
    PHASE_COUNT
};

static __device__ void settle_mismatch(const check_job &job)
{
    tally *tally = job.tally;
    word *digests = tally->digests;
    FOR_EACH_TICKET (ticket, tally, PHASE_COUNT) {
        const phase phase = (enum phase)(ticket / gridDim.x);
        const unsigned share = ticket % gridDim.x;
        if (phase == DIGEST_INPUTS_AGAIN) {
            digest_inputs(job, DIGEST_INPUTS_AFTERWARDS, share);
            continue;
        }
        const bool inputs_stayed = digests[DIGEST_INPUTS] == digests[DIGEST_INPUTS_AFTERWARDS];
        if (phase == VOTE && inputs_stayed && job.replays[0].data)
            vote(job, share);
        if (phase == VOTE && inputs_stayed && leads(share))
            claim_vault(job);
        if (phase == KEEP) {
            add_to_digest(&digests[DIGEST_VOTED], job.product.d, {}, job.product.batch, share);
            keep_operands(job, share);
        }
    }
}

/* Unless `is_comparable`, the library chose other kernels for a replay than for the original. */
KERNEL(2) cushion_replays_settle(JOB, bool is_comparable)
{
    const word *digests = job.tally->digests;
    const bool differs =
        is_comparable &&
        (digests[DIGEST_REPLAY] != digests[DIGEST_ORIGINAL] ||
         (job.replays[0].data && digests[DIGEST_SECOND_REPLAY] != digests[DIGEST_ORIGINAL]));
    if (differs)
        settle_mismatch(job);
    if (leaves_last(job.tally))
        post(job, differs, cost_of(*job.tally));
}
