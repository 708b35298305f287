/* How fast the virtual GPU runs kernels on one core, beside plain C that gives the same results,
 * and how much faster on all cores.
 * A thread-instruction is one PTX instruction reached by one thread; idle lanes do not count.
 *
 *   bench_vgpu [KERNEL|all [avx512|avx2|sse2]] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/macros.h"
#include "job.h"

enum {
    ELEMENTS = 1 << 24,
    REPEATS = 5, /* the best counts */
    THREADS = 256,
    TILE = 16,
};

struct arguments {
    float *a, *b, *c;
    int n;
};

static void matmul(struct arguments in)
{
    for (int i = 0; i < in.n; i++) {
        for (int k = 0; k < in.n; k++) {
            for (int j = 0; j < in.n; j++)
                in.c[i * in.n + j] += in.a[i * in.n + k] * in.b[k * in.n + j];
        }
    }
}

static void transpose(struct arguments in)
{
    for (int i = 0; i < in.n * in.n; i++)
        in.c[i % in.n * in.n + i / in.n] = in.a[i];
}

static void saxpy(struct arguments in)
{
    for (int i = 0; i < in.n; i++)
        in.c[i] = 2 * in.a[i] + in.b[i];
}

static void gather(struct arguments in)
{
    for (unsigned i = 0; i < (unsigned)in.n; i++)
        in.c[i] = in.a[i * 2654435761U % (unsigned)in.n];
}

static void collatz(struct arguments in)
{
    for (int i = 0; i < in.n; i++) {
        int steps = 0;
        for (uint64_t value = (uint64_t)i + 1; value != 1; steps++) {
            if (value & 1)
                value = 3 * value + 1;
            else
                for (; !(value & 3) && value > 4; steps++)
                    value /= 2;
            value /= 2;
        }
        in.c[i] = (float)steps;
    }
}

static void insertion_sort(struct arguments in)
{
    for (int first = 0; first < in.n; first++) {
        float sorted[24];
        for (int i = 0; i < 24; i++) {
            float value = in.a[(first + i) % in.n];
            int at = i;
            for (; at > 0 && sorted[at - 1] > value; at--)
                sorted[at] = sorted[at - 1];
            sorted[at] = value;
        }
        in.c[first] = sorted[first % 24];
    }
}

static void reduce(struct arguments in)
{
    for (int i = 0; i < in.n; i++)
        in.c[i / THREADS] += in.a[i];
}

static void histogram(struct arguments in)
{
    for (int i = 0; i < in.n; i++)
        in.c[(int)(in.a[i] * 16 + in.b[i]) & 255]++;
}

static void transcendental(struct arguments in)
{
    for (int i = 0; i < in.n; i++)
        in.c[i] = expf(in.a[i] / 8) * logf(in.b[i] + 9) + sinf(in.a[i]) / sqrtf(in.b[i] + 9);
}

static const struct workload {
    const char *name;
    void (*in_c)(struct arguments in);
    int n;
    bool tiled;      /* over an n x n matrix; otherwise one thread for each of n elements, */
    unsigned blocks; /* or this many blocks */
} workloads[] = {
#define WORKLOAD(kernel, reference, ...)                                                           \
    {                                                                                              \
        .name = #kernel, .in_c = reference, .n = __VA_ARGS__                                       \
    }
    WORKLOAD(matmul, matmul, 256, .tiled = true),
    WORKLOAD(matmul, matmul, 777, .tiled = true),
    WORKLOAD(tensor_matmul, matmul, 256, .tiled = true),
    WORKLOAD(transpose, transpose, 4096, .tiled = true),
    WORKLOAD(saxpy, saxpy, 1000),
    WORKLOAD(saxpy, saxpy, ELEMENTS - 1),
    WORKLOAD(gather, gather, ELEMENTS),
    WORKLOAD(collatz, collatz, 200000),
    WORKLOAD(insertion_sort, insertion_sort, 100000),
    WORKLOAD(reduce, reduce, ELEMENTS / 4),
    WORKLOAD(histogram, histogram, ELEMENTS / 4, .blocks = 64),
    WORKLOAD(transcendental, transcendental, ELEMENTS / 8),
};

