/* Programs that call cuBLAS and know nothing of Cushion.
 *
 *   sweep BITS          every entry point and option, for outputs of that width (0 for all)
 *   hard ROUNDS REPEATS inputs on which rounding is at its worst
 *   threads             four, each with its own stream
 *   job SIZE SECONDS WORD...  one product, over and over. The words are a precision, an entry point
 *                       (lt, listed), and relu, beta, graph, once, reset, vanish, hog, usage or
 * until. The last ends the job when its result is $AWAITED
 */
#include <initializer_list>
#include <thread>

#include "base/clock.h"
#include "problem.cuh"

static problem draw_problem(const precision *types, entry through, uint64_t dice, int largest)
{
    const auto draw = [&](int count) { return (int)((dice = scramble(dice)) % count); };
    const bool is_int = types->input == CUDA_R_8I;
    const int step = is_int || draw(2) ? 8 : 1; /* aligned ones take the kernels' fast path */
    problem p = {types, step * (1 + draw(largest / step)), step * (1 + draw(largest / step)),
                 step * (1 + draw(2 * largest / step))};
    const int operations = parts_in(types->input) + 1;
    p.through = through;
    p.batch = through >= ENTRY_STRIDED ? 1 + draw(3) : 1;
    p.padding = step * draw(3);
    p.a_operation = is_int ? CUBLAS_OP_T : (cublasOperation_t)draw(operations);
    p.b_operation = is_int ? CUBLAS_OP_N : (cublasOperation_t)draw(operations);
    p.alpha = draw(2) || is_int ? 1 : -0.5;
    p.beta = draw(2) ? 0 : is_int ? 1 : 0.75;
    p.scalars_on_device = draw(2);
    if (through == ENTRY_LT && !is_int && operations == 2 && types->input == types->output)
        p.epilogue = draw(3) ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    return p;
}

static void sweep(int bits)
{
    for (int index = 0; index < PRECISION_COUNT * ENTRY_COUNT * 2; index++) {
        const precision *types = &precisions[index / 2 / ENTRY_COUNT];
        if (bits && types->bits != bits)
            continue;
        problem p = draw_problem(types, (entry)(index / 2 % ENTRY_COUNT), index, 72);
        open_problem(p, index);
        char *old_c = download(p, p.c);
        const bool in_graph = index % 2;
        if (in_graph)
            begin_capture();
        const cublasStatus_t status = multiply(p);
        if (in_graph)
            OK(cudaGraphLaunch(end_capture(), stream));
        if (status == CUBLAS_STATUS_SUCCESS)
            printf("%s %d: %s %016lx\n", types->name, index,
                   count_wrong(p, old_c) ? "WRONG" : "right", fingerprint(p));
        else
            EQUAL(status, CUBLAS_STATUS_NOT_SUPPORTED);
        free(old_c);
        close_problem(p);
    }
}

static __global__ void fold(unsigned long long *hash, const uint8_t *data, size_t count)
{
    unsigned long long total = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        total += (i + 1) * data[i];
    atomicAdd(hash, total);
}

static void hard(int rounds, int repeats)
{
    const bool is_long = repeats > 100; /* so the GPU is real, and the products can be larger */
    const unsigned blocks = is_long ? 64 : 1;
    unsigned long long *hash, total;
    OK(cudaMalloc(&hash, sizeof *hash));
    OK(cudaMemset(hash, 0, sizeof *hash));
    for (int round = 0; round < rounds; round++) {
        const precision *types = &precisions[round % PRECISION_COUNT];
        problem p = draw_problem(types, (entry)(scramble(round) % ENTRY_COUNT), round + 1000,
                                 is_long ? 256 : 24);
        p.k *= round % 7 == 0 ? 32 : 1; /* for split-K */
        p.alpha = round % 13 == 12 ? 0 : p.alpha;
        open_problem(p, round);
        for (int i = 0; i < repeats; i++) {
            const uint64_t seed = scramble((uint64_t)round << 32 | i);
            const style own = (style)((round / PRECISION_COUNT + i) % STYLE_COUNT);
            fill_operand(p, p.a, own, seed);
            fill_operand(p, p.b, seed % 3 ? own : (style)(seed / 3 % STYLE_COUNT), seed + 1);
            fill_operand(p, p.c, p.beta == 0 ? SOME_NOT_FINITE : own, seed + 2);
            const cublasStatus_t status = multiply(p);
            TRUE(status == CUBLAS_STATUS_SUCCESS || status == CUBLAS_STATUS_NOT_SUPPORTED);
            fold<<<blocks, 128, 0, stream>>>(hash, (const uint8_t *)p.c.data, bytes_in(p, p.c));
        }
        OK(cudaMemcpy(&total, hash, sizeof total, cudaMemcpyDeviceToHost));
        OK(cudaMemset(hash, 0, sizeof *hash));
        printf("%s entry %d, %d x %d x %d, alpha %g, beta %g%s: %016llx\n", types->name, p.through,
               p.m, p.n, p.k, p.alpha, p.beta, p.scalars_on_device ? " on the device" : "", total);
        close_problem(p);
    }
}

