/* Checksums in the manner of GreenMM. A healthy product gets the one-sided check: w'(A B) is
 * computed as (w'A) B, and compared with w'D column by column. The rest runs only on a mismatch. */
#include "gemm/kernels/custody.cuh"
#include "gemm/kernels/judge.cuh"
#include "gemm/kernels/weigh.cuh"

enum {
    /* Without a confirmed error, so many columns of a matrix are worth computing again whole. */
    COLUMNS_ON_SUSPICION = 2,
};

KERNEL(4) cushion_checksums_open(JOB)
{
    FOR_EACH_THREAD (word, blockIdx.x, (int64_t)job.cleared_bytes / 8)
        ((uint64_t *)job.tally)[word] = 0;
    if (job.live_c.data)
        copy(job.product.c, job.live_c, job.product.batch, blockIdx.x);
}

/* The last tiles of D come first, since they are still in the cache. */
KERNEL(3) cushion_checksums_weigh(JOB, const __grid_constant__ weighing weighing)
{
    if (weighing.starts_clock && leads(blockIdx.x))
        job.tally->resumed_ns = now_ns();
    unsigned index = gridDim.x - 1 - blockIdx.x, which = 0;
    for (; index >= weighing.tile_counts[which]; which++)
        index -= weighing.tile_counts[which];
    if (is_read(job.product, (operand)which))
        weigh(*operand_of(&job.product, (operand)which), weighing.tilings[which], index,
              which == OPERAND_B ? job.space.sums[OPERAND_A] : nullptr, job.space.sums[which],
              nullptr);
}

KERNEL(2) cushion_checksums_judge(JOB)
{
    const int64_t n = job.product.d.columns;
    FOR_EACH_THREAD (index, blockIdx.x, job.product.batch * n) {
        const int64_t member = index / n, column = index % n;
        const finding finding = judge_column(job, member, column, job.space.sums[OPERAND_D][index]);
        if (!isfinite(finding.of_inputs))
            job.tally->is_blind = true;
        if (!is_off(finding))
            continue;
        job.tally->suspects = 1;
        /* Scaled so that a large column does not hide a small one's errors from the rows. */
        job.space.suspects[member * n + atomicAdd(&job.space.suspect_counts[member], 1)] = {
            {}, weight_of(column) / fmax(finding.of_inputs, 1e-150), column, false};
    }
}

/* One member of the batch that has suspect columns. */
struct patient {
    int64_t member;
    suspect *suspects;
    int64_t count;
    int64_t *rows;
    unsigned share;
};

static __device__ sum weigh_suspects(const patient &patient, const matrix &of, int64_t row,
                                     bool has_one_column = false)
{
    sum total = {};
    for (const suspect *each = patient.suspects; each < patient.suspects + patient.count; each++)
        add_term(total, {each->weight, 0}, each->weight * each->weight,
                 element(of, patient.member, row, has_one_column ? 0 : each->column));
    return total;
}

static __device__ void gather_b(const check_job &job, const patient &patient)
{
    const int64_t m = job.product.d.rows, k = job.product.a.columns;
    FOR_EACH_THREAD (row, patient.share, m)
        job.space.row_sums[patient.member * m + row] = {};
    FOR_EACH_THREAD (row, patient.share, is_read(job.product, OPERAND_B) ? k : 0)
        job.space.suspects_of_b[patient.member * k + row] =
            weigh_suspects(patient, job.product.b, row);
}

static __device__ __noinline__ void weigh_rows(const check_job &job, unsigned share)
{
    const matrix rows = matrix_transposed(job.product.a);
    const tiling tiling = tiling_of(&rows);
    const int64_t count =
        is_read(job.product, OPERAND_A) ? job.product.batch * tiling.along * tiling.across : 0;
    for (int64_t index = share; index < count; index += gridDim.x)
        weigh(rows, tiling, (unsigned)index, job.space.suspects_of_b, job.space.row_sums,
              job.space.suspect_counts);
}

/* The checksums of the rows cover only the suspect columns, which makes them cheap and sharp. */
static __device__ void judge_rows(const check_job &job, const patient &patient)
{
    const product &product = job.product;
    FOR_EACH_THREAD (row, patient.share, product.d.rows) {
        balance sums = {job.space.row_sums[patient.member * product.d.rows + row],
                        {},
                        {},
                        weigh_suspects(patient, product.d, row),
                        0};
        if (is_read(product, OPERAND_C))
            sums.c = weigh_suspects(patient, product.c, row);
        if (product.bias.data)
            sums.bias = weigh_suspects(patient, product.bias, row, true);
        for (int64_t i = 0; i < patient.count; i++)
            sums.count += patient.suspects[i].weight * patient.suspects[i].weight;
        if (is_off(judge(job, sums)))
            patient.rows[atomicAdd(&job.space.row_counts[patient.member], 1)] = row;
    }
}

static __device__ bool is_still_off(const check_job &job, const patient &patient,
                                    const suspect &suspect)
{
    return is_off(judge_column(job, patient.member, suspect.column, suspect.again[0]));
}

