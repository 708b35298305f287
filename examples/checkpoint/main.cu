/* Runs the kernels with two checkpoints each, and prints a digest of every result.
 *
 *   checkpoints [SIZE] [sgemm] [stencil] [kmeans] [smooth]      SIZE is 0 (the default) to 3 */
#include <cmath>
#include <cstring>
#include <cushion/checkpoint.h>

#include "workloads.cuh"

template <typename workload> static void run(const char *name, int size)
{
    workload work(size);
    work.launch(3);
    check(cudaGetLastError());
    const unsigned long long digest = work.result.digest();
    printf("%s: %016llx%s\n", name, digest, work.is_right() ? "" : " WRONG");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(const char *, int);
    } workloads[] = {{"sgemm", run<sgemm_workload>},
                     {"stencil", run<stencil_workload>},
                     {"kmeans", run<kmeans_workload>},
                     {"smooth", run<smooth_workload>}};
    const bool has_size = argc > 1 && strlen(argv[1]) == 1 && strchr("0123", argv[1][0]);
    const int size = has_size ? argv[1][0] - '0' : 0;
    int runs = 0;
    for (const auto &workload : workloads) {
        bool is_wanted = argc == 1 + has_size;
        for (int i = 1; i < argc; i++)
            is_wanted |= strcmp(argv[i], workload.name) == 0;
        if (is_wanted)
            workload.run(workload.name, size);
        runs += is_wanted;
    }
    if (runs >= argc - 1 - has_size)
        return 0;
    fprintf(stderr, "usage: checkpoints [0|1|2|3] [sgemm] [stencil] [kmeans] [smooth]\n");
    return 2;
}