static void threads()
{
    uint64_t results[4];
    std::thread running[4];
    for (int i = 0; i < 4; i++)
        running[i] = std::thread([i, &results] {
            start_blas();
            problem p = {&precisions[i], 64, 48, 40};
            p.beta = 0.5;
            open_problem(p, i);
            for (int step = 0; step < 10; step++)
                OK(multiply(p));
            results[i] = fingerprint(p);
        });
    for (int i = 0; i < 4; i++) {
        running[i].join();
        printf("%016lx\n", results[i]);
    }
}

static bool has_word(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

/* Takes nearly all the memory that the GPU had free before verification took any. */
static void hog(size_t bytes)
{
    void *all;
    OK(cudaMalloc(&all, bytes - (256 << 20)));
}

/* Every step has the same right result. */
static void job(int size, double seconds, char **words)
{
    problem p = {precision_named(words[0]), size, size, size / 4};
    p.through = has_word(words, "lt") || has_word(words, "relu") ? ENTRY_LT
                : has_word(words, "listed")                      ? ENTRY_LISTED
                                                                 : ENTRY_TYPED;
    p.epilogue = has_word(words, "relu") ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    p.beta = has_word(words, "beta") ? 0.5 : 0;
    p.scalars_on_device = has_word(words, "listed");
    open_problem(p);
    size_t free_bytes, total_bytes;
    OK(cudaMemGetInfo(&free_bytes, &total_bytes));
    const auto step = [&] {
        if (p.beta != 0)
            fill_operand(p, p.c, NORMAL, 2);
        OK(multiply(p));
    };
    cudaGraphExec_t graph = nullptr;
    if (has_word(words, "graph")) {
        begin_capture();
        step();
        graph = end_capture();
    }
    const char *awaited = has_word(words, "until") ? getenv("AWAITED") : nullptr;
    const double end = clock_seconds() + seconds;
    for (int steps = 0; has_word(words, "once") ? steps < 1 : steps < 8 || clock_seconds() < end;
         steps++) {
        graph ? OK(cudaGraphLaunch(graph, stream)) : step();
        OK(cudaStreamSynchronize(stream));
        if (has_word(words, "vanish"))
            _exit(0);
        if (awaited && fingerprint(p) == strtoull(awaited, nullptr, 16))
            break;
        usleep(has_word(words, "once") ? 0 : 2000);
    }
    printf("%016lx\n", fingerprint(p));
    size_t still_free;
    OK(cudaMemGetInfo(&still_free, &total_bytes));
    if (has_word(words, "usage"))
        printf("%ld MiB taken during the steps\n", (long)(free_bytes - still_free) >> 20);
    if (has_word(words, "hog"))
        hog(free_bytes);
    if (has_word(words, "reset")) {
        OK(cudaDeviceReset());
        start_blas();
        open_problem(p);
        step();
        printf("%016lx\n", fingerprint(p));
    }
}

int main(int argc, char **argv)
{
    const auto number = [&](int index) { return strtod(argv[index], nullptr); };
    start_blas();
    if (argc == 3 && strcmp(argv[1], "sweep") == 0)
        sweep((int)number(2));
    else if (argc == 4 && strcmp(argv[1], "hard") == 0)
        hard((int)number(2), (int)number(3));
    else if (argc == 2 && strcmp(argv[1], "threads") == 0)
        threads();
    else if (argc > 4 && strcmp(argv[1], "job") == 0)
        job((int)number(2), number(3), argv + 4);
    else
        return 2;
    return 0;
}
