/* What Cushion adds to a launch, to start-up and to host memory.
 *   fence_overhead launch     under `cushion run`: times hooked and unhooked launches in turn
 *   fence_overhead graph      times capturing, updating and running a graph
 *   fence_overhead start-up   times whole processes, with and without `cushion run`, in turn */
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (call) {                                                                                \
            fprintf(stderr, "%s failed\n", #call);                                                 \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

__global__ void empty_kernel(void)
{
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

typedef decltype(cuLaunchKernel) launch_function;

/* Until the GPU has finished them. */
static double time_per_launch(launch_function *launch, CUfunction kernel, CUstream stream,
                              int count)
{
    const double start = microseconds();
    for (int i = 0; i < count; i++)
        CHECK(launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    CHECK(cudaStreamSynchronize(stream));
    return (microseconds() - start) / count;
}

static void time_launches(void)
{
    enum {
        ROUNDS = 101,
        BURST = 500
    };
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    decltype(dlsym) *system_dlsym = (decltype(dlsym) *)dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");
    launch_function *direct = (launch_function *)system_dlsym(driver, "cuLaunchKernel");
    launch_function *hooked = (launch_function *)dlsym(driver, "cuLaunchKernel");
    CHECK(direct == hooked);
    cudaKernel_t kernel;
    cudaStream_t streams[] = {NULL, NULL};
    CHECK(cudaStreamCreate(&streams[1]));
    CHECK(cudaGetKernel(&kernel, empty_kernel));
    for (cudaStream_t stream : streams) {
        double plain[ROUNDS];
        double added[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            plain[round] = time_per_launch(direct, (CUfunction)kernel, stream, BURST);
            added[round] =
                time_per_launch(hooked, (CUfunction)kernel, stream, BURST) - plain[round];
        }
        printf("  %-15s plain %.2f us, added %.0f ns\n", stream ? "created stream" : "null stream",
               median(plain, ROUNDS), median(added, ROUNDS) * 1000);
    }
}

/* As token-by-token inference does it: capture again, update, launch. */
static void time_graph_updates(void)
{
    enum {
        NODES = 500,
        ROUNDS = 41
    };
    cudaStream_t stream;
    cudaGraphExec_t exec = NULL;
    double times[ROUNDS];
    CHECK(cudaStreamCreate(&stream));
    for (double &time : times) {
        const double start = microseconds();
        cudaGraph_t graph;
        cudaGraphExecUpdateResultInfo outcome;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int i = 0; i < NODES; i++)
            empty_kernel<<<1, 1, 0, stream>>>();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(exec ? cudaGraphExecUpdate(exec, graph, &outcome)
                   : cudaGraphInstantiate(&exec, graph));
        CHECK(cudaGraphLaunch(exec, stream));
        CHECK(cudaGraphDestroy(graph));
        CHECK(cudaStreamSynchronize(stream));
        time = (microseconds() - start) / NODES;
    }
    printf("%.2f us a node\n", median(times, ROUNDS));
}

static long resident_kilobytes(pid_t process)
{
    char path[64];
    char line[256];
    long kilobytes = 0;
    snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *status = fopen(path, "re");
    CHECK(!status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            kilobytes = strtol(line + 6, NULL, 10);
    fclose(status);
    return kilobytes;
}

/* Prints when its first kernel had run, and the peak memory of itself and of `cushion run`. */
static void first_kernel(void)
{
    empty_kernel<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    const double ready = microseconds();
    const long supervisor = getenv("LD_PRELOAD") ? resident_kilobytes(getppid()) : 0;
    printf("%f %ld\n", ready, resident_kilobytes(getpid()) + supervisor);
}

static void time_start_up(void)
{
    enum {
        ROUNDS = 11,
        WAYS = 4
    };
    static const char *const ways[WAYS][2] = {
        {"plain", "exec"},
        {"nothing to fence", "exec cushion run --"},
        {"one bad SM", "exec cushion run --bad-sm 7 --"},
        {"the same, first run",
         "exec cushion run --bad-sm 7 --state-dir \"$CUSHION_STATE_DIR/$$\" --"},
    };
    double ready[WAYS][ROUNDS];
    double whole[WAYS][ROUNDS];
    double memory[WAYS][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int way = 0; way < WAYS; way++) {
            char text[256];
            snprintf(text, sizeof text, "%s fence_overhead first-kernel", ways[way][1]);
            const double start = microseconds();
            FILE *child = popen(text, "re"); // NOLINT(cert-env33-c): fixed commands
            CHECK(!child || !fgets(text, sizeof text, child) || pclose(child) != 0);
            char *rest;
            whole[way][round] = (microseconds() - start) / 1000;
            ready[way][round] = (strtod(text, &rest) - start) / 1000;
            memory[way][round] = strtod(rest, NULL) / 1024;
        }
    }
    for (int way = 0; way < WAYS; way++) {
        const double base = way ? 1 : 0;
        printf("  %-20s first kernel %+.0f ms, exit %+.0f ms, host memory %+.1f MB\n", ways[way][0],
               median(ready[way], ROUNDS) - base * median(ready[0], ROUNDS),
               median(whole[way], ROUNDS) - base * median(whole[0], ROUNDS),
               median(memory[way], ROUNDS) - base * median(memory[0], ROUNDS));
    }
}

int main(int argc, char **argv)
{
    const char *job = argc == 2 ? argv[1] : "";
    if (strcmp(job, "launch") == 0)
        time_launches();
    else if (strcmp(job, "graph") == 0)
        time_graph_updates();
    else if (strcmp(job, "start-up") == 0)
        time_start_up();
    else if (strcmp(job, "first-kernel") == 0)
        first_kernel();
    else
        return fprintf(stderr, "usage: fence_overhead launch|graph|start-up\n"), 2;
    return 0;
}
