/* Calls gemm/exposed.h as the preloaded library does, and injects errors from the host while the
 * product is exposed. The argument names a case. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gemm/exposed.h"

#include <cuda_runtime_api.h>

#include "base/macros.h"
#include "base/random.h"
#include "gemm/verifier.h"

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

enum {
    M = 72,
    N = 40,
    K = 2048,
};

static cublasHandle_t blas;
static cudaStream_t stream;

/* `damaged` elements, `step` apart, get `error` added in each panel that is exposed. */
struct trial {
    bool is_double, has_nan, is_constant, cannot_begin, cannot_end;
    double beta, error;
    unsigned panels;
    int damaged, step;

    bool is_low;
    unsigned begins, ends;
    double before_end; /* the first damaged element */
    double a[M * K], b[K * N], c[M * N];
    union {
        float single;
        double dual;
    } scalars[2];
    struct gemm_call call;
    struct exposed_outcome outcome;
};

static struct trial trial;

static size_t element_size(void)
{
    return trial.is_double ? sizeof(double) : sizeof(float);
}

static void write_at(const void *matrix, int start, int count, const double *values)
{
    static float singles[M * K];
    for (int i = 0; i < count; i++)
        singles[i] = (float)values[i];
    EXPECT(!cudaMemcpy((char *)matrix + start * element_size(),
                       trial.is_double ? (void *)values : singles, count * element_size(),
                       cudaMemcpyHostToDevice));
    EXPECT(!cudaStreamSynchronize(cudaStreamLegacy));
}

static double read_c(int index)
{
    __typeof__(trial.scalars[0]) value;
    EXPECT(!cudaMemcpy(&value, (char *)trial.call.c + index * element_size(), element_size(),
                       cudaMemcpyDeviceToHost));
    return trial.is_double ? value.dual : value.single;
}

static void *make_matrix(double *values, int count, uint64_t seed)
{
    void *matrix;
    for (int i = 0; i < count; i++)
        values[i] = trial.is_constant ? 0.1F : (float)(random_next(&seed) % 2001) / 1000 - 1;
    values[count - 1] = trial.has_nan && values == trial.b ? NAN : values[count - 1];
    EXPECT(!cudaMalloc(&matrix, count * element_size()));
    write_at(matrix, 0, count, values);
    return matrix;
}

/* Straight to cuBLAS, past the preloaded library's own checks. */
static cublasStatus_t submit(const struct gemm_call *call)
{
    const cublasStatus_t status =
        LIBRARY_CALL(CUBLAS_VER_MAJOR, cublasGemmEx, blas, CUBLAS_OP_N, CUBLAS_OP_N, M, N,
                     (int)call->k, call->alpha, call->a, call->a_type, M, call->b, call->b_type, K,
                     call->beta, (void *)call->c, call->c_type, M, call->compute, call->algorithm);
    for (int i = 0; trial.is_low && i < trial.damaged; i++)
        write_at(call->c, i * trial.step, 1, &(double){read_c(i * trial.step) + trial.error});
    trial.before_end = trial.is_low ? read_c(0) : 0;
    return status;
}

static bool begin(void *context)
{
    EXPECT(context == &trial && !trial.is_low && cudaStreamQuery(stream) == cudaSuccess);
    trial.begins++;
    return trial.is_low = !trial.cannot_begin;
}

static bool end(void *context)
{
    EXPECT(context == &trial && trial.is_low && cudaStreamQuery(stream) == cudaSuccess);
    EXPECT(read_c(0) == trial.before_end || isnan(trial.before_end)); /* no repair has run yet */
    trial.ends++;
    trial.is_low = false;
    return !trial.cannot_end;
}

static void prepare(void)
{
    struct gemm_call *call = &trial.call;
    *call = gemm_call_of(CALL_cublasGemmEx, CUBLAS_VER_MAJOR, "cublasGemmEx",
                         trial.is_double ? CUDA_R_64F : CUDA_R_32F, false);
    for (int i = 0; i < 2; i++)
        if (trial.is_double)
            trial.scalars[i].dual = i ? trial.beta : 1;
        else
            trial.scalars[i].single = i ? (float)trial.beta : 1;
    call->handle = blas;
    call->m = call->lda = call->ldc = M;
    call->n = N;
    call->k = call->ldb = K;
    call->alpha = &trial.scalars[0];
    call->beta = &trial.scalars[1];
    call->a = make_matrix(trial.a, M * K, 1);
    call->b = make_matrix(trial.b, K * N, 2);
    call->c = make_matrix(trial.c, M * N, 3);
}

static cublasStatus_t expose(void)
{
    const struct exposure exposure = {trial.panels, begin, end, &trial};
    return exposed_submit(&trial.call, submit, &exposure, &trial.outcome);
}

