/* A matrix product as a user would set one up, for the tests and the benchmark. */
#pragma once

#include <dlfcn.h>
#include <math.h>
#include <stdint.h>

#include <initializer_list>

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../vgpu/cases.cuh"

struct precision {
    const char *name;
    cudaDataType input, output, scale;
    cublasComputeType_t compute;
    int bits;         /* of one real number of the output */
    double tolerance; /* of a right result, relative to a typical one */
};

static const precision precisions[] = {
    {"fp64", CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, 64, 1e-10},
    {"fp32", CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 32, 1e-3},
    {"tf32", CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 32, 0.05},
    {"fp16", CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 16, 0.1},
    {"bf16", CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, 16, 0.6},
    {"int8", CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 32, 0},
    {"half", CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, 16, 1.5},
    {"mixed", CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 32, 1e-3},
    {"c32", CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F, 32, 2e-3},
    {"c64", CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F, 64, 1e-10},
};
enum {
    PRECISION_COUNT = sizeof precisions / sizeof *precisions
};

static inline const precision *precision_named(const char *name)
{
    for (const precision &each : precisions)
        if (strcmp(each.name, name) == 0)
            return &each;
    TRUE(!"a known precision");
    return nullptr;
}

static inline __host__ __device__ int parts_in(cudaDataType type)
{
    return type == CUDA_C_32F || type == CUDA_C_64F ? 2 : 1;
}

static inline __host__ __device__ size_t size_of(cudaDataType type)
{
    return type == CUDA_R_8I                           ? 1
           : type == CUDA_R_16F || type == CUDA_R_16BF ? 2
           : type == CUDA_R_64F || type == CUDA_C_64F  ? 8 * parts_in(type)
                                                       : 4 * parts_in(type);
}

/* `index` counts real numbers. */
static inline __host__ __device__ void put(void *data, cudaDataType type, size_t index,
                                           double value)
{
    if (type == CUDA_R_8I)
        ((int8_t *)data)[index] = (int8_t)(int)value;
    else if (type == CUDA_R_32I)
        ((int32_t *)data)[index] = (int32_t)value;
    else if (type == CUDA_R_16F)
        ((__half *)data)[index] = __float2half((float)value);
    else if (type == CUDA_R_16BF)
        ((__nv_bfloat16 *)data)[index] = __float2bfloat16((float)value);
    else if (type == CUDA_R_32F || type == CUDA_C_32F)
        ((float *)data)[index] = (float)value;
    else
        ((double *)data)[index] = value;
}

static inline __host__ __device__ double get(const void *data, cudaDataType type, size_t index)
{
    return type == CUDA_R_8I     ? ((const int8_t *)data)[index]
           : type == CUDA_R_32I  ? ((const int32_t *)data)[index]
           : type == CUDA_R_16F  ? __half2float(((const __half *)data)[index])
           : type == CUDA_R_16BF ? __bfloat162float(((const __nv_bfloat16 *)data)[index])
           : type == CUDA_R_32F || type == CUDA_C_32F ? (double)((const float *)data)[index]
                                                      : ((const double *)data)[index];
}

static inline __host__ __device__ uint64_t scramble(uint64_t x)
{
    x = (x + 0x9E3779B97F4A7C15ULL) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ x >> 29) * 0x94D049BB133111EBULL;
    return x ^ x >> 32;
}

enum style {
    NORMAL,
    POSITIVE,
    CONSTANT,     /* so that rounding errors are all alike */
    SCALED_LINES, /* by up to a million either way */
    SCALED_ACROSS,
    CANCELLING,
    SPARSE,
    HUGE_VALUES, /* whose products overflow */
    TINY_VALUES,
    SOME_NOT_FINITE,
    STYLE_COUNT
};

