/* cuBLAS and cuBLASLt products. The inputs are small integers, so every type has the exact answer.
 */
#include <math.h>

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cases.cuh"

static int below(int limit)
{
    static unsigned seed = 1;
    return rand_r(&seed) % limit;
}

struct type {
    cudaDataType id;
    size_t part_size;
    int parts; /* 2 if complex */
};

static const struct type int8 = {CUDA_R_8I, 1, 1}, int32 = {CUDA_R_32I, 4, 1},
                         real16 = {CUDA_R_16F, 2, 1}, brain16 = {CUDA_R_16BF, 2, 1},
                         real32 = {CUDA_R_32F, 4, 1}, real64 = {CUDA_R_64F, 8, 1},
                         complex32 = {CUDA_C_32F, 4, 2}, complex64 = {CUDA_C_64F, 8, 2};

static void encode(void *part, struct type type, int value)
{
    if (type.id == CUDA_R_8I)
        *(signed char *)part = (signed char)value;
    else if (type.id == CUDA_R_32I)
        *(int *)part = value;
    else if (type.id == CUDA_R_16F)
        *(__half *)part = __float2half((float)value);
    else if (type.id == CUDA_R_16BF)
        *(__nv_bfloat16 *)part = __float2bfloat16((float)value);
    else if (type.part_size == 4)
        *(float *)part = (float)value;
    else
        *(double *)part = value;
}

/* A batch of column-major matrices with padded columns, as integers and in pinned memory. */
struct matrix {
    struct type type;
    int rows, columns, leading, stride, batches;
    int *values; /* a real and an imaginary part each */
    char *data;
};

static struct matrix random_matrix(struct type type, int rows, int columns, int batches)
{
    int leading = (rows + 4 + below(8)) / 4 * 4;
    struct matrix matrix = {type, rows, columns, leading, leading * columns, batches, NULL, NULL};
    int count = matrix.stride * batches;
    matrix.values = shared_ints(2 * count);
    matrix.data = (char *)shared_ints(4 * count);
    for (int i = 0; i < count * type.parts; i++) {
        int value = matrix.values[i / type.parts * 2 + i % type.parts] = below(3) - 1;
        encode(matrix.data + i * type.part_size, type, value);
    }
    return matrix;
}

static struct matrix random_operand(struct type type, cublasOperation_t op, int rows, int columns,
                                    int batches)
{
    return random_matrix(type, op ? columns : rows, op ? rows : columns, batches);
}

static int *at(const struct matrix *matrix, cublasOperation_t op, int batch, int row, int column)
{
    return &matrix->values[2 * (batch * matrix->stride + (op ? row : column) * matrix->leading +
                                (op ? column : row))];
}

/* The padding must be untouched too. */
static void expect_values(const struct matrix *matrix)
{
    OK(cudaDeviceSynchronize());
    struct type type = matrix->type;
    for (int i = 0; i < matrix->stride * matrix->batches * type.parts; i++) {
        int value = matrix->values[i / type.parts * 2 + i % type.parts];
        double expected, zero = 0;
        char *part = matrix->data + i * type.part_size;
        encode(&expected, type, value);
        if (value == 0 && type.id != CUDA_R_32I)
            part[type.part_size - 1] &= 0x7f; /* -0 will do */
        OK(memcmp(part, value ? &expected : &zero, type.part_size));
    }
}

struct problem {
    cublasOperation_t op_a, op_b;
    int m, n, k, batches;
    struct matrix a, b, c;
    double alpha[2], beta[2]; /* 2 and -1, in the type of the scalars */
};

static void solve_on_host(struct problem *p)
{
    for (int i = 0; i < p->batches * p->m * p->n; i++) {
        int row = i % p->m, column = i / p->m % p->n, batch = i / p->m / p->n;
        int *c = at(&p->c, CUBLAS_OP_N, batch, row, column);
        c[0] = -c[0], c[1] = -c[1];
        for (int j = 0; j < p->k; j++) {
            const int *a = at(&p->a, p->op_a, batch, row, j);
            const int *b = at(&p->b, p->op_b, batch, j, column);
            int a_imaginary = p->op_a == CUBLAS_OP_C ? -a[1] : a[1];
            int b_imaginary = p->op_b == CUBLAS_OP_C ? -b[1] : b[1];
            c[0] += 2 * (a[0] * b[0] - a_imaginary * b_imaginary);
            c[1] += 2 * (a[0] * b_imaginary + a_imaginary * b[0]);
        }
    }
}

