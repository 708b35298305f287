#include "product/call.h"

#include <string.h>

static cublasComputeType_t compute_type_for(cudaDataType type)
{
    return type == CUDA_R_16F                         ? CUBLAS_COMPUTE_16F
           : type == CUDA_R_64F || type == CUDA_C_64F ? CUBLAS_COMPUTE_64F
                                                      : CUBLAS_COMPUTE_32F;
}

struct gemm_call gemm_call_of(enum library_call entry, int major, const char *name,
                              cudaDataType type, bool listed)
{
    return (struct gemm_call){.entry = entry,
                              .major = major,
                              .name = name,
                              .batch = 1,
                              .a_type = type,
                              .b_type = type,
                              .c_type = type,
                              .compute = compute_type_for(type),
                              .algorithm = CUBLAS_GEMM_DEFAULT,
                              .listed = listed};
}

bool gemm_call_named(const char *name, struct gemm_call *call)
{
    static const struct {
        const char *name;
        enum library_call entry;
        cudaDataType type;
        bool listed;
    } entries[] = {
#define USE(...)
#define HOOK(...)
#define PRODUCT(name, library, type, listed, pairs) {#name, CALL_##name, type, listed},
#include "driver/libraries.def"
    };
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        *call =
            gemm_call_of(entries[i].entry, 0, entries[i].name, entries[i].type, entries[i].listed);
        if (strcmp(name, call->name) == 0)
            return true;
    }
    return false;
}

CUstream gemm_call_stream(const struct gemm_call *call)
{
    cudaStream_t stream = call->stream;
    if (!gemm_call_is_lt(call) && LIBRARY_CALL(call->major, cublasGetStream_v2, call->handle,
                                               &stream) != CUBLAS_STATUS_SUCCESS)
        return NULL;
    return stream ? stream : CU_STREAM_LEGACY;
}

static cudaDataType scale_type_of(cublasComputeType_t compute, cudaDataType output)
{
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUDA_R_32I;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT:
        return type_is_complex(output) ? CUDA_C_64F : CUDA_R_64F;
    default:
        return type_is_complex(output) ? CUDA_C_32F : CUDA_R_32F;
    }
}

/* Old programs give the compute type as a data type, which cuBLAS still takes. */
static cublasComputeType_t modern(cublasComputeType_t compute)
{
    return compute >= CUBLAS_COMPUTE_16F         ? compute
           : (cudaDataType)compute == CUDA_R_32I ? CUBLAS_COMPUTE_32I
                                                 : compute_type_for((cudaDataType)compute);
}

static struct scalar read_scalar(const void *pointer, bool on_device, cudaDataType type)
{
    struct scalar scalar = {.on_device = on_device ? pointer : NULL};
    if (pointer && !on_device)
        memcpy(scalar.bytes, pointer, type_size(type));
    return scalar;
}

/* Negative zero counts. */
static bool is_zero(const struct scalar *scalar, cudaDataType type)
{
    const unsigned bits = 8U * type_size(type) / (type_is_complex(type) ? 2 : 1);
    if (scalar->on_device || bits == 0)
        return false;
    uint64_t signs = type == CUDA_R_32I ? 0 : 1ULL << (bits - 1);
    signs |= type == CUDA_C_32F ? signs << 32 : 0;
    return ((scalar->bytes[0] | scalar->bytes[1]) & ~signs) == 0;
}

static bool is_sound(const struct matrix *matrix, int64_t rows, int64_t columns)
{
    return matrix->rows == rows && matrix->columns == columns && rows >= 0 && columns >= 0 &&
           matrix->leading >= matrix_line_length(matrix);
}

/* As in BLAS, what is scaled by zero is not read, and need not be there. */
static bool finish(struct product *product)
{
    if (is_zero(&product->beta, product->scale_type))
        product->c.data = NULL;
    if (is_zero(&product->alpha, product->scale_type))
        product->a.data = product->b.data = NULL;
    const int64_t m = product->d.rows, n = product->d.columns, k = product->a.columns;
    return product->batch >= 0 && is_sound(&product->a, m, k) && is_sound(&product->b, k, n) &&
           is_sound(&product->d, m, n) && (!product->c.data || is_sound(&product->c, m, n));
}

#define OPERAND(call, x, operation, height, width)                                                 \
    ((struct matrix){(char *)(call)->x, height, width, (call)->ld##x, (call)->x##_stride,          \
                     (call)->x##_type, type_size((call)->x##_type), (operation) != CUBLAS_OP_N,    \
                     (operation) == CUBLAS_OP_C, (call)->listed})

