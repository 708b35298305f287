/* hard ROUNDS REPEATS: products on which rounding is at its worst. Each is made twice, straight in
 * cuBLAS and as any program would, and must have the same bits. A round in which one does not is
 * described, and the status is then 1. */
#include "problem.cuh"

static const char *const style_names[STYLE_COUNT] = {
    "normal",     "positive", "constant", "scaled lines", "scaled across",
    "cancelling", "sparse",   "huge",     "tiny",         "some not finite"};
static const char *const entry_names[ENTRY_COUNT] = {"typed", "Ex", "strided", "listed", "Lt"};

/* The first that a round has found. */
struct mismatch {
    unsigned count; /* of real numbers */
    int repeat;
    size_t index;
    uint64_t straight_bits, bits;
};

static __global__ void compare(const char *straight, const char *c, size_t count, size_t size,
                               int repeat, mismatch *found)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        uint64_t straight_bits = 0, bits = 0;
        for (size_t byte = 0; byte < size; byte++) {
            straight_bits |= (uint64_t)(uint8_t)straight[i * size + byte] << 8 * byte;
            bits |= (uint64_t)(uint8_t)c[i * size + byte] << 8 * byte;
        }
        if (bits == straight_bits || atomicAdd(&found->count, 1))
            continue;
        found->repeat = repeat;
        found->index = i;
        found->straight_bits = straight_bits;
        found->bits = bits;
    }
}

struct inputs {
    style a, b, c;
    uint64_t seed;
};

static inputs fill_inputs(const problem &p, int round, int repeat)
{
    const uint64_t seed = scramble((uint64_t)round << 32 | repeat);
    const style own = (style)((round / PRECISION_COUNT + repeat) % STYLE_COUNT);
    const inputs made = {own, seed % 3 ? own : (style)(seed / 3 % STYLE_COUNT),
                         p.beta == 0 ? SOME_NOT_FINITE : own, seed};
    fill_operand(p, p.a, made.a, seed);
    fill_operand(p, p.b, made.b, seed + 1);
    fill_operand(p, p.c, made.c, seed + 2);
    return made;
}

static void multiply_if_supported(problem p, bool is_straight)
{
    p.is_straight = is_straight;
    const cublasStatus_t status = multiply(p);
    TRUE(status == CUBLAS_STATUS_SUCCESS || status == CUBLAS_STATUS_NOT_SUPPORTED);
}

static void describe(const problem &p, int round, const mismatch &found)
{
    const inputs made = fill_inputs(p, round, found.repeat);
    char *a = download(p, p.a), *b = download(p, p.b), *old_c = download(p, p.c),
         *bias = download(p, p.bias);
    multiply_if_supported(p, true);
    char *again = download(p, p.c);
    const cudaDataType type = p.c.type;
    const size_t parts = parts_in(type), at = found.index / parts;
    const int member = (int)(at / p.c.stride), row = (int)(at % p.c.leading),
              column = (int)(at % p.c.stride / p.c.leading);
    printf("round %d, repeat %d: %s through %s, %d x %d x %d x %d, %c%c, padding %d, alpha %g, "
           "beta %g%s, epilogue %d; A %s, B %s, C %s; %u numbers differ in the round\n",
           round, found.repeat, p.types->name, entry_names[p.through], p.m, p.n, p.k, p.batch,
           "NTC"[p.a_operation], "NTC"[p.b_operation], p.padding, p.alpha, p.beta,
           p.scalars_on_device ? " on the device" : "", p.epilogue, style_names[made.a],
           style_names[made.b], style_names[made.c], found.count);
    printf("  (%d, %d) of matrix %d, part %zu: cuBLAS alone %.17g (%#lx), and again %.17g; here "
           "%.17g (%#lx); C was %.17g\n",
           row, column, member, found.index % parts, get(&found.straight_bits, type, 0),
           found.straight_bits, get(again, type, found.index), get(&found.bits, type, 0),
           found.bits, get(old_c, type, found.index));
    if (row < p.m) {
        const double2 sum = dot_of(p, a, b, member, row, column);
        printf("  by the CPU, A B is %.17g there, and the bias %.17g\n",
               found.index % parts ? sum.y : sum.x,
               p.epilogue & CUBLASLT_EPILOGUE_BIAS ? get(bias, type, row) : 0);
    }
    for (char *copy : {a, b, old_c, bias, again})
        free(copy);
}

static bool round_keeps_its_bits(int round, int repeats, mismatch *on_device)
{
    const bool is_long = repeats > 100; /* so the GPU is real, and the products can be larger */
    const precision *types = &precisions[round % PRECISION_COUNT];
    problem p = draw_problem(types, (entry)(scramble(round) % ENTRY_COUNT), round + 1000,
                             is_long ? 256 : 24);
    p.k *= round % 7 == 0 ? 32 : 1; /* for split-K */
    p.alpha = round % 13 == 12 ? 0 : p.alpha;
    open_problem(p, round);
    const size_t bytes = bytes_in(p, p.c), size = size_of(p.c.type) / parts_in(p.c.type);
    char *straight;
    OK(cudaMalloc(&straight, bytes));
    OK(cudaMemsetAsync(on_device, 0, sizeof *on_device, stream));
    for (int repeat = 0; repeat < repeats; repeat++) {
        const inputs made = fill_inputs(p, round, repeat);
        multiply_if_supported(p, true);
        OK(cudaMemcpyAsync(straight, p.c.data, bytes, cudaMemcpyDeviceToDevice, stream));
        fill_operand(p, p.c, made.c, made.seed + 2);
        multiply_if_supported(p, false);
        compare<<<is_long ? 64 : 1, 128, 0, stream>>>(straight, p.c.data, bytes / size, size,
                                                      repeat, on_device);
    }
    mismatch found;
    OK(cudaMemcpy(&found, on_device, sizeof found, cudaMemcpyDeviceToHost));
    if (found.count)
        describe(p, round, found);
    fflush(stdout);
    OK(cudaFree(straight));
    close_problem(p);
    return found.count == 0;
}

int main(int argc, char **argv)
{
    TRUE(argc == 3);
    mismatch *on_device;
    bool is_same = true;
    start_blas();
    OK(cudaMalloc(&on_device, sizeof *on_device));
    for (int round = 0; round < strtol(argv[1], nullptr, 10); round++)
        is_same &= round_keeps_its_bits(round, (int)strtol(argv[2], nullptr, 10), on_device);
    return !is_same;
}
