/* Whether a checksum is off, and whether an element is wrong. */
#pragma once

#include "gemm/kernels/numbers.cuh"

/* The checksums of one column, or of one row. */
struct balance {
    sum terms; /* of A B */
    sum c, bias, d;
    double count; /* at least the sum of the weights' squares */
};

static __device__ number plain(const sum &of)
{
    return {of.real, of.imaginary};
}

struct finding {
    double gap;       /* between the two sides */
    double likely;    /* gap that rounding explains */
    double of_inputs; /* the size of what goes into the checksum, or not finite */
    double of_terms;
};

static __device__ __noinline__ finding judge(const check_job &job, const balance &sums)
{
    const product &product = job.product;
    const tolerance &tolerance = job.tolerance;
    const number alpha = value_of(product.alpha, product.scale_type);
    const number beta = value_of(product.beta, product.scale_type);
    const number expected = alpha * plain(sums.terms) + beta * plain(sums.c) + plain(sums.bias);
    const double added = square(beta) * sums.c.squares + sums.bias.squares;
    const double of_terms = sqrt(square(alpha) * sums.terms.squares);
    const double floor = tolerance.underflow * (1 + magnitude(alpha)) * sqrt(sums.count);
    return {magnitude(plain(sums.d) - expected),
            tolerance.likely_of_results * sqrt(sums.d.squares + added) +
                tolerance.likely_of_terms * of_terms + floor,
            of_terms + sqrt(added) + floor + 0 * magnitude(expected), of_terms};
}

static __device__ bool is_off(const finding &finding)
{
    return isfinite(finding.of_inputs) &&
           !(finding.gap <= finding.likely && isfinite(finding.likely));
}

static __device__ finding judge_column(const check_job &job, int64_t member, int64_t column,
                                       const sum &d)
{
    sum *const *sums = job.space.sums;
    const int64_t index = member * job.product.d.columns + column;
    return judge(job, {sums[OPERAND_B][index], job.product.c.data ? sums[OPERAND_C][index] : sum{},
                       job.product.bias.data ? sums[OPERAND_BIAS][member] : sum{}, d,
                       4.0 * (double)job.product.d.rows});
}

/* No rounding can explain this gap in a column. Cauchy-Schwarz bounds the magnitudes by the
 * squares.
 */
static __device__ bool is_impossible(const check_job &job, const finding &finding)
{
    const tolerance &tolerance = job.tolerance;
    const double magnitudes =
        sqrt((double)job.product.d.rows) *
        (finding.of_terms * sqrt((double)job.product.a.columns) + finding.of_inputs);
    return isfinite(finding.gap) &&
           finding.gap >
               finding.likely + magnitudes * (tolerance.worst_of_result + tolerance.worst_of_terms +
                                              tolerance.worst_of_partial_sums);
}

struct dot {
    number total;
    double magnitudes; /* of its terms */
    double reach;      /* the largest of its partial sums */
};

template <cudaDataType TYPE>
static __device__ __forceinline__ dot dot_of(const check_job &job, const char *a, const char *b,
                                             int64_t count)
{
    const matrix &left = job.product.a, &right = job.product.b;
    const int64_t a_step = matrix_offset(&left, 0, 1), b_step = matrix_offset(&right, 1, 0);
    const double floor = job.tolerance.input_floor;
    dot dot = {};
#pragma unroll 8
    for (int64_t i = 0; i < count; i++) {
        number x = load(a + i * a_step, TYPE), y = load(b + i * b_step, TYPE);
        if (type_is_complex(TYPE)) {
            x.y = left.conjugated ? -x.y : x.y;
            y.y = right.conjugated ? -y.y : y.y;
            dot.total = dot.total + x * y;
        } else {
            dot.total.x += x.x * y.x;
        }
        dot.magnitudes += (magnitude(x) + floor) * (magnitude(y) + floor);
        dot.reach = fmax(dot.reach, magnitude(dot.total));
    }
    return dot;
}

