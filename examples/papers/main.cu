/* The workloads of "Fault mitigation strategies for CUDA GPUs" and "An improved fault mitigation
 * strategy for CUDA Fermi GPUs", and one of tiny blocks. An ordinary CUDA program that knows
 * nothing of Cushion.
 *
 *   nvcc -cudart shared -arch=sm_90 -O3 *.cu -o papers
 */
#include <getopt.h>
#include <strings.h>

#include <charconv>
#include <cinttypes>
#include <cstring>
#include <map>

#include "runs.cuh"

static const char USAGE[] =
    "Usage: papers [--small] [--seed N] [--time | --serve] [WORKLOAD...]\n"
    "Runs each workload on the GPU and on the CPU, and exits with 1 if they differ.\n"
    "Workloads: matmul histogram transpose convolution walsh scale (default: all)\n"
    "  --small   Use small sizes\n"
    "  --seed N  Choose the inputs (default 0)\n"
    "  --time    Also time both\n"
    "  --serve   Answer each line of stdin with one line:\n"
    "              about WORKLOAD   the blocks of its smallest grid, and its size\n"
    "              cpu WORKLOAD     the CPU's digest, milliseconds and threads\n"
    "              digest WORKLOAD  the GPU's digest\n"
    "              time WORKLOAD    the GPU's milliseconds\n";

static const workload *const WORKLOADS[] = {&matmul,      &histogram, &transpose,
                                            &convolution, &walsh,     &scale};

struct settings {
    bool small, time, serve;
    uint64_t seed;
};

[[noreturn]] static void refuse(const char *what, const char *text)
{
    fprintf(stderr, "papers: '%s' is not %s; see --help\n", text, what);
    exit(2);
}

static problem problem_named(const char *name, const settings &chosen)
{
    for (const workload *work : WORKLOADS)
        if (strcasecmp(name, work->name) == 0)
            return {*work, chosen.small ? work->small_size : work->full_size, chosen.seed};
    refuse("a workload", name);
}

static bool compare(const problem &task, bool time)
{
    gpu_run gpu(task);
    cpu_run cpu(task);
    gpu.solve();
    cpu.solve();
    const std::vector<uint32_t> result = gpu.result();
    size_t wrong = 0;
    for (size_t i = 0; i < result.size(); i++)
        wrong += result[i] != cpu.result(i);
    printf("%s: ", task.work.name);
    if (wrong)
        printf("WRONG in %zu of %zu values", wrong, result.size());
    else
        printf("right");
    if (time) {
        printf(", GPU %.4f ms", gpu.milliseconds());
        printf(", CPU %.2f ms on %u threads", cpu.milliseconds(), cpu_threads());
    }
    printf("\n");
    return !wrong;
}

static void answer(const char *request, const problem &task,
                   std::map<const workload *, gpu_run> &gpu_runs)
{
    const auto gpu = [&]() -> gpu_run & {
        const auto [place, is_new] = gpu_runs.try_emplace(&task.work, task);
        if (is_new)
            place->second.solve();
        return place->second;
    };
    if (strcasecmp(request, "about") == 0) {
        printf("%zu %u %s\n", task.work.plan_for(task.size).blocks, task.size,
               task.work.size_counts);
    } else if (strcasecmp(request, "cpu") == 0) {
        cpu_run cpu(task);
        cpu.solve();
        const uint64_t digest = cpu.digest();
        printf("%016" PRIx64 " %g %u\n", digest, cpu.milliseconds(), cpu_threads());
    } else if (strcasecmp(request, "digest") == 0) {
        gpu().solve();
        printf("%016" PRIx64 "\n", gpu().digest());
    } else if (strcasecmp(request, "time") == 0) {
        printf("%g\n", gpu().milliseconds());
    } else {
        refuse("a request", request);
    }
}

/* Lets a benchmark time several processes in turn, with none of them starting twice. */
static void serve(const settings &chosen)
{
    std::map<const workload *, gpu_run> gpu_runs;
    char request[32], name[32];
    while (scanf("%31s %31s", request, name) == 2)
        answer(request, problem_named(name, chosen), gpu_runs);
}

static uint64_t parse_seed(const char *text)
{
    uint64_t seed = 0;
    const char *end = text + strlen(text);
    const std::from_chars_result parsed = std::from_chars(text, end, seed);
    if (parsed.ec != std::errc() || parsed.ptr != end)
        refuse("a seed, a whole number below 2^64", text);
    return seed;
}

static settings parse_options(int argc, char **argv)
{
    static const option options[] = {
        {"small", no_argument, nullptr, 'm'}, {"seed", required_argument, nullptr, 's'},
        {"time", no_argument, nullptr, 't'},  {"serve", no_argument, nullptr, 'v'},
        {"help", no_argument, nullptr, 'h'},  {},
    };
    settings chosen = {};
    for (int letter; (letter = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        if (letter == 'h' || letter == '?') {
            fputs(USAGE, letter == 'h' ? stdout : stderr);
            exit(letter == 'h' ? 0 : 2);
        }
        chosen.small |= letter == 'm';
        chosen.time |= letter == 't';
        chosen.serve |= letter == 'v';
        if (letter == 's')
            chosen.seed = parse_seed(optarg);
    }
    return chosen;
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    const settings chosen = parse_options(argc, argv);
    if (chosen.serve) {
        serve(chosen);
        return 0;
    }
    std::vector<problem> tasks;
    for (int i = optind; i < argc; i++)
        tasks.push_back(problem_named(argv[i], chosen));
    if (tasks.empty())
        for (const workload *work : WORKLOADS)
            tasks.push_back(problem_named(work->name, chosen));
    bool right = true;
    for (const problem &task : tasks)
        right &= compare(task, chosen.time);
    return right ? 0 : 1;
}