static void require(bool condition, const char *message)
{
    if (condition)
        return;
    fprintf(stderr, "bench_vgpu: %s\n", message);
    exit(1);
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct vgpu_launch launch_of(const struct workload *workload, struct vgpu_module *module)
{
    unsigned n = (unsigned)workload->n, tiles = (n + TILE - 1) / TILE;
    struct vgpu_launch launch = {
        .kernel = vgpu_module_kernel(module, workload->name),
        .grid = {workload->blocks ? workload->blocks : (n + THREADS - 1) / THREADS, 1, 1},
        .block = {THREADS, 1, 1},
    };
    if (workload->tiled) {
        launch.grid = (struct vgpu_dim){tiles, tiles, 1};
        launch.block = (struct vgpu_dim){TILE, TILE, 1};
    }
    return launch;
}

static size_t results_of(const struct workload *workload)
{
    return (size_t)workload->n * (workload->tiled ? (size_t)workload->n : 1);
}

static double time_in_c(const struct workload *workload, struct arguments in)
{
    double best = INFINITY;
    for (int i = 0; i < REPEATS; i++) {
        memset(in.c, 0, results_of(workload) * sizeof(float));
        double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
        workload->in_c(in);
        best = fmin(best, seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start);
    }
    return best;
}

struct trial {
    struct vgpu_launch launch;
    struct arguments in;
    const float *expected;
    size_t count;
};

static double time_on(struct vgpu_device *device, clockid_t clock, struct trial trial)
{
    double best = INFINITY;
    trial.launch.parameters = &trial.in;
    for (int i = 0; i < REPEATS; i++) {
        struct job job;
        memset(trial.in.c, 0, trial.count * sizeof(float));
        double start = seconds_on(clock);
        job_start(&job, device, trial.launch);
        require(job_wait(&job) == CUDA_SUCCESS, job.failure.message);
        best = fmin(best, seconds_on(clock) - start);
    }
    for (size_t i = 0; i < trial.count; i++)
        require(fabsf(trial.in.c[i] - trial.expected[i]) < 1e-4F, "the results differ");
    return best;
}

struct bench {
    struct vgpu_device *one_core, *all_cores;
    struct vgpu_module *module;
    float *buffers[4]; /* two inputs, the kernel's results and those of plain C */
};

static void measure(const struct workload *workload, const struct bench *bench)
{
    float *const *buffers = bench->buffers;
    struct trial trial = {launch_of(workload, bench->module),
                          {buffers[0], buffers[1], buffers[2], workload->n},
                          buffers[3],
                          results_of(workload)};
    double in_c =
        time_in_c(workload, (struct arguments){buffers[0], buffers[1], buffers[3], workload->n});
    uint64_t before = total_counts(bench->one_core).thread_instructions;
    double alone = time_on(bench->one_core, CLOCK_PROCESS_CPUTIME_ID, trial);
    double executed =
        (double)(total_counts(bench->one_core).thread_instructions - before) / REPEATS;
    double together = time_on(bench->all_cores, CLOCK_MONOTONIC, trial);
    printf("%-15s %9d %14.1f %10.3f %12.2f %10.1f %12.1f\n", workload->name, workload->n,
           executed * 1e-6, alone * 1e3, executed / alone * 1e-9, alone / in_c, alone / together);
}

int main(int argc, char **argv)
{
    struct vgpu_config config = {.sm_count = 16};
    if (argc > 2 && strcmp(argv[2], "avx512") != 0)
        config.vectors = strcmp(argv[2], "avx2") ? VGPU_VECTORS_SSE2 : VGPU_VECTORS_AVX2;
    struct error error;
    struct bench bench = {.all_cores = vgpu_device_create(&config, &error)};
    config.workers = 1;
    bench.one_core = vgpu_device_create(&config, &error);
    require(bench.one_core && bench.all_cores, error.message);
    size_t size;
    char *ptx = file_read(KERNELS_PATH, SIZE_MAX / 2, &size, &error);
    bench.module = ptx ? vgpu_module_load(bench.one_core, ptx, size, &error) : NULL;
    require(bench.module, error.message);
    for (unsigned i = 0, state = 1; i < COUNT_OF(bench.buffers); i++) {
        bench.buffers[i] = vgpu_allocate(ELEMENTS * sizeof(float), NULL);
        require(bench.buffers[i], "no memory");
        for (size_t k = 0; k < ELEMENTS; k++)
            bench.buffers[i][k] = (float)((state = state * 1664525 + 1013904223) >> 28) - 8;
    }
    printf("%-15s %9s %14s %10s %12s %10s %12s\n", "kernel", "n", "M thread-instr", "ms",
           "G a second", "x plain C", "x all cores");
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        if (argc < 2 || !strcmp(argv[1], "all") || !strcmp(argv[1], workloads[i].name))
            measure(&workloads[i], &bench);
    }
    vgpu_module_unload(bench.module);
    vgpu_device_destroy(bench.one_core);
    vgpu_device_destroy(bench.all_cores);
    free(ptx);
    return 0;
}