static __device__ __noinline__ dot part_of_dot(const check_job &job, int64_t member, int64_t row,
                                               int64_t column, int64_t start, int64_t count)
{
    const matrix &left = job.product.a, &right = job.product.b;
    const char *a = matrix_member(&left, member) + matrix_offset(&left, row, start);
    const char *b = matrix_member(&right, member) + matrix_offset(&right, start, column);
    switch (left.type) {
#define DOT_CASE(type)                                                                             \
    case type:                                                                                     \
        return dot_of<type>(job, a, b, count)
        DOT_CASE(CUDA_R_8I);
        DOT_CASE(CUDA_R_16F);
        DOT_CASE(CUDA_R_16BF);
        DOT_CASE(CUDA_R_32F);
        DOT_CASE(CUDA_R_64F);
        DOT_CASE(CUDA_C_32F);
    default:
        return dot_of<CUDA_C_64F>(job, a, b, count);
    }
}

/* Each lane has summed the stretch after that of the lane before. */
static __device__ dot join_lanes(dot own)
{
    const int lane = threadIdx.x % 32;
    number through = own.total;
    for (int distance = 1; distance < 32; distance *= 2) {
        const number before = {__shfl_up_sync(~0U, through.x, distance),
                               __shfl_up_sync(~0U, through.y, distance)};
        through = lane >= distance ? through + before : through;
    }
    double reach = magnitude(through - own.total) + own.reach;
    for (int distance = 16; distance > 0; distance /= 2)
        reach = fmax(reach, __shfl_xor_sync(~0U, reach, distance));
    return {{__shfl_sync(~0U, through.x, 31), __shfl_sync(~0U, through.y, 31)},
            warp_total(own.magnitudes),
            reach};
}

/* cuBLAS cannot see a zero that lies on the device, and may multiply it by a NaN. */
static __device__ bool may_scale_garbage(const check_job &job, int64_t member, int64_t row,
                                         int64_t column)
{
    const product &product = job.product;
    return !is_read(product, OPERAND_A) ||
           (product.c.data && !is_read(product, OPERAND_C) &&
            (!job.live_c.data || !isfinite(magnitude(element(product.c, member, row, column)))));
}

/* Computes the element again in doubles, alone or with the whole warp. It is replaced only if no
 * order of summation could have given its value. */
static __device__ __noinline__ bool repair(const check_job &job, int64_t member, int64_t row,
                                           int64_t column, bool with_warp)
{
    const product &product = job.product;
    const tolerance &tolerance = job.tolerance;
    const int64_t k = is_read(product, OPERAND_A) ? product.a.columns : 0;
    const int64_t span = with_warp ? parts_of(k, 32) : k;
    const int64_t start = with_warp ? threadIdx.x % 32 * span : 0;
    dot dot = {};
    if (start < k)
        dot = part_of_dot(job, member, row, column, start, min(span, k - start));
    if (with_warp) {
        dot = join_lanes(dot);
        if (threadIdx.x % 32)
            return false;
    }
    const number alpha = value_of(product.alpha, product.scale_type);
    const number beta = value_of(product.beta, product.scale_type);
    const number c =
        is_read(product, OPERAND_C) ? element(product.c, member, row, column) : number{};
    const number bias = product.bias.data ? element(product.bias, member, row, 0) : number{};
    const double scale = magnitude(alpha);
    const double added = magnitude(beta) * magnitude(c) + magnitude(bias);
    const double bound = tolerance.worst_of_terms * scale * dot.magnitudes +
                         tolerance.worst_of_result * (scale * magnitude(dot.total) + added) +
                         tolerance.worst_of_partial_sums * (scale * dot.reach + added) +
                         tolerance.underflow * (1 + scale);
    const number right = alpha * dot.total + beta * c + bias;
    const number found = element(product.d, member, row, column);
    const double gap = magnitude(found - right);
    const double peak = fmax(scale, 1.0) * dot.magnitudes + added + bound;
    const bool may_overflow = !(peak < tolerance.largest_result);
    if (gap <= bound || !(peak < tolerance.largest_sum) ||
        (may_overflow && magnitude(right) + bound >= tolerance.largest_result) ||
        (!isfinite(gap) && (may_overflow || may_scale_garbage(job, member, row, column))))
        return false;
    store(matrix_member(&product.d, member) + matrix_offset(&product.d, row, column),
          product.d.type, right);
    const bool is_imaginary =
        !(fabs(found.y - right.y) <= fabs(found.x - right.x)) && isfinite(found.x);
    if (atomicAdd(&job.tally->errors, 1) == 0)
        job.tally->replacement = {
            member, row, column, is_imaginary ? found.y : found.x, is_imaginary ? right.y : right.x,
            bound};
    return true;
}