/* The elements of C are about 15 in size. */
static int count_wrong(void)
{
    int wrong = 0;
    for (int i = 0; i < M * N; i++) {
        double right = trial.beta * trial.c[i];
        for (int j = 0; j < K; j++)
            right += trial.a[j * M + i % M] * trial.b[i / M * K + j];
        const double value = read_c(i);
        wrong += isnan(right) ? !isnan(value)
                              : !(fabs(value - right) < (trial.is_double ? 1e-11 : 2e-3));
    }
    return wrong;
}

static void expect(uint64_t errors, uint64_t recomputed)
{
    prepare();
    EXPECT(expose() == CUBLAS_STATUS_SUCCESS && !trial.outcome.is_spoiled);
    EXPECT(trial.outcome.errors == errors && trial.outcome.recomputed == recomputed);
    EXPECT(trial.outcome.was_exposed == !trial.cannot_begin);
    EXPECT(trial.ends == (trial.cannot_begin ? 0 : trial.begins));
    EXPECT(count_wrong() == 0);
}

/* The worst case of rounding is 0.12 in fp32, and 2e-10 in fp64. */
static void repairs(void)
{
    trial = (struct trial){.damaged = 5, .step = M + 1, .error = 0.03, .is_low = true};
    prepare();
    EXPECT(submit(&trial.call) == CUBLAS_STATUS_SUCCESS && count_wrong() == 5);

    trial = (struct trial){.damaged = 5, .step = M + 1, .error = 0.03};
    expect(5, 0);
    trial = (struct trial){.damaged = 3, .step = 7, .error = 8e-11, .is_double = true, .beta = 2};
    expect(3, 0);
    trial = (struct trial){.damaged = 2, .step = 99, .error = NAN, .panels = 4, .beta = -1};
    expect(8, 0);
    EXPECT(trial.begins == 4);
}

static void recomputes(void)
{
    trial = (struct trial){.damaged = M * N / 2, .step = 2, .error = 1, .beta = 0.5};
    expect(0, 1);
    /* Only the last column of the last panel is blind, but that is where the error may be. */
    trial = (struct trial){.damaged = 1, .error = 9, .has_nan = true, .panels = 2};
    expect(2, 1);
}

static void healthy(void)
{
    trial = (struct trial){.is_double = true, .panels = 3};
    expect(0, 0);
    trial = (struct trial){.damaged = 1, .error = 9, .cannot_begin = true};
    expect(0, 0);
    trial = (struct trial){.is_constant = true};
    prepare();
    EXPECT(expose() == CUBLAS_STATUS_SUCCESS && !trial.outcome.errors && count_wrong() == 0);
}

static void spoiled(void)
{
    trial = (struct trial){.damaged = 1, .error = 9, .cannot_end = true, .panels = 2};
    prepare();
    EXPECT(expose() == CUBLAS_STATUS_EXECUTION_FAILED && trial.outcome.is_spoiled);
    EXPECT(trial.begins == 1 && read_c(0) == trial.before_end);
}

static void refuses(void)
{
    struct exposed_shape shape;
    cudaGraph_t graph;
    prepare();
    EXPECT(exposed_is_checkable(&trial.call, &shape) && shape.k == K && shape.stream == stream);
    EXPECT(shape.precision == EXPOSED_FP32 && shape.most_panels == K / 64 && !shape.reads_c);

    /* As the hooks of a capture do. */
    verifier_track_captures();
    EXPECT(!verifier_has_captures());
    verifier_capture_will_begin();
    EXPECT(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT(verifier_has_captures() && !exposed_is_checkable(&trial.call, &shape));
    const bool was_capturing = verifier_is_capturing(stream);
    EXPECT(!cudaStreamEndCapture(stream, &graph));
    verifier_capture_ended(CUDA_SUCCESS, was_capturing, stream);
    EXPECT(!verifier_has_captures());

    EXPECT(!cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    EXPECT(!exposed_is_checkable(&trial.call, &shape));
    EXPECT(expose() == CUBLAS_STATUS_SUCCESS && !trial.begins && !trial.outcome.was_exposed);
    EXPECT(read_c(0) != trial.c[0]);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"repairs", repairs},
                 {"recomputes", recomputes},
                 {"healthy", healthy},
                 {"spoiled", spoiled},
                 {"refuses", refuses}};
    EXPECT(!cudaStreamCreate(&stream) && !cublasCreate_v2(&blas) &&
           !cublasSetStream_v2(blas, stream));
    for (int word = 1; word < argc; word++)
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            if (strcmp(argv[word], cases[i].name) == 0)
                cases[i].run();
    return 0;
}