/* Its C already holds the answer among its integers, and the input in its data. */
static struct problem random_problem(struct type in, struct type out, struct type scale,
                                     int batches)
{
    struct problem p = {};
    bool integers = in.id == CUDA_R_8I; /* a real GPU has only this shape for them */
    p.op_a = integers ? CUBLAS_OP_T : (cublasOperation_t)below(3);
    p.op_b = integers ? CUBLAS_OP_N : (cublasOperation_t)below(3);
    int unit = integers ? 4 : 1;
    p.m = (1 + below(200 / unit)) * unit;
    p.n = (1 + below(200 / unit)) * unit;
    p.k = (1 + below(400 / unit)) * unit;
    p.batches = batches;
    p.a = random_operand(in, p.op_a, p.m, p.k, batches);
    p.b = random_operand(in, p.op_b, p.k, p.n, batches);
    p.c = random_matrix(out, p.m, p.n, batches);
    encode(p.alpha, scale, 2);
    encode(p.beta, scale, -1);
    solve_on_host(&p);
    return p;
}

static cublasHandle_t new_handle(void)
{
    cublasHandle_t handle;
    OK(cublasCreate(&handle));
    return handle;
}

static void *list_of(const struct matrix *matrix)
{
    char **list = (char **)shared_ints(2 * matrix->batches);
    for (int i = 0; i < matrix->batches; i++)
        list[i] = matrix->data + i * matrix->stride * matrix->type.part_size * matrix->type.parts;
    return list;
}

#define SHAPE(p, T) handle, p.op_a, p.op_b, p.m, p.n, p.k, (T *)p.alpha
#define PLAIN(p, x, T) (T *)p.x.data, p.x.leading
#define STRIDED(p, x, T) PLAIN(p, x, T), p.x.stride
#define LISTED(p, x, T) (T **)list_of(&p.x), p.x.leading
#define TYPED(p, x, T) p.x.data, p.x.type.id, p.x.leading
#define TYPED_STRIDED(p, x, T) TYPED(p, x, T), p.x.stride
#define OPERANDS(p, T, form) SHAPE(p, T), form(p, a, T), form(p, b, T), (T *)p.beta, form(p, c, T)

