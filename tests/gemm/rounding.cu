/* The virtual GPU rounds more kindly than a real one. So the CPU computes products of hard inputs
 * by a model of a card's arithmetic, and the checksums must let every element stand. */
#include "caller.cuh"

struct arithmetic {
    const precision *types;
    int block;  /* terms that a tensor core adds at once; 1 for an FMA */
    int splits; /* of k, whose running total is rounded to the output's type */
};

static const precision widening = {"widening",         CUDA_R_16F, CUDA_R_32F, CUDA_R_32F,
                                   CUBLAS_COMPUTE_32F, 32,         0};

static double rounded(double value, cudaDataType type)
{
    double room;
    put(&room, type, 0, value);
    return get(&room, type, 0);
}

static double chopped(double value, int lowest_bit)
{
    return ldexp(trunc(ldexp(value, -lowest_bit)), lowest_bit);
}

/* A subnormal number counts as the smallest normal one. */
static int exponent_of(double value, cudaDataType type)
{
    return value == 0 ? -9999 : (int)fmax(ilogb(value), type == CUDA_R_16F ? -14 : -126);
}

/* Every term is cut off 25 bits below the largest exponent, and the sum to a float. */
static double add_block(double total, const double *a, const double *b, int count,
                        cudaDataType type)
{
    int top = exponent_of(total, CUDA_R_32F);
    double exact = total;
    for (int i = 0; i < count; i++)
        exact += a[i] * b[i];
    if (!isfinite(exact))
        return exact;
    for (int i = 0; i < count; i++)
        top = (int)fmax(top, exponent_of(a[i], type) + exponent_of(b[i], type));
    total = chopped(total, top - 25);
    for (int i = 0; i < count; i++)
        total += chopped(a[i] * b[i], top - 25);
    return (float)chopped(total, exponent_of(total, CUDA_R_32F) - 23);
}

static double sum_of(const arithmetic &how, const double *a, const double *b, int count)
{
    double total = 0;
    for (int i = 0; i < count; i += how.block)
        total = how.block == 1 ? rounded(fma(a[i], b[i], total), how.types->scale)
                               : add_block(total, a + i, b + i, (int)fmin(how.block, count - i),
                                           how.types->input);
    return total;
}

static double *input_of(const problem &p, const operand &x)
{
    char *bytes = download(p, x);
    double *values = (double *)calloc(x.stride, sizeof *values);
    for (size_t i = 0; i < x.stride; i++) {
        const double value = values[i] = get(bytes, x.type, i);
        if (p.types->compute == CUBLAS_COMPUTE_32F_FAST_TF32 && isfinite(value))
            values[i] = chopped(value, exponent_of(value, x.type) - 10);
    }
    free(bytes);
    return values;
}

/* It scales C even by a zero, as a kernel may whose beta is on the device. */
static void multiply_by_model(const problem &p, const arithmetic &how)
{
    double *a = input_of(p, p.a), *b = input_of(p, p.b);
    char *c = download(p, p.c);
    const int depth = (int)fmax(32, p.k / how.splits);
    for (int i = 0; i < p.m * p.n; i++) {
        double total = p.beta * get(c, p.c.type, i);
        for (int start = 0; start < p.k; start += depth) {
            const double part = sum_of(how, a + i % p.m * p.k + start, b + i / p.m * p.k + start,
                                       (int)fmin(depth, p.k - start));
            total = rounded(total + p.alpha * part, p.c.type);
        }
        put(c, p.c.type, i, total);
    }
    OK(cudaMemcpy(p.c.data, c, bytes_in(p, p.c), cudaMemcpyHostToDevice));
    for (void *copy : {(void *)a, (void *)b, (void *)c})
        free(copy);
}

/* Returns how many products had an element replaced. */
static int count_alarms(const arithmetic &how, int k, cushion_verdict *verdict)
{
    int alarms = 0;
    for (int trial = 0; trial < 2 * STYLE_COUNT; trial++) {
        const uint64_t seed = scramble(trial + k);
        const style a = (style)(trial / 2), b = trial % 2 ? a : (style)(seed % STYLE_COUNT);
        problem p = {how.types, 4, 2, k};
        p.a_operation = CUBLAS_OP_T;
        p.scalars_on_device = true;
        p.alpha = seed % 11 ? -0.5 : 0;
        p.beta = seed % 3 ? 0 : 0.75;
        open_problem(p);
        const caller caller = open_caller(p);
        fill_operand(p, p.a, a, seed);
        fill_operand(p, p.b, b, seed + 1);
        fill_operand(p, p.c, a, seed + 2);
        OK(cushion_verify_begin(&caller.gemm, caller.workspace, caller.size, stream));
        multiply_by_model(p, how);
        OK(cushion_verify_end(&caller.gemm, caller.workspace, caller.size, verdict, stream));
        OK(cudaStreamSynchronize(stream));
        if (verdict->errors)
            printf("%s in blocks of %d and %d parts, k = %d, styles %d and %d: %lu replaced\n",
                   how.types->name, how.block, how.splits, k, a, b, verdict->errors);
        alarms += verdict->errors > 0;
        OK(cudaFree(caller.workspace));
        close_problem(p);
    }
    return alarms;
}

int main()
{
    const arithmetic models[] = {
        {precision_named("fp64"), 1, 1},   {precision_named("fp32"), 1, 1},
        {precision_named("tf32"), 8, 1},   {precision_named("half"), 1, 1},
        {precision_named("mixed"), 16, 1}, {&widening, 16, 1},
        {precision_named("fp16"), 16, 1},  {precision_named("fp16"), 16, 64},
        {precision_named("bf16"), 16, 1},  {precision_named("bf16"), 16, 64},
    };
    cushion_verdict *verdict;
    int alarms = 0;
    start_blas();
    OK(cudaMallocHost(&verdict, sizeof *verdict));
    for (const arithmetic &how : models)
        for (const int k : {3, 96, 2048})
            alarms += count_alarms(how, k, verdict);
    return alarms > 0;
}
