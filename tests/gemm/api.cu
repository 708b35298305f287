/* The public API, with errors of known place and size. */
#include <initializer_list>

#include "caller.cuh"

static cushion_verdict *verdict;

static void begin()
{
    start_blas();
    OK(cudaMallocHost(&verdict, sizeof *verdict));
}

static void enqueue(const problem &p, const caller &caller, std::initializer_list<damage> damages)
{
    OK(cushion_verify_begin(&caller.gemm, caller.workspace, caller.size, stream));
    OK(multiply(p));
    for (const damage &each : damages)
        inflict(p, each);
    OK(cushion_verify_end(&caller.gemm, caller.workspace, caller.size, verdict, stream));
}

/* The damage must show without the check, and be gone with it. Nothing else may change. */
static void expect_repairs(problem p, int count, std::initializer_list<damage> damages)
{
    open_problem(p);
    const caller caller = open_caller(p);
    char *old_c = download(p, p.c);
    OK(multiply(p));
    char *healthy = download(p, p.c);
    for (const damage &each : damages)
        inflict(p, each);
    EQUAL(count_wrong(p, old_c), count);

    fill_operand(p, p.c, NORMAL, 2);
    enqueue(p, caller, damages);
    EQUAL(count_wrong(p, old_c), 0);
    EQUAL(verdict->errors, count);
    EQUAL(verdict->unrepaired + verdict->unchecked, 0);
    char *repaired = download(p, p.c);
    int changed = 0;
    for (size_t i = 0; i < bytes_in(p, p.c); i += size_of(p.c.type))
        changed += memcmp(healthy + i, repaired + i, size_of(p.c.type)) != 0;
    TRUE(changed <= count);
    for (char *copy : {old_c, healthy, repaired})
        free(copy);
    close_problem(p);
}

static void any_pattern_is_repaired()
{
    begin();
    problem p = {precision_named("fp32"), 136, 72, 40};
    p.beta = 0.5;
    expect_repairs(p, 0, {});
    expect_repairs(p, 1, {{135, 71, 1, 1, 1, 1, 0.05}});
    expect_repairs(p, 2, {{3, 4, 1, 1, 1, 1, 7}, {90, 60, 1, 1, 1, 1, 1e30}});
    expect_repairs(p, 2,
                   {{3, 4, 1, 1, 1, 1, 5}, {9, 4, 1, 1, 1, 1, -5}}); /* a plain sum is blind */
    expect_repairs(p, 4, {{3, 4, 1, 2, 1, 9, 5}, {9, 4, 1, 2, 1, 9, -5}});
    expect_repairs(p, 2, {{3, 4, 1, 1, 1, 1, NAN}, {5, 6, 1, 1, 1, 1, INFINITY}});
    expect_repairs(p, 136, {{0, 5, 136, 1, 1, 1, 3}});
    expect_repairs(p, 72, {{7, 0, 1, 72, 1, 1, 3}});
    expect_repairs(p, 16, {{1, 2, 4, 4, 31, 17, -2}});
    expect_repairs(p, 136 * 72, {{0, 0, 136, 72, 1, 1, 1}});
}

/* Large enough for several tiles each way, in every order of the operands. */
static void every_tile_is_weighed()
{
    begin();
    for (const char *name : {"fp64", "fp32", "bf16"}) {
        for (int order = 0; order < 2; order++) {
            problem p = {precision_named(name), order ? 264 : 1040, 40, order ? 136 : 40};
            p.a_operation = p.b_operation = (cublasOperation_t)order;
            p.padding = 8;
            expect_repairs(p, 4, {{1, 0, 2, 2, p.m - 2, 39, 20}});
        }
    }
}