bool gemm_call_describe_arguments(const struct gemm_call *call, bool scalars_on_device,
                                  struct product *product)
{
    const cudaDataType scale = scale_type_of(modern(call->compute), call->c_type);
    *product = (struct product){.a = OPERAND(call, a, call->a_operation, call->m, call->k),
                                .b = OPERAND(call, b, call->b_operation, call->k, call->n),
                                .c = OPERAND(call, c, CUBLAS_OP_N, call->m, call->n),
                                .batch = call->batch,
                                .alpha = read_scalar(call->alpha, scalars_on_device, scale),
                                .beta = read_scalar(call->beta, scalars_on_device, scale),
                                .scale_type = scale};
    product->d = product->c;
    return call->alpha && call->beta && call->a_operation <= CUBLAS_OP_C &&
           call->b_operation <= CUBLAS_OP_C && finish(product);
}

static bool describe_gemm(const struct gemm_call *call, struct product *product,
                          struct gemm_settings *settings)
{
    *settings = (struct gemm_settings){.a_operation = call->a_operation,
                                       .b_operation = call->b_operation,
                                       .compute = modern(call->compute),
                                       .algorithm = call->algorithm,
                                       .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    cublasPointerMode_t mode;
    cublasAtomicsMode_t atomics;
#define READ_HANDLE(name, into)                                                                    \
    (LIBRARY_CALL(call->major, cublasGet##name, call->handle, into) == CUBLAS_STATUS_SUCCESS)
    if (!READ_HANDLE(PointerMode_v2, &mode) || !READ_HANDLE(AtomicsMode, &atomics) ||
        !READ_HANDLE(MathMode, &settings->math_mode) ||
        !READ_HANDLE(SmCountTarget, &settings->sm_target))
        return false;
    settings->allows_atomics = atomics == CUBLAS_ATOMICS_ALLOWED;
    return gemm_call_describe_arguments(call, mode == CUBLAS_POINTER_MODE_DEVICE, product);
}

/* An attribute that this version of the library lacks keeps the value that it was given. */
#define READ_LAYOUT(attribute, into)                                                               \
    LIBRARY_CALL(major, cublasLtMatrixLayoutGetAttribute, layout,                                  \
                 CUBLASLT_MATRIX_LAYOUT_##attribute, into, sizeof *(into), &(size_t){0})
#define READ_MATMUL(attribute, into)                                                               \
    LIBRARY_CALL(call->major, cublasLtMatmulDescGetAttribute, call->product,                       \
                 (cublasLtMatmulDescAttributes_t)CUBLASLT_MATMUL_DESC_##attribute, (void *)(into), \
                 sizeof *(into), &(size_t){0})

static bool read_layout(int major, cublasLtMatrixLayout_t layout, const void *data,
                        cublasOperation_t operation, struct matrix *matrix, int32_t *batch)
{
    int32_t order = -1;
    uint32_t batch_mode = CUBLASLT_BATCH_MODE_STRIDED;
    int64_t plane = 0;
    *matrix = (struct matrix){.data = (char *)data, .conjugated = operation == CUBLAS_OP_C};
    if (!layout)
        return false;
    READ_LAYOUT(TYPE, &matrix->type);
    READ_LAYOUT(ORDER, &order);
    READ_LAYOUT(ROWS, &matrix->rows);
    READ_LAYOUT(COLS, &matrix->columns);
    READ_LAYOUT(LD, &matrix->leading);
    READ_LAYOUT(BATCH_COUNT, batch);
    if (*batch > 1)
        READ_LAYOUT(STRIDED_BATCH_OFFSET, &matrix->stride);
    READ_LAYOUT(BATCH_MODE, &batch_mode);
    if (type_is_complex(matrix->type))
        READ_LAYOUT(PLANE_OFFSET, &plane);
    matrix->size = type_size(matrix->type);
    matrix->by_rows = order == CUBLASLT_ORDER_ROW;
    matrix->listed = batch_mode != CUBLASLT_BATCH_MODE_STRIDED;
    if (operation != CUBLAS_OP_N)
        *matrix = matrix_transposed(*matrix);
    return (order == CUBLASLT_ORDER_COL || matrix->by_rows != (operation != CUBLAS_OP_N)) &&
           batch_mode <= CUBLASLT_BATCH_MODE_POINTER_ARRAY && plane == 0 &&
           operation <= CUBLAS_OP_C;
}

static void read_epilogue(const struct gemm_call *call, struct product *product,
                          struct gemm_settings *settings)
{
    const uint32_t plain = CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU |
                           CUBLASLT_EPILOGUE_BIAS | CUBLASLT_EPILOGUE_GELU;
    void *scales[4] = {0}, *maximum = NULL;
    READ_MATMUL(EPILOGUE, &settings->epilogue);
    READ_MATMUL(A_SCALE_POINTER, &scales[0]);
    READ_MATMUL(B_SCALE_POINTER, &scales[1]);
    READ_MATMUL(C_SCALE_POINTER, &scales[2]);
    READ_MATMUL(D_SCALE_POINTER, &scales[3]);
    READ_MATMUL(AMAX_D_POINTER, &maximum);
    settings->is_opaque |= scales[0] || scales[1] || scales[2] || scales[3];
    settings->has_side_outputs = maximum || (settings->epilogue & ~plain);
    if (!(settings->epilogue & CUBLASLT_EPILOGUE_BIAS))
        return;
    struct matrix *bias = &product->bias;
    int32_t type = -1;
    *bias = (struct matrix){.rows = product->d.rows, .columns = 1};
    READ_MATMUL(BIAS_POINTER, &bias->data);
    READ_MATMUL(BIAS_BATCH_STRIDE, &bias->stride);
    READ_MATMUL(BIAS_DATA_TYPE, &type);
    bias->type = type >= 0 ? (cudaDataType)type : product->d.type;
    bias->size = type_size(bias->type);
    /* Its layout is certain only in the plain case. With 8-bit inputs its default type varies. */
    if (!bias->size || product->d.listed || product->d.by_rows ||
        (type < 0 && product->a.size == 1)) {
        bias->data = NULL;
        settings->is_opaque = true;
    }
}

/* cuBLAS 12 can trade chunks with another kernel through counters, while the product runs. */
static bool has_counters(const struct gemm_call *call)
{
    enum {
        CUBLASLT_MATMUL_DESC_IN_COUNTERS = 29,
        CUBLASLT_MATMUL_DESC_OUT_COUNTERS = 30
    };
    void *in = NULL, *out = NULL;
    if (call->major == 12) {
        READ_MATMUL(IN_COUNTERS, &in);
        READ_MATMUL(OUT_COUNTERS, &out);
    }
    return in || out;
}

static bool describe_matmul(const struct gemm_call *call, struct product *product,
                            struct gemm_settings *settings)
{
    *product = (struct product){0};
    *settings = (struct gemm_settings){.algorithm = CUBLAS_GEMM_DEFAULT};
    int32_t mode = CUBLASLT_POINTER_MODE_HOST, batch = 1, ignored = 1;
    if (!call->product || !call->alpha)
        return false;
    READ_MATMUL(COMPUTE_TYPE, &settings->compute);
    READ_MATMUL(SCALE_TYPE, &product->scale_type);
    READ_MATMUL(POINTER_MODE, &mode);
    READ_MATMUL(TRANSA, &settings->a_operation);
    READ_MATMUL(TRANSB, &settings->b_operation);
    READ_MATMUL(SM_COUNT_TARGET, &settings->sm_target);
    READ_MATMUL(FAST_ACCUM, &settings->fast_accumulation);
    cublasFillMode_t fill = CUBLAS_FILL_MODE_FULL;
    cublasOperation_t c_operation = CUBLAS_OP_N;
    READ_MATMUL(FILL_MODE, &fill);
    READ_MATMUL(TRANSC, &c_operation);
    const int major = call->major;
    if (fill != CUBLAS_FILL_MODE_FULL || c_operation != CUBLAS_OP_N || has_counters(call) ||
        !read_layout(major, call->a_layout, call->a, settings->a_operation, &product->a,
                     &ignored) ||
        !read_layout(major, call->b_layout, call->b, settings->b_operation, &product->b,
                     &ignored) ||
        !read_layout(major, call->d_layout, call->d, CUBLAS_OP_N, &product->d, &batch) ||
        (call->c &&
         !read_layout(major, call->c_layout, call->c, CUBLAS_OP_N, &product->c, &ignored)))
        return false;
    if (!call->c) {
        product->c = product->d;
        product->c.data = NULL;
    }
    product->batch = batch;
    product->alpha =
        read_scalar(call->alpha, mode != CUBLASLT_POINTER_MODE_HOST, product->scale_type);
    if (mode != CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO)
        product->beta = read_scalar(call->beta,
                                    mode == CUBLASLT_POINTER_MODE_DEVICE ||
                                        mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR,
                                    product->scale_type);
    settings->is_opaque = mode > CUBLASLT_POINTER_MODE_DEVICE;
    read_epilogue(call, product, settings);
    return finish(product);
}

bool gemm_call_describe(const struct gemm_call *call, struct product *product,
                        struct gemm_settings *settings)
{
    return gemm_call_is_lt(call) ? describe_matmul(call, product, settings)
                                 : describe_gemm(call, product, settings);
}

/* Turns a row's (type, name)(type, name)... into arguments. Two macros take turns. */
#define MEMBERS(pairs) JOIN_MEMBERS(MEMBER_A pairs)
#define MEMBER_A(type, name) , (type)call->name MEMBER_B
#define MEMBER_B(type, name) , (type)call->name MEMBER_A
#define MEMBER_A_END
#define MEMBER_B_END
#define JOIN_MEMBERS(...) JOIN_EXPANDED_MEMBERS(__VA_ARGS__)
#define JOIN_EXPANDED_MEMBERS(nothing, ...) __VA_ARGS__##_END

cublasStatus_t gemm_call_issue(const struct gemm_call *call)
{
    switch (call->entry) {
#define PRODUCT(name, library, type, listed, pairs)                                                \
    case CALL_##name:                                                                              \
        return ((__typeof__(name) *)library_next(CALL_##name, call->major))(MEMBERS(pairs));
#include "driver/libraries.def"
    default:
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
}