#define TRY_FAMILY(name, T, type)                                                                  \
    for (int round = 0; round < 8; round++) {                                                      \
        struct problem p = random_problem(type, type, type, round % 4 < 2 ? 1 : 3);                \
        if (round % 4 == 0)                                                                        \
            OK(name(OPERANDS(p, T, PLAIN)));                                                       \
        else if (round % 4 == 1)                                                                   \
            OK(name##_64(OPERANDS(p, T, PLAIN)));                                                  \
        else if (round % 4 == 2)                                                                   \
            OK(name##StridedBatched(OPERANDS(p, T, STRIDED), p.batches));                          \
        else                                                                                       \
            OK(name##Batched(OPERANDS(p, T, LISTED), p.batches));                                  \
        expect_values(&p.c);                                                                       \
    }

static void every_precision_and_form_is_exact(void)
{
    cublasHandle_t handle = new_handle();
    TRY_FAMILY(cublasHgemm, __half, real16)
    TRY_FAMILY(cublasSgemm, float, real32)
    TRY_FAMILY(cublasDgemm, double, real64)
    TRY_FAMILY(cublasCgemm, cuComplex, complex32)
    TRY_FAMILY(cublasZgemm, cuDoubleComplex, complex64)
    OK(cublasDestroy(handle));
}

static void mixed_types_are_exact(void)
{
    const struct type mixes[][3] = {{real16, real16, real32},
                                    {real16, real32, real32},
                                    {brain16, brain16, real32},
                                    {brain16, real32, real32},
                                    {int8, int32, int32}};
    cublasHandle_t handle = new_handle();
    for (int i = 0; i < 10; i++) {
        const struct type *mix = mixes[i / 2];
        cublasComputeType_t compute =
            mix[2].id == CUDA_R_32I ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F;
        struct problem p = random_problem(mix[0], mix[1], mix[2], 1 + i % 2);
        if (p.batches == 1)
            OK(cublasGemmEx(OPERANDS(p, void, TYPED), compute, CUBLAS_GEMM_DEFAULT));
        else
            OK(cublasGemmStridedBatchedEx(OPERANDS(p, void, TYPED_STRIDED), p.batches, compute,
                                          CUBLAS_GEMM_DEFAULT));
        expect_values(&p.c);
    }
}

static void captured_product_reads_device_scalars_when_it_runs(void)
{
    cublasHandle_t handle = new_handle();
    struct problem p = random_problem(real32, real32, real32, 1);
    float *scalars = (float *)device_ints(2);
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cublasSetStream(handle, stream));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cublasSgemm(handle, p.op_a, p.op_b, p.m, p.n, p.k, scalars, PLAIN(p, a, float),
                   PLAIN(p, b, float), scalars + 1, PLAIN(p, c, float)));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    const float spaced[] = {2, 0, -1};
    OK(cublasSetVector(2, sizeof(float), spaced, 2, scalars, 1));
    OK(cudaDeviceSynchronize());
    OK(cudaGraphLaunch(exec, stream));
    expect_values(&p.c);
}

static void zero_beta_ignores_the_output(void)
{
    cublasHandle_t handle = new_handle();
    float *x = (float *)shared_ints(2), one = 1, zero = 0;
    x[0] = 3, x[1] = NAN;
    const cublasOperation_t n = CUBLAS_OP_N;
    EQUAL(cublasSgemm(handle, n, n, 2, 1, 1, &one, x, 1, x, 1, &zero, x, 2),
          CUBLAS_STATUS_INVALID_VALUE);
    OK(cublasSgemm(handle, n, n, 1, 1, 1, &one, x, 1, x, 1, &zero, x + 1, 1));
    OK(cudaDeviceSynchronize());
    TRUE(x[1] == 9);
}

static void every_half_is_widened_exactly(void)
{
    enum {
        COUNT = 1 << 16
    };
    unsigned short *halves = (unsigned short *)shared_ints(COUNT / 2);
    float *floats = (float *)shared_ints(COUNT), one = 1, zero = 0;
    for (int i = 0; i < COUNT; i++)
        halves[i] = (unsigned short)i;
    const cublasOperation_t n = CUBLAS_OP_N;
    OK(cublasSgemmEx(new_handle(), n, n, COUNT, 1, 1, &one, halves, CUDA_R_16F, COUNT,
                     &halves[0x3c00], CUDA_R_16F, 1, &zero, floats, CUDA_R_32F, COUNT));
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < COUNT; i++) {
        float expected = __half2float(__ushort_as_half(halves[i]));
        TRUE(floats[i] == expected || (isnan(floats[i]) && isnan(expected)));
    }
}

static cublasLtMatrixLayout_t layout_of(const struct matrix *matrix)
{
    cublasLtMatrixLayout_t layout;
    OK(cublasLtMatrixLayoutCreate(&layout, matrix->type.id, matrix->rows, matrix->columns,
                                  matrix->leading));
    return layout;
}