static void integers_are_exact()
{
    begin();
    problem p = {precision_named("int8"), 64, 32, 128, 3};
    p.through = ENTRY_STRIDED;
    p.a_operation = CUBLAS_OP_T;
    expect_repairs(p, 1, {{9, 9, 1, 1, 1, 1, 0, 1, 2}});
    p = {precision_named("int8"), 532, 36, 532}; /* several tiles each way */
    p.a_operation = CUBLAS_OP_T;
    expect_repairs(p, 4, {{1, 0, 2, 2, p.m - 2, 35, 0, 1}});
}

static void a_graph_gives_a_verdict_each_time()
{
    begin();
    problem p = {precision_named("fp32"), 64, 48, 32};
    open_problem(p);
    const caller caller = open_caller(p);
    OK(multiply(p));
    begin_capture();
    enqueue(p, caller, {{5, 6, 3, 1, 1, 1, 9}});
    cudaGraphExec_t graph = end_capture();
    for (const style inputs : {NORMAL, SOME_NOT_FINITE, POSITIVE}) {
        fill_operand(p, p.a, inputs, 7);
        OK(cudaGraphLaunch(graph, stream));
        OK(cudaStreamSynchronize(stream));
        EQUAL(verdict->unchecked, inputs == SOME_NOT_FINITE);
        EQUAL(verdict->errors, inputs == SOME_NOT_FINITE ? 0 : 3);
    }
}

/* Whether cuBLAS gives NaN for 0 times NaN depends on its kernel, so either must stand. */
static void a_zero_on_the_device_may_scale_a_nan()
{
    begin();
    for (const double alpha : {0, 1}) {
        problem p = {precision_named("fp32"), 64, 48, 32};
        p.alpha = alpha;
        p.scalars_on_device = true;
        open_problem(p);
        const caller caller = open_caller(p);
        inflict(p, {5, 6, 1, 1, 1, 1, NAN});
        enqueue(p, caller, {{5, 6, 1, 1, 1, 1, NAN}, {7, 8, 1, 1, 1, 1, 3}});
        OK(cudaStreamSynchronize(stream));
        EQUAL(verdict->errors, 1);
    }
}

static void bad_arguments_are_named()
{
    begin();
    problem p = {precision_named("fp32"), 64, 48, 32};
    open_problem(p);
    const caller caller = open_caller(p);
    const auto refuses = [&](cushion_status status, const char *words, auto change) {
        cushion_gemm gemm = caller.gemm;
        change(gemm);
        EQUAL(cushion_verify_begin(&gemm, caller.workspace, caller.size, stream), status);
        TRUE(strstr(cushion_verify_error(), words));
    };
    refuses(CUSHION_INVALID, "sizeof", [](cushion_gemm &gemm) { gemm.size = 0; });
    refuses(CUSHION_INVALID, "leading", [](cushion_gemm &gemm) { gemm.lda = 1; });
    refuses(CUSHION_INVALID, "size", [](cushion_gemm &gemm) { gemm.n = -1; });
    refuses(CUSHION_INVALID, "too small",
            [](cushion_gemm &gemm) { gemm.pointer_mode = CUBLAS_POINTER_MODE_DEVICE; });
    refuses(CUSHION_UNSUPPORTED, "overlaps", [](cushion_gemm &gemm) { gemm.a = gemm.c; });
    refuses(CUSHION_UNSUPPORTED, "types",
            [](cushion_gemm &gemm) { gemm.compute = CUBLAS_COMPUTE_32F_FAST_16F; });
    EQUAL(cushion_verify_end(&caller.gemm, caller.workspace, caller.size, nullptr, stream),
          CUSHION_INVALID);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        CASE(any_pattern_is_repaired, ANY_GPU),
        CASE(every_tile_is_weighed, ANY_GPU),
        CASE(integers_are_exact, ANY_GPU),
        CASE(a_graph_gives_a_verdict_each_time, ANY_GPU),
        CASE(a_zero_on_the_device_may_scale_a_nan, ANY_GPU),
        CASE(bad_arguments_are_named, ANY_GPU),
    };
    return run_cases(cases, sizeof cases / sizeof *cases, argc, argv);
}