static __global__ void fill(void *data, cudaDataType type, size_t count, size_t leading,
                            style style, uint64_t seed)
{
    const bool is_half = type == CUDA_R_16F, is_double = size_of(type) / parts_in(type) == 8;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        const uint64_t bits = scramble(scramble(seed) + i);
        double value =
            ((double)((bits & 0xFFFFF) + (bits >> 20 & 0xFFFFF) + (bits >> 40 & 0xFFFFF)) -
             1.5 * 0xFFFFF) /
            524287.3;
        const size_t line = style == SCALED_LINES ? i / leading : i % leading;
        if (style == POSITIVE)
            value = fabs(value);
        else if (style == CONSTANT)
            value = 0.1 + 0.013 * (double)(seed % 97);
        else if (style == SCALED_LINES || style == SCALED_ACROSS)
            value = ldexp(value, ((int)(scramble(seed + line) % 41) - 20) / (is_half ? 4 : 1));
        else if (style == CANCELLING)
            value = value / 64 + (line < leading / 2 ? 30 : -30);
        else if (style == SPARSE)
            value = scramble(bits) % 50 ? 0 : value;
        else if (style == HUGE_VALUES || style == TINY_VALUES)
            value = ldexp(value, (style == HUGE_VALUES ? 1 : -1) * (is_half     ? 7
                                                                    : is_double ? 511
                                                                                : 63));
        else if (style == SOME_NOT_FINITE && scramble(bits) % 999 == 0)
            value = bits % 2 ? NAN : INFINITY;
        if (type == CUDA_R_8I || type == CUDA_R_32I)
            value = fmin(fmax(value * 30, -127.0), 127.0);
        put(data, type, i, value);
    }
}

enum entry {
    ENTRY_TYPED, /* cublasSgemm and the like, where there is one */
    ENTRY_EX,
    ENTRY_STRIDED,
    ENTRY_LISTED,
    ENTRY_LT,
    ENTRY_COUNT
};

struct operand {
    char *data;
    void **list;
    cudaDataType type;
    int rows, columns, leading; /* as stored */
    size_t stride;
};

struct problem {
    const precision *types;
    int m, n, k, batch = 1, padding = 0;
    cublasOperation_t a_operation = CUBLAS_OP_N, b_operation = CUBLAS_OP_N;
    entry through = ENTRY_EX;
    double alpha = 1, beta = 0;
    bool scalars_on_device = false;
    bool is_straight = false; /* its calls pass over Cushion's hooks */
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;

    operand a = {}, b = {}, c = {}, bias = {};
    alignas(16) char scalars[2][16] = {};
    char *device_scalars = nullptr;
};

static inline problem draw_problem(const precision *types, entry through, uint64_t dice,
                                   int largest)
{
    const auto draw = [&](int count) { return (int)((dice = scramble(dice)) % count); };
    const bool is_int = types->input == CUDA_R_8I;
    const int step = is_int || draw(2) ? 8 : 1; /* aligned ones take the kernels' fast path */
    problem p = {types, step * (1 + draw(largest / step)), step * (1 + draw(largest / step)),
                 step * (1 + draw(2 * largest / step))};
    const int operations = parts_in(types->input) + 1;
    p.through = through;
    p.batch = through >= ENTRY_STRIDED ? 1 + draw(3) : 1;
    p.padding = step * draw(3);
    p.a_operation = is_int ? CUBLAS_OP_T : (cublasOperation_t)draw(operations);
    p.b_operation = is_int ? CUBLAS_OP_N : (cublasOperation_t)draw(operations);
    p.alpha = draw(2) || is_int ? 1 : -0.5;
    p.beta = draw(2) ? 0 : is_int ? 1 : 0.75;
    p.scalars_on_device = draw(2);
    if (through == ENTRY_LT && !is_int && operations == 2 && types->input == types->output)
        p.epilogue = draw(3) ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    return p;
}

static inline void *library_function(const char *name)
{
    const char *library = strstr(name, "cublasLt") ? "libcublasLt.so.13" : "libcublas.so.13";
    /* Asking for a version passes over the hooks. */
    void *function = dlvsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name, library);
    TRUE(function);
    return function;
}

