/* cuBLASLt: the descriptors of layouts, operations and preferences, and cublasLtMatmul. There is
 * one algorithm. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "vgpu/cublas/product.h"
#include "vgpu/shim/unsupported.h"

/* Each descriptor is a table of the attributes that it supports, in the room that the header gives
 * it. They are integers or pointers, and the host is little-endian. */
struct attribute {
    int id;
    size_t size;
};

struct descriptor_kind {
    const char *other_attributes; /* for the message that refuses them */
    struct attribute attributes[12];
    int always_zero[8]; /* attributes that can be read, but not set */
};

enum {
    TYPE,
    ORDER,
    ROWS,
    COLUMNS,
    LEADING,
    BATCHES,
    STRIDE,
    BATCH_MODE
};
static const struct descriptor_kind layout_kind = {
    "this cuBLASLt layout attribute",
    {[TYPE] = {CUBLASLT_MATRIX_LAYOUT_TYPE, 4},
     [ORDER] = {CUBLASLT_MATRIX_LAYOUT_ORDER, 4},
     [ROWS] = {CUBLASLT_MATRIX_LAYOUT_ROWS, 8},
     [COLUMNS] = {CUBLASLT_MATRIX_LAYOUT_COLS, 8},
     [LEADING] = {CUBLASLT_MATRIX_LAYOUT_LD, 8},
     [BATCHES] = {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 4},
     [STRIDE] = {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 8},
     [BATCH_MODE] = {CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, 4}},
    {CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET}};

enum {
    COMPUTE,
    SCALE,
    MODE,
    TRANSPOSE_A,
    TRANSPOSE_B,
    EPILOGUE,
    BIAS,
    BIAS_STRIDE,
    BIAS_TYPE,
    SMS,
    FILL
};
static const struct descriptor_kind operation_kind = {
    "this cublasLtMatmul attribute",
    {[COMPUTE] = {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, 4},
     [SCALE] = {CUBLASLT_MATMUL_DESC_SCALE_TYPE, 4},
     [MODE] = {CUBLASLT_MATMUL_DESC_POINTER_MODE, 4},
     [TRANSPOSE_A] = {CUBLASLT_MATMUL_DESC_TRANSA, 4},
     [TRANSPOSE_B] = {CUBLASLT_MATMUL_DESC_TRANSB, 4},
     [EPILOGUE] = {CUBLASLT_MATMUL_DESC_EPILOGUE, 4},
     [BIAS] = {CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8},
     [BIAS_STRIDE] = {CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, 8},
     [BIAS_TYPE] = {CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, 4},
     [SMS] = {CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, 4},
     [FILL] = {CUBLASLT_MATMUL_DESC_FILL_MODE, 4}},
    {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
     CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER,
     CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, CUBLASLT_MATMUL_DESC_FAST_ACCUM,
     CUBLASLT_MATMUL_DESC_TRANSC}};

static const struct descriptor_kind preference_kind = {
    "this cuBLASLt preference",
    {{CUBLASLT_MATMUL_PREF_SEARCH_MODE, 4},
     {CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 8},
     {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 4},
     {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 4},
     {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 4},
     {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 4},
     {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 4},
     {CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT, 4}},
    {0}};

static const uint32_t type_of_output = UINT32_MAX; /* the default type of a bias */

static cublasStatus_t find(const struct descriptor_kind *kind, int id, size_t *slot)
{
    for (*slot = 0; kind->attributes[*slot].size; ++*slot)
        if (kind->attributes[*slot].id == id)
            return CUBLAS_STATUS_SUCCESS;
    return unsupported(kind->other_attributes);
}

