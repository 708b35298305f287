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

/* One tile of a set of operands. The last tiles of D come first, since they are still in the cache.
 */
template <auto WEIGH>
static __device__ __forceinline__ void weigh_tile(const check_job &job, const weighing &weighing,
                                                  unsigned operands, unsigned place)
{
    if ((operands >> OPERAND_D & 1) && leads(place))
        job.tally->resumed_ns = now_ns();
    int which = OPERAND_COUNT - 1;
    for (; !(operands >> which & 1) || place >= weighing.tile_counts[which]; which--)
        place -= operands >> which & 1 ? weighing.tile_counts[which] : 0;
    if (is_read(job.product, (operand)which))
        WEIGH(*operand_of(&job.product, (operand)which), weighing.tilings[which],
              weighing.tile_counts[which] - 1 - place,
              which == OPERAND_B ? job.space.sums[OPERAND_A] : nullptr, job.space.sums[which]);
}

KERNEL(3) cushion_checksums_weigh(JOB, const __grid_constant__ weighing weighing)
{
    weigh_tile<weigh>(job, weighing, weighing.operands, blockIdx.x);
}

static __device__ void judge_columns(const check_job &job, unsigned share)
{
    const int64_t n = job.product.d.columns;
    FOR_EACH_THREAD (index, share, job.product.batch * n) {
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
    int64_t *rows, *uncured;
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
        if (job.space.suspect_counts[index / tiling.along / tiling.across])
            weigh_by_call(rows, tiling, (unsigned)index, job.space.suspects_of_b,
                          job.space.row_sums);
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

static __device__ void find_uncured(const check_job &job, const patient &patient)
{
    FOR_EACH_THREAD (index, patient.share, patient.count) {
        const suspect &suspect = patient.suspects[index];
        if (is_off(judge_column(job, patient.member, suspect.column, suspect.again[0])))
            patient.uncured[atomicAdd(&job.space.uncured_counts[patient.member], 1)] = index;
    }
}

/* First where suspect rows and columns cross; then, `whole`, the columns that this has not cured.
 */
static __device__ void repair_suspects(const check_job &job, const patient &patient, bool whole)
{
    const int64_t rows = whole ? job.product.d.rows : job.space.row_counts[patient.member];
    const int64_t uncured = whole ? job.space.uncured_counts[patient.member] : 0;
    const int64_t columns = !whole                  ? patient.count
                            : job.tally->is_damaged ? uncured
                                                    : min(uncured, (int64_t)COLUMNS_ON_SUSPICION);
    if (job.most_repairs && (whole || rows * columns > job.most_repairs))
        return;
    /* A few elements are slow for the length of their sums, and many for their number. */
    const bool with_warp = (whole ? rows : rows * columns) < (int64_t)gridDim.x * CHECK_THREADS / 4;
    const int64_t rows_per_warp = with_warp ? 1 : 32, warps = parts_of(rows, rows_per_warp);
    FOR_EACH_WARP (index, patient.share, warps * columns) {
        suspect &suspect = patient.suspects[whole ? patient.uncured[index / warps] : index / warps];
        const int64_t place = index % warps * rows_per_warp + threadIdx.x % rows_per_warp;
        if (place < rows && repair(job, patient.member, whole ? place : patient.rows[place],
                                   suspect.column, with_warp))
            suspect.is_changed = true;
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
    WEIGH_FIRST,
    WEIGH_SECOND,
    JUDGE_COLUMNS, /* the last for a healthy product */
    GATHER_B,
    WEIGH_ROWS,
    JUDGE_ROWS,
    REPAIR_CROSSINGS,
    WEIGH_AGAIN,
    FIND_UNCURED,
    REPAIR_COLUMNS,
    WEIGH_AT_LAST,
    JUDGE_REPAIRS,
    KEEP,
    PHASE_COUNT
};

static __device__ void treat_patients(const check_job &job, phase phase, unsigned share)
{
    for (int64_t member = 0; member < job.product.batch; member++) {
        const patient patient = {member,
                                 job.space.suspects + member * job.product.d.columns,
                                 job.space.suspect_counts[member],
                                 job.space.rows + member * job.product.d.rows,
                                 job.space.uncured + member * job.product.d.columns,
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
        else if (phase == FIND_UNCURED)
            find_uncured(job, patient);
        else
            judge_repairs(job, patient);
    }
}

/* It weighs a small product too, whose launches would cost more than its sums. The grid then has a
 * block for each tile. */
KERNEL(2) cushion_checksums_judge(JOB, const __grid_constant__ weighing weighing)
{
    tally *tally = job.tally;
    const unsigned first_phase = weighing.operands ? WEIGH_FIRST : JUDGE_COLUMNS;
    FOR_EACH_TICKET (ticket, tally, PHASE_COUNT - first_phase) {
        const phase phase = (enum phase)(first_phase + ticket / gridDim.x);
        const unsigned share = ticket % gridDim.x;
        if (phase > JUDGE_COLUMNS && !tally->suspects)
            break;
        if (phase < JUDGE_COLUMNS) {
            const unsigned operands = phase == WEIGH_FIRST ? WEIGHED_FIRST : WEIGHED_SECOND;
            if (share < tiles_in(&weighing, operands))
                weigh_tile<weigh_by_call>(job, weighing, operands, share);
        } else if (phase == JUDGE_COLUMNS)
            judge_columns(job, share);
        else if (phase == WEIGH_ROWS)
            weigh_rows(job, share);
        else if (phase == KEEP)
            keep_operands(job, share);
        else
            treat_patients(job, phase, share);
        if (leads(share) && phase == WEIGH_AGAIN)
            tally->is_damaged = tally->errors > 0;
        if (leads(share) && phase == JUDGE_REPAIRS && tally->errors)
            claim_vault(job);
    }
    if (leaves_last(tally))
        post(job, tally->errors > 0, now_ns() - tally->resumed_ns);
}