static void lt_adds_a_bias_and_clips(void)
{
    struct problem p = random_problem(real32, real32, real32, 1);
    struct matrix bias = random_matrix(real32, p.m, 1, 1);
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
#define SET(name, value)                                                                           \
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_##name, &value, sizeof value))
    SET(TRANSA, p.op_a);
    SET(TRANSB, p.op_b);
    SET(EPILOGUE, epilogue);
    SET(BIAS_POINTER, bias.data);
    OK(cublasLtMatmul(handle, operation, p.alpha, p.a.data, layout_of(&p.a), p.b.data,
                      layout_of(&p.b), p.beta, p.c.data, layout_of(&p.c), p.c.data, layout_of(&p.c),
                      NULL, NULL, 0, 0));
    for (int i = 0; i < p.m * p.n; i++) {
        int *value = at(&p.c, CUBLAS_OP_N, 0, i % p.m, i / p.m);
        *value += *at(&bias, CUBLAS_OP_N, 0, i % p.m, 0);
        if (*value < 0)
            *value = 0;
    }
    expect_values(&p.c);
}

static void product_out_of_bounds_is_a_fault(void)
{
    float *x = (float *)device_ints(64 * 64), one = 1;
    const cublasOperation_t n = CUBLAS_OP_N;
    OK(cublasSgemm(new_handle(), n, n, 64, 4096, 1, &one, x, 64, x, 1, &one, x, 64));
    EQUAL(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

static void lt_takes_row_major_matrices(void)
{
    const float values[] = {1, 2, 3, 4, 5, 7, -1, 0, 1}, one = 1, zero = 0;
    float *a = (float *)device_ints(6), *b = (float *)device_ints(3), d[2];
    OK(cublasSetMatrix(3, 2, sizeof(float), values, 3, a, 3));
    OK(cublasSetVector(3, sizeof(float), values + 6, 1, b, 1));
    const int shapes[3][2] = {{2, 3}, {3, 1}, {2, 1}};
    cublasLtMatrixLayoutOpaque_t layouts[3];
    cublasLtOrder_t order = CUBLASLT_ORDER_ROW;
    for (int i = 0; i < 3; i++) {
        OK(cublasLtMatrixLayoutInit(&layouts[i], CUDA_R_32F, shapes[i][0], shapes[i][1],
                                    shapes[i][1]));
        OK(cublasLtMatrixLayoutSetAttribute(&layouts[i], CUBLASLT_MATRIX_LAYOUT_ORDER, &order,
                                            sizeof order));
        uint32_t mode = UINT32_MAX;
        size_t written;
        OK(cublasLtMatrixLayoutGetAttribute(&layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, &mode,
                                            sizeof mode, &written));
        EQUAL(mode, CUBLASLT_BATCH_MODE_STRIDED);
    }
    cublasLtHandle_t handle;
    cublasLtMatmulDescOpaque_t operation;
    float *result = (float *)device_ints(2);
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatmul(handle, &operation, &one, a, &layouts[0], b, &layouts[1], &zero, result,
                      &layouts[2], result, &layouts[2], NULL, NULL, 0, 0));
    OK(cublasGetVector(2, sizeof(float), result, 1, d, 1));
    TRUE(d[0] == 2 && d[1] == 3);
}

static void handle_keeps_its_settings(void)
{
    cublasHandle_t handle = new_handle();
    cublasMath_t mode;
    int target;
    OK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
    OK(cublasGetMathMode(handle, &mode));
    EQUAL(mode, CUBLAS_TF32_TENSOR_OP_MATH);
    OK(cublasSetSmCountTarget(handle, 14));
    EQUAL(cublasSetSmCountTarget(handle, -1), CUBLAS_STATUS_INVALID_VALUE);
    OK(cublasGetSmCountTarget(handle, &target));
    EQUAL(target, 14);
    OK(strcmp(cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED), "CUBLAS_STATUS_NOT_SUPPORTED"));
}

MAIN(CASE(every_precision_and_form_is_exact, ANY_GPU), CASE(mixed_types_are_exact, ANY_GPU),
     CASE(captured_product_reads_device_scalars_when_it_runs, ANY_GPU),
     CASE(zero_beta_ignores_the_output, ANY_GPU), CASE(every_half_is_widened_exactly, ANY_GPU),
     CASE(lt_adds_a_bias_and_clips, ANY_GPU), CASE(product_out_of_bounds_is_a_fault, VIRTUAL_ONLY),
     CASE(lt_takes_row_major_matrices, ANY_GPU), CASE(handle_keeps_its_settings, ANY_GPU))