static cublasStatus_t set(const struct descriptor_kind *kind, uint64_t *slots, int id,
                          const void *value, size_t size)
{
    size_t slot;
    TRY(find(kind, id, &slot));
    REQUIRE(value && size == kind->attributes[slot].size);
    memcpy(&slots[slot], value, size);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t get(const struct descriptor_kind *kind, const uint64_t *slots, int id,
                          void *value, size_t size, size_t *written)
{
    for (const int *zero = kind->always_zero; *zero && value && size; zero++) {
        if (*zero == id) {
            memset(value, 0, size);
            if (written)
                *written = size;
            return CUBLAS_STATUS_SUCCESS;
        }
    }
    size_t slot;
    TRY(find(kind, id, &slot));
    REQUIRE(size ? value && size == kind->attributes[slot].size : written != NULL);
    if (size)
        memcpy(value, &slots[slot], size);
    if (written)
        *written = kind->attributes[slot].size;
    return CUBLAS_STATUS_SUCCESS;
}

#define UNPACK(...) __VA_ARGS__

/* The five calls of a descriptor. `parameters`, with its leading comma, is what creates one, and
 * the rest initialises its slots. */
#define DESCRIPTOR(name, kind, parameters, ...)                                                    \
    cublasStatus_t name##Init_internal(name##_t descriptor, size_t size UNPACK parameters)         \
    {                                                                                              \
        REQUIRE(descriptor &&size >= sizeof *descriptor);                                          \
        *descriptor = (name##Opaque_t){{__VA_ARGS__}};                                             \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }                                                                                              \
    cublasStatus_t name##Create(name##_t *descriptor UNPACK parameters)                            \
    {                                                                                              \
        REQUIRE(descriptor);                                                                       \
        if (!(*descriptor = malloc(sizeof **descriptor)))                                          \
            return CUBLAS_STATUS_ALLOC_FAILED;                                                     \
        **descriptor = (name##Opaque_t){{__VA_ARGS__}};                                            \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }                                                                                              \
    cublasStatus_t name##Destroy(name##_t descriptor)                                              \
    {                                                                                              \
        free(descriptor);                                                                          \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }                                                                                              \
    cublasStatus_t name##SetAttribute(name##_t descriptor, kind##_id id, const void *value,        \
                                      size_t size)                                                 \
    {                                                                                              \
        REQUIRE(descriptor);                                                                       \
        return set(&(kind), descriptor->data, (int)id, value, size);                               \
    }                                                                                              \
    cublasStatus_t name##GetAttribute(name##_t descriptor, kind##_id id, void *value, size_t size, \
                                      size_t *written)                                             \
    {                                                                                              \
        REQUIRE(descriptor);                                                                       \
        return get(&(kind), descriptor->data, (int)id, value, size, written);                      \
    }

typedef cublasLtMatrixLayoutAttribute_t layout_kind_id;
typedef cublasLtMatmulDescAttributes_t operation_kind_id;
typedef cublasLtMatmulPreferenceAttributes_t preference_kind_id;

// clang-format off
DESCRIPTOR(cublasLtMatrixLayout, layout_kind,
           (, cudaDataType type, uint64_t rows, uint64_t columns, int64_t leading),
           [TYPE] = type, [ROWS] = rows, [COLUMNS] = columns, [LEADING] = (uint64_t)leading,
           [BATCHES] = 1)
DESCRIPTOR(cublasLtMatmulDesc, operation_kind, (, cublasComputeType_t compute, cudaDataType scale),
           [COMPUTE] = compute, [SCALE] = scale, [EPILOGUE] = CUBLASLT_EPILOGUE_DEFAULT,
           [BIAS_TYPE] = type_of_output, [FILL] = CUBLAS_FILL_MODE_FULL)
DESCRIPTOR(cublasLtMatmulPreference, preference_kind, (), 0)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
// clang-format on
{
    static char stateless;
    REQUIRE(handle);
    *handle = (cublasLtHandle_t)&stateless;
    return start_runtime();
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

const char *cublasLtGetStatusName(cublasStatus_t status)
{
    return status_text(status, false);
}

const char *cublasLtGetStatusString(cublasStatus_t status)
{
    return status_text(status, true);
}

size_t cublasLtGetVersion(void)
{
    return CUBLAS_VERSION;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *count)
{
    REQUIRE(handle && operation && a && b && c && d && preference && wanted > 0 && results &&
            count);
    results[0] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
    *count = 1;
    return CUBLAS_STATUS_SUCCESS;
}

/* Reads a layout that, after the operation, must have the given shape and batch. */
static cublasStatus_t read_matrix(struct matrix *matrix, const void *data,
                                  cublasLtMatrixLayout_t layout, uint64_t operation, int64_t rows,
                                  int64_t columns, int64_t batches)
{
    const uint64_t *slots = layout->data;
    if (slots[ORDER] > CUBLASLT_ORDER_ROW)
        return unsupported("cuBLASLt's tiled layouts");
    if (slots[BATCH_MODE] != CUBLASLT_BATCH_MODE_STRIDED)
        return unsupported("batches given as arrays of pointers in cublasLtMatmul");
    bool flipped = operation != CUBLAS_OP_N;
    REQUIRE((int64_t)slots[flipped ? COLUMNS : ROWS] == rows);
    REQUIRE((int64_t)slots[flipped ? ROWS : COLUMNS] == columns);
    REQUIRE((int64_t)slots[BATCHES] == batches || slots[BATCHES] == 1);
    *matrix = (struct matrix){.data = data,
                              .type = (cudaDataType)slots[TYPE],
                              .leading = (int64_t)slots[LEADING],
                              .stride = slots[BATCHES] > 1 ? (int64_t)slots[STRIDE] : 0,
                              .transposed = slots[ORDER] == CUBLASLT_ORDER_ROW};
    return matrix_apply(matrix, (cublasOperation_t)operation);
}

static cublasStatus_t read_epilogue(struct product *product, const uint64_t *slots)
{
    uint64_t rest = slots[EPILOGUE] & ~(uint64_t)CUBLASLT_EPILOGUE_BIAS;
    if (rest == CUBLASLT_EPILOGUE_RELU)
        product->activation = ACTIVATION_RELU;
    else if (rest == CUBLASLT_EPILOGUE_GELU)
        product->activation = ACTIVATION_GELU;
    else if (rest > CUBLASLT_EPILOGUE_DEFAULT)
        return unsupported("cuBLASLt epilogues other than bias, ReLU and GELU");
    if (!(slots[EPILOGUE] & CUBLASLT_EPILOGUE_BIAS))
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(slots[BIAS]);
    product->bias =
        (struct matrix){.data = (const void *)slots[BIAS],
                        .type = slots[BIAS_TYPE] == type_of_output ? product->d.type
                                                                   : (cudaDataType)slots[BIAS_TYPE],
                        .stride = (int64_t)slots[BIAS_STRIDE]};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t layout_a,
                              const void *b, cublasLtMatrixLayout_t layout_b, const void *beta,
                              const void *c, cublasLtMatrixLayout_t layout_c, void *d,
                              cublasLtMatrixLayout_t layout_d,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_size, cudaStream_t stream)
{
    (void)algorithm, (void)workspace, (void)workspace_size;
    REQUIRE(handle && operation && layout_a && layout_b && layout_c && layout_d);
    const uint64_t *slots = operation->data;
    if (slots[MODE] > CUBLASLT_POINTER_MODE_DEVICE)
        return unsupported("vectors of scales in cublasLtMatmul");
    if (slots[FILL] != CUBLAS_FILL_MODE_FULL)
        return unsupported("triangular outputs in cublasLtMatmul");
    int64_t m = (int64_t)layout_d->data[ROWS];
    int64_t n = (int64_t)layout_d->data[COLUMNS];
    int64_t k = (int64_t)layout_a->data[slots[TRANSPOSE_A] == CUBLAS_OP_N ? COLUMNS : ROWS];
    int64_t batches = (int64_t)layout_d->data[BATCHES];
    struct product product = {.m = m,
                              .n = n,
                              .k = k,
                              .batches = batches,
                              .scale_type = (cudaDataType)slots[SCALE],
                              .scalars_on_device = slots[MODE] == CUBLASLT_POINTER_MODE_DEVICE,
                              .alpha.pointer = alpha,
                              .beta.pointer = beta};
    TRY(read_matrix(&product.a, a, layout_a, slots[TRANSPOSE_A], m, k, batches));
    TRY(read_matrix(&product.b, b, layout_b, slots[TRANSPOSE_B], k, n, batches));
    TRY(read_matrix(&product.c, c, layout_c, CUBLAS_OP_N, m, n, batches));
    TRY(read_matrix(&product.d, d, layout_d, CUBLAS_OP_N, m, n, batches));
    TRY(read_epilogue(&product, slots));
    return product_launch(&product, stream);
}