/* The header overloads some calls, so the arguments must have the very types that are declared. */
template <typename... Arguments>
static inline cublasStatus_t call_straight(void *function, Arguments... arguments)
{
    return ((cublasStatus_t(*)(Arguments...))function)(arguments...);
}

#define THROUGH(name, ...)                                                                         \
    (p.is_straight ? call_straight(                                                                \
                         [] {                                                                      \
                             static void *const function = library_function(#name);                \
                             return function;                                                      \
                         }(),                                                                      \
                         __VA_ARGS__)                                                              \
                   : name(__VA_ARGS__))

static thread_local cublasHandle_t blas;
static thread_local cublasLtHandle_t blas_lt;
static thread_local cudaStream_t stream;
static thread_local char *lt_workspace;
enum {
    LT_WORKSPACE_BYTES = 8 << 20
};

static inline void start_blas()
{
    OK(cudaStreamCreate(&stream));
    OK(cublasCreate(&blas));
    OK(cublasSetStream(blas, stream));
    OK(cublasLtCreate(&blas_lt));
    OK(cudaMalloc(&lt_workspace, LT_WORKSPACE_BYTES));
}

static inline size_t bytes_in(const problem &p, const operand &x)
{
    return x.stride * p.batch * size_of(x.type);
}

static inline void fill_operand(const problem &p, const operand &x, style style, uint64_t seed)
{
    const size_t parts = parts_in(x.type), count = x.stride * p.batch * parts;
    fill<<<(unsigned)(count / 1024 < 2048 ? count / 1024 + 1 : 2048), 256, 0, stream>>>(
        x.data, x.type, count, x.leading * parts, style, seed);
}

static inline operand open_operand(const problem &p, cudaDataType type, int rows, int columns,
                                   cublasOperation_t operation, uint64_t seed)
{
    operand x = {nullptr, nullptr, type, operation ? columns : rows, operation ? rows : columns,
                 0,       0};
    x.leading = x.rows + p.padding;
    x.stride = (size_t)x.leading * x.columns;
    OK(cudaMalloc(&x.data, bytes_in(p, x)));
    fill_operand(p, x, NORMAL, seed);
    if (p.through != ENTRY_LISTED)
        return x;
    OK(cudaMalloc(&x.list, p.batch * sizeof(void *)));
    for (int i = 0; i < p.batch; i++) {
        const void *member = x.data + i * x.stride * size_of(type);
        OK(cudaMemcpy(x.list + i, &member, sizeof member, cudaMemcpyHostToDevice));
    }
    return x;
}

static inline void open_problem(problem &p, uint64_t seed = 0)
{
    p.a = open_operand(p, p.types->input, p.m, p.k, p.a_operation, 4 * seed);
    p.b = open_operand(p, p.types->input, p.k, p.n, p.b_operation, 4 * seed + 1);
    p.c = open_operand(p, p.types->output, p.m, p.n, CUBLAS_OP_N, 4 * seed + 2);
    p.bias = open_operand(p, p.types->output, p.m, 1, CUBLAS_OP_N, 4 * seed + 3);
    put(p.scalars[0], p.types->scale, 0, p.alpha);
    put(p.scalars[1], p.types->scale, 0, p.beta);
    OK(cudaMalloc(&p.device_scalars, sizeof p.scalars));
    OK(cudaMemcpy(p.device_scalars, p.scalars, sizeof p.scalars, cudaMemcpyHostToDevice));
}

static inline void close_problem(problem &p)
{
    for (const operand *x : {&p.a, &p.b, &p.c, &p.bias}) {
        OK(cudaFree(x->data));
        OK(cudaFree(x->list));
    }
    OK(cudaFree(p.device_scalars));
}

static inline const void *scalar_in(const problem &p, int which)
{
    return p.scalars_on_device ? p.device_scalars + sizeof p.scalars[0] * which : p.scalars[which];
}

static inline cublasStatus_t multiply_with_lt(const problem &p)
{
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[3];
    const operand *operands[] = {&p.a, &p.b, &p.c};
    const int32_t mode = p.scalars_on_device;
    OK(cublasLtMatmulDescCreate(&product, p.types->compute, p.types->scale));
#define SET_MATMUL(name, value)                                                                    \
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_##name, &(value),              \
                                      sizeof(value)))
    SET_MATMUL(TRANSA, p.a_operation);
    SET_MATMUL(TRANSB, p.b_operation);
    SET_MATMUL(POINTER_MODE, mode);
    SET_MATMUL(EPILOGUE, p.epilogue);
    if (p.epilogue & CUBLASLT_EPILOGUE_BIAS)
        SET_MATMUL(BIAS_POINTER, p.bias.data);
    for (int i = 0; i < 3; i++) {
        const operand &x = *operands[i];
        OK(cublasLtMatrixLayoutCreate(&layouts[i], x.type, x.rows, x.columns, x.leading));
        OK(cublasLtMatrixLayoutSetAttribute(layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                            &p.batch, sizeof p.batch));
        OK(cublasLtMatrixLayoutSetAttribute(layouts[i], CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                            &x.stride, sizeof x.stride));
    }
    const cublasStatus_t status =
        THROUGH(cublasLtMatmul, blas_lt, product, scalar_in(p, 0), p.a.data, layouts[0], p.b.data,
                layouts[1], scalar_in(p, 1), p.c.data, layouts[2], p.c.data, layouts[2], nullptr,
                lt_workspace, (size_t)LT_WORKSPACE_BYTES, stream);
    for (cublasLtMatrixLayout_t layout : layouts)
        OK(cublasLtMatrixLayoutDestroy(layout));
    OK(cublasLtMatmulDescDestroy(product));
    return status;
}

