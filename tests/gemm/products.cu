/* Programs that call cuBLAS and know nothing of Cushion.
 *
 *   sweep BITS          every entry point and option, for outputs of that width (0 for all)
 *   threads             four, each with its own stream
 *   job SIZE SECONDS PRECISION WORD...
 *                       one product, over and over. The words are lt, listed, relu, beta, graph,
 *                       once, beside, reset, vanish, crowded, hog, usage and until. The last ends
 * the job when its result is $AWAITED
 */
#include <initializer_list>
#include <thread>

#include "base/clock.h"
#include "problem.cuh"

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

static void take_memory(size_t bytes)
{
    void *taken;
    OK(cudaMalloc(&taken, bytes));
}

/* Keeps a capture open in another stream for a while after `work`. */
template <typename Work> static void capture_beside(Work work)
{
    cudaStream_t other;
    cudaGraph_t graph;
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    OK(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed));
    work();
    usleep(1000 * 1000);
    puts("the capture ends");
    fflush(stdout);
    OK(cudaStreamEndCapture(other, &graph));
}

/* Every step has the same right result. */
static void job(int size, double seconds, char **words)
{
    problem p = {precision_named(words[0]), size, size,
                 has_word(words, "crowded") ? 8 * size : size / 4};
    p.through = has_word(words, "lt") || has_word(words, "relu") ? ENTRY_LT
                : has_word(words, "listed")                      ? ENTRY_LISTED
                                                                 : ENTRY_TYPED;
    p.epilogue = has_word(words, "relu") ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    p.beta = has_word(words, "beta") ? 0.5 : 0;
    p.scalars_on_device = has_word(words, "listed");
    open_problem(p);
    size_t free_bytes, total_bytes;
    OK(cudaMemGetInfo(&free_bytes, &total_bytes));
    if (has_word(words, "crowded")) /* there is room for a replay, but not for its operands */
        take_memory(free_bytes - (3 << 20));
    const auto step = [&] {
        if (p.beta != 0)
            fill_operand(p, p.c, NORMAL, 2);
        OK(multiply(p));
    };
    if (has_word(words, "beside"))
        capture_beside(step);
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
    if (has_word(words, "hog")) /* nearly all that was free before verification took any */
        take_memory(free_bytes - bytes_in(p, p.c) / 2);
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
    else if (argc == 2 && strcmp(argv[1], "threads") == 0)
        threads();
    else if (argc > 4 && strcmp(argv[1], "job") == 0)
        job((int)number(2), number(3), argv + 4);
    else
        return 2;
    return 0;
}
