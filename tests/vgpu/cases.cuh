/* A CUDA program made of named cases, which runs those that its arguments name. With none it lists
 * what to run on any GPU, a line for each process, and with --virtual what to run on that one. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cuda.h>
#include <cuda_runtime.h>

#define EQUAL(actual, expected)                                                                    \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define OK(call) EQUAL(call, 0)
#define TRUE(condition) EQUAL(!!(condition), 1)

static inline void check_equal(long long actual, long long expected, const char *text,
                               const char *file, int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, actual, expected);
    _exit(1);
}

enum where {
    ANY_GPU,
    ANY_GPU_ALONE, /* needs a process of its own */
    VIRTUAL_ONLY,
    NAMED_ONLY /* has checks of its own in the test's driver */
};

struct test_case {
    const char *name;
    void (*run)(void);
    enum where where;
};

#define CASE(function, where)                                                                      \
    {                                                                                              \
#function, function, where                                                                 \
    }

/* A process is slow to start on a real card, so there cases share one if they can. */
static inline void list_cases(const struct test_case *cases, size_t count, bool is_virtual)
{
    for (size_t i = 0; i < count; i++) {
        if (is_virtual ? cases[i].where <= VIRTUAL_ONLY : cases[i].where == ANY_GPU_ALONE)
            puts(cases[i].name);
    }
    for (size_t i = 0; i < count; i++) {
        if (cases[i].where == ANY_GPU)
            printf("%s ", cases[i].name);
    }
    puts("");
}

static inline int run_cases(const struct test_case *cases, size_t count, int argc, char **argv)
{
    if (argc == 1 || strcmp(argv[1], "--virtual") == 0) {
        list_cases(cases, count, argc > 1);
        return 0;
    }
    for (char **name = argv + 1; *name; name++) {
        size_t i = 0;
        while (i < count && strcmp(*name, cases[i].name) != 0)
            i++;
        TRUE(i < count);
        if (name > argv + 1)
            cudaGetLastError(); /* which the case before may have left */
        cases[i].run();
    }
    return 0;
}

#define MAIN(...)                                                                                  \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct test_case cases[] = {__VA_ARGS__};                                     \
        return run_cases(cases, sizeof cases / sizeof *cases, argc, argv);                         \
    }

/* Zeroed host memory that kernels can use. */
static inline int *shared_ints(size_t count)
{
    int *ints;
    OK(cudaMallocHost(&ints, count * sizeof *ints));
    memset(ints, 0, count * sizeof *ints);
    return ints;
}

static inline int *device_ints(size_t count)
{
    int *ints;
    OK(cudaMalloc(&ints, count * sizeof *ints));
    OK(cudaMemset(ints, 0, count * sizeof *ints));
    OK(cudaDeviceSynchronize());
    return ints;
}

static inline int read_int(const int *on_device)
{
    int value;
    OK(cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static inline cudaEvent_t new_event(void)
{
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    return event;
}

static inline int attribute(cudaDeviceAttr which)
{
    int value;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

/* A gate holds back a stream until the host opens it, or for 20 seconds. */
static inline void wait_at_gate(void *gate)
{
    for (int i = 0; i < 20000 && !__atomic_load_n((int *)gate, __ATOMIC_ACQUIRE); i++)
        usleep(1000);
}

static inline int *close_gate(cudaStream_t stream)
{
    int *gate = (int *)calloc(1, sizeof *gate);
    OK(cudaLaunchHostFunc(stream, wait_at_gate, gate));
    return gate;
}

/* First leaves time for anything that wrongly ignores the gate to run. */
static inline void open_gate(int *gate)
{
    usleep(20000);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
}