/* First where suspect rows and columns cross; then, `whole`, the columns that this has not cured.
 */
static __device__ void repair_suspects(const check_job &job, const patient &patient, bool whole)
{
    const int64_t rows = whole ? job.product.d.rows : job.space.row_counts[patient.member];
    const int64_t columns = whole && !job.tally->is_damaged
                                ? min(patient.count, (int64_t)COLUMNS_ON_SUSPICION)
                                : patient.count;
    if (job.most_repairs && (whole || rows * columns > job.most_repairs))
        return;
    /* A few elements are slow for the length of their sums, and many for their number. */
    const bool with_warp = (whole ? rows : rows * columns) < (int64_t)gridDim.x * CHECK_THREADS / 4;
    const int64_t rows_per_warp = with_warp ? 1 : 32, warps = parts_of(rows, rows_per_warp);
    FOR_EACH_WARP (index, patient.share, warps * columns) {
        suspect &suspect = patient.suspects[index / warps];
        const int64_t place = index % warps * rows_per_warp + threadIdx.x % rows_per_warp;
        if (place < rows && (!whole || is_still_off(job, patient, suspect)) &&
            repair(job, patient.member, whole ? place : patient.rows[place], suspect.column,
                   with_warp)) {
            suspect.is_changed = true;
            atomicAdd(&job.tally->errors, 1);
        }
    }
}

static __device__ void weigh_again(const check_job &job, const patient &patient, int round)
{
    const int64_t m = job.product.d.rows, rows_per_warp = 128, warps = parts_of(m, rows_per_warp);
    FOR_EACH_WARP (index, patient.share, warps * patient.count) {
        suspect &suspect = patient.suspects[index / warps];
        const int64_t start = index % warps * rows_per_warp;
        sum total = {};
        for (int64_t row = start + threadIdx.x % 32; row < min(m, start + rows_per_warp);
             row += 32) {
            const float weight = weight_of(row);
            add_term(total, {weight, 0}, weight * weight,
                     element(job.product.d, patient.member, row, suspect.column));
        }
        add_warp(&suspect.again[round], total);
    }
}

/* The repairs may have run on the faulty SM too. */
static __device__ void judge_repairs(const check_job &job, const patient &patient)
{
    FOR_EACH_THREAD (index, patient.share, patient.count) {
        const suspect &suspect = patient.suspects[index];
        const finding finding = judge_column(job, patient.member, suspect.column, suspect.again[1]);
        if (job.most_repairs ? is_off(finding) : suspect.is_changed && is_impossible(job, finding))
            atomicAdd(&job.tally->unrepaired, 1);
    }
}

enum phase {
    GATHER_B,
    WEIGH_ROWS,
    JUDGE_ROWS,
    REPAIR_CROSSINGS,
    WEIGH_AGAIN,
    REPAIR_COLUMNS,
    WEIGH_AT_LAST,
    JUDGE_REPAIRS,
    KEEP,
    POST,
    PHASE_COUNT
};

static __device__ void treat_patients(const check_job &job, phase phase, unsigned share)
{
    for (int64_t member = 0; member < job.product.batch; member++) {
        const patient patient = {member, job.space.suspects + member * job.product.d.columns,
                                 job.space.suspect_counts[member],
                                 job.space.rows + member * job.product.d.rows,
                                 (unsigned)((share + member) % gridDim.x)};
        if (patient.count == 0)
            continue;
        if (phase == GATHER_B)
            gather_b(job, patient);
        else if (phase == JUDGE_ROWS)
            judge_rows(job, patient);
        else if (phase == REPAIR_CROSSINGS || phase == REPAIR_COLUMNS)
            repair_suspects(job, patient, phase == REPAIR_COLUMNS);
        else if (phase == WEIGH_AGAIN || phase == WEIGH_AT_LAST)
            weigh_again(job, patient, phase == WEIGH_AT_LAST);
        else
            judge_repairs(job, patient);
    }
}

KERNEL(2) cushion_checksums_mend(JOB)
{
    tally *tally = job.tally;
    if (!tally->suspects) {
        if (leads(blockIdx.x))
            post(job, false, now_ns() - tally->resumed_ns);
        return;
    }
    FOR_EACH_TICKET (ticket, tally, PHASE_COUNT) {
        const phase phase = (enum phase)(ticket / gridDim.x);
        const unsigned share = ticket % gridDim.x;
        if (phase == WEIGH_ROWS)
            weigh_rows(job, share);
        else if (phase == KEEP)
            keep_operands(job, share);
        else if (phase != POST)
            treat_patients(job, phase, share);
        if (leads(share) && phase == WEIGH_AGAIN)
            tally->is_damaged = tally->errors > 0;
        if (leads(share) && phase == JUDGE_REPAIRS && tally->errors)
            claim_vault(job);
        if (leads(share) && phase == POST)
            post(job, tally->errors > 0, now_ns() - tally->resumed_ns);
    }
}