static inline cublasStatus_t multiply(const problem &p)
{
    const operand &a = p.a, &b = p.b, &c = p.c;
    const void *alpha = scalar_in(p, 0), *beta = scalar_in(p, 1);
    const cublasComputeType_t compute = p.types->compute;
    OK(cublasSetPointerMode(blas, (cublasPointerMode_t)p.scalars_on_device));
#define SHAPE(I) blas, p.a_operation, p.b_operation, (I)p.m, (I)p.n, (I)p.k
#define TYPED(call, T, I)                                                                          \
    THROUGH(call, SHAPE(I), (const T *)alpha, (const T *)a.data, (I)a.leading, (const T *)b.data,  \
            (I)b.leading, (const T *)beta, (T *)c.data, (I)c.leading)
    if (p.through == ENTRY_TYPED && a.type == CUDA_R_32F && compute == CUBLAS_COMPUTE_32F)
        return TYPED(cublasSgemm_v2, float, int);
    if (p.through == ENTRY_TYPED && a.type == CUDA_R_64F)
        return TYPED(cublasDgemm_v2_64, double, int64_t);
    if (p.through == ENTRY_TYPED && a.type == CUDA_C_32F)
        return TYPED(cublasCgemm_v2, cuComplex, int);
    if (p.through == ENTRY_TYPED && a.type == CUDA_C_64F)
        return TYPED(cublasZgemm_v2, cuDoubleComplex, int);
    if (p.through == ENTRY_TYPED && compute == CUBLAS_COMPUTE_16F)
        return TYPED(cublasHgemm, __half, int);
    if (p.through == ENTRY_STRIDED)
        return THROUGH(cublasGemmStridedBatchedEx, SHAPE(int), alpha, a.data, a.type, a.leading,
                       (long long)a.stride, b.data, b.type, b.leading, (long long)b.stride, beta,
                       c.data, c.type, c.leading, (long long)c.stride, p.batch, compute,
                       CUBLAS_GEMM_DEFAULT);
    if (p.through == ENTRY_LISTED)
        return THROUGH(cublasGemmBatchedEx, SHAPE(int), alpha, a.list, a.type, a.leading, b.list,
                       b.type, b.leading, beta, c.list, c.type, c.leading, p.batch, compute,
                       CUBLAS_GEMM_DEFAULT);
    if (p.through == ENTRY_LT)
        return multiply_with_lt(p);
    return THROUGH(cublasGemmEx, SHAPE(int), alpha, a.data, a.type, a.leading, b.data, b.type,
                   b.leading, beta, c.data, c.type, c.leading, compute, CUBLAS_GEMM_DEFAULT);
}

