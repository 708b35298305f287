/* speed [ROUNDS]: the time of verified products over that of cuBLAS alone, under `cushion run`. The
 * two take turns in one process, since a GPU drifts as it warms. */
#include <algorithm>
#include <initializer_list>

#include "../../tests/gemm/caller.cuh"
#include "base/clock.h"

enum {
    MOST_ROUNDS = 31
};
static int rounds = 11;
static double host_seconds; /* to issue one product, in the last sample */
static decltype(&cublasGemmStridedBatchedEx_64) unhooked;

static void multiply_through(decltype(unhooked) call, const problem &p)
{
    OK(call(blas, p.a_operation, p.b_operation, p.m, p.n, p.k, p.scalars[0], p.a.data, p.a.type,
            p.a.leading, (long long)p.a.stride, p.b.data, p.b.type, p.b.leading,
            (long long)p.b.stride, p.scalars[1], p.c.data, p.c.type, p.c.leading,
            (long long)p.c.stride, p.batch, p.types->compute, CUBLAS_GEMM_DEFAULT));
}

template <typename Work> static double milliseconds_for(Work work, int repeats)
{
    static cudaEvent_t start, stop;
    if (!start) {
        OK(cudaEventCreate(&start));
        OK(cudaEventCreate(&stop));
    }
    float milliseconds;
    OK(cudaEventRecord(start, stream));
    const double began = clock_seconds();
    for (int i = 0; i < repeats; i++)
        work();
    host_seconds = (clock_seconds() - began) / repeats;
    OK(cudaEventRecord(stop, stream));
    OK(cudaEventSynchronize(stop));
    OK(cudaEventElapsedTime(&milliseconds, start, stop));
    return milliseconds / (double)repeats;
}

template <typename Work>
static void compare(const problem &p, const char *note, const char *target, Work verified)
{
    const auto plain = [&] { multiply_through(unhooked, p); };
    milliseconds_for(verified, 1);
    const double once = milliseconds_for(plain, 1);
    const int repeats = (int)std::min(200.0, 8 / once + 1);
    double ratios[MOST_ROUNDS] = {}, total = 0, on_host = INFINITY;
    for (int round = 0; round < rounds; round++) {
        const double before = milliseconds_for(plain, repeats);
        const double both = 2 * milliseconds_for(verified, 2 * repeats);
        on_host = fmin(on_host, host_seconds);
        const double pair = before + milliseconds_for(plain, repeats);
        ratios[round] = both / pair;
        total += pair / 2 / rounds;
    }
    std::sort(ratios, ratios + rounds);
    const double extra = ratios[rounds / 2] - 1;
    printf("  %-5s %5d x %5d x %5d x %-5d %-16s %9.3f ms %+7.2f%% %+8.1f us %7.1f us  %s\n",
           p.types->name, p.m, p.n, p.k, p.batch, note, total, 100 * extra, 1000 * extra * total,
           1e6 * on_host, target);
    fflush(stdout);
}

static void time_repairs(const problem &p)
{
    const caller caller = open_caller(p);
    cushion_verdict *verdict;
    OK(cudaMallocHost(&verdict, sizeof *verdict));
    for (const int errors : {0, 2, 16}) {
        char note[32];
        snprintf(note, sizeof note, "API, %d errors", errors);
        const int side = errors == 16 ? 4 : errors;
        compare(p, note, errors ? "1%" : "", [&] {
            OK(cushion_verify_begin(&caller.gemm, caller.workspace, caller.size, stream));
            multiply_through(unhooked, p);
            if (errors)
                inflict(p, {100, 200, side, errors / side, 2001, 2503, 1000});
            OK(cushion_verify_end(&caller.gemm, caller.workspace, caller.size, verdict, stream));
        });
        EQUAL(verdict->errors, errors);
    }
    OK(cudaFree(caller.workspace));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *precision;
        int m, n, k, batch;
        const char *target;
        bool transposes_a;
    } rows[] = {
        {"fp32", 64, 64, 64, 1, "", false},
        {"fp32", 32, 32, 32, 4096, "", false},
        {"bf16", 1024, 1024, 64, 128, "", true},
        {"bf16", 14336, 8, 4096, 1, "", true},
        {"bf16", 1024, 16384, 1024, 1, "", true},
        {"bf16", 4096, 16384, 1024, 1, "", true},
        {"int8", 8192, 8192, 8192, 1, "", true},
        {"c32", 4096, 4096, 4096, 1, "", false},
        {"bf16", 4096, 4096, 4096, 1, "", false},
        {"fp64", 4096, 4096, 4096, 1, "2%", false},
        {"fp32", 4096, 4096, 4096, 1, "2%", false},
        {"tf32", 10240, 10240, 10240, 1, "", false},
        {"bf16", 10240, 10240, 10240, 1, "4%", false},
        {"fp64", 10240, 10240, 10240, 1, "0.7%", false},
        {"fp32", 10240, 10240, 10240, 1, "0.7%", false},
    };
    rounds = argc > 1 ? std::clamp((int)strtol(argv[1], nullptr, 10), 1, (int)MOST_ROUNDS) : rounds;
    start_blas();
    unhooked = (decltype(unhooked))library_function("cublasGemmStridedBatchedEx_64");
    TRUE(unhooked != &cublasGemmStridedBatchedEx_64);
    printf("  %-52s %12s %20s %10s  target\n", "m x n x k x batch", "cuBLAS", "added", "to issue");
    for (const auto &row : rows) {
        problem p = {precision_named(row.precision), row.m, row.n, row.k, row.batch};
        p.a_operation = row.transposes_a ? CUBLAS_OP_T : CUBLAS_OP_N;
        open_problem(p);
        compare(p, "", row.target, [&] { multiply_through(cublasGemmStridedBatchedEx_64, p); });
        close_problem(p);
    }
    for (const char *name : {"fp32", "fp64"}) {
        problem p = {precision_named(name), 10240, 10240, 10240};
        open_problem(p);
        time_repairs(p);
        close_problem(p);
    }
    return 0;
}