/* A malloc'ed copy. */
static inline char *download(const problem &p, const operand &x)
{
    char *copy = (char *)malloc(bytes_in(p, x));
    OK(cudaStreamSynchronize(stream));
    OK(cudaMemcpy(copy, x.data, bytes_in(p, x), cudaMemcpyDeviceToHost));
    return copy;
}

/* Of C, its padding included. */
static inline uint64_t fingerprint(const problem &p)
{
    char *c = download(p, p.c);
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes_in(p, p.c); i++)
        hash = (hash ^ (uint8_t)c[i]) * 0x100000001B3ULL + 1;
    free(c);
    return hash;
}

static inline double2 element_of(const char *data, const operand &x, cublasOperation_t operation,
                                 int member, int row, int column)
{
    const size_t parts = parts_in(x.type);
    const size_t at = member * x.stride + (operation ? (size_t)row * x.leading + column
                                                     : (size_t)column * x.leading + row);
    const double imaginary = parts == 2 ? get(data, x.type, 2 * at + 1) : 0;
    return {get(data, x.type, parts * at), operation == CUBLAS_OP_C ? -imaginary : imaginary};
}

static inline double2 dot_of(const problem &p, const char *a, const char *b, int member, int row,
                             int column)
{
    double2 sum = {0, 0};
    for (int i = 0; i < p.k; i++) {
        const double2 x = element_of(a, p.a, p.a_operation, member, row, i);
        const double2 y = element_of(b, p.b, p.b_operation, member, i, column);
        sum = {sum.x + x.x * y.x - x.y * y.y, sum.y + x.x * y.y + x.y * y.x};
    }
    return sum;
}

/* Elements of C that are not what the CPU makes of `old_c`, for operands in the NORMAL style. */
static inline int count_wrong(const problem &p, const char *old_c)
{
    char *a = download(p, p.a), *b = download(p, p.b), *c = download(p, p.c),
         *bias = download(p, p.bias);
    const double limit = p.types->tolerance * (fabs(p.alpha) * sqrt(p.k) + fabs(p.beta) + 1);
    int wrong = 0;
    for (int index = 0; index < p.batch * p.m * p.n; index++) {
        const int member = index / p.m / p.n, row = index % p.m, column = index / p.m % p.n;
        double2 sum = dot_of(p, a, b, member, row, column);
        const double2 old = element_of(old_c, p.c, CUBLAS_OP_N, member, row, column);
        const double2 now = element_of(c, p.c, CUBLAS_OP_N, member, row, column);
        sum = {p.alpha * sum.x + p.beta * old.x, p.alpha * sum.y + p.beta * old.y};
        sum.x += p.epilogue & CUBLASLT_EPILOGUE_BIAS ? get(bias, p.bias.type, row) : 0;
        sum.x = p.epilogue & CUBLASLT_EPILOGUE_RELU ? fmax(sum.x, 0) : sum.x;
        wrong += !(fabs(now.x - sum.x) + fabs(now.y - sum.y) <= limit);
    }
    for (char *copy : {a, b, c, bias})
        free(copy);
    return wrong;
}

/* What the stream gets between this and end_capture. */
static inline void begin_capture()
{
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

static inline cudaGraphExec_t end_capture()
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphDestroy(graph));
    return exec;
}
