#include "inject/gemm.h"

#include <limits.h>
#include <math.h>

#include "base/macros.h"
#include "inject/injector.h"
#include "report/ledger.h"

extern const unsigned char gemm_fault_image[];

static const struct {
    cudaDataType type;
    unsigned size; /* of one real number */
    unsigned parts;
} types[] = {
    {CUDA_R_8I, 1, 1},   {CUDA_R_8F_E4M3, 1, 1}, {CUDA_R_8F_E5M2, 1, 1}, {CUDA_R_16F, 2, 1},
    {CUDA_R_16BF, 2, 1}, {CUDA_R_32F, 4, 1},     {CUDA_R_32I, 4, 1},     {CUDA_R_64F, 8, 1},
    {CUDA_C_16F, 2, 2},  {CUDA_C_16BF, 2, 2},    {CUDA_C_32F, 4, 2},     {CUDA_C_64F, 8, 2},
};

static bool in_real_numbers(struct gemm_output *output, cudaDataType type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].type == type) {
            output->element_size = types[i].size;
            output->rows *= types[i].parts;
            output->leading *= types[i].parts;
            output->stride *= types[i].parts;
            return true;
        }
    }
    return false;
}

static bool prepare(CUstream stream, CUkernel *kernel, CUdeviceptr *state, struct error *error)
{
    static CUlibrary library;
    CUcontext context;
    struct driver_visit visit;
    if (!DRIVER_CALL(error, cuStreamGetCtx, stream, &context) ||
        !driver_enter(&visit, context, error))
        return false;
    injector_lock();
    const struct injection_site *site = injector_site(error);
    const bool prepared =
        site &&
        (library || DRIVER_CALL(error, cuLibraryLoadData, &library, gemm_fault_image, NULL, NULL, 0,
                                NULL, NULL, 0)) &&
        DRIVER_CALL(error, cuLibraryGetKernel, kernel, library, "cushion_gemm_fault");
    *state = site ? site->state : 0;
    injector_unlock();
    driver_leave(&visit);
    return prepared;
}

static struct gemm_fault describe(const struct fault *fault, const struct gemm_output *output)
{
    const uint64_t mask = fault_mask(fault, 8 * output->element_size);
    return (struct gemm_fault){
        .output = *output,
        .sms = fault->sms,
        .lanes = fault->lanes,
        .set = fault->damage == DAMAGE_STUCK_AT_1 ? mask : 0,
        .clear = fault->damage == DAMAGE_STUCK_AT_0 ? mask : 0,
        .flip = fault->damage == DAMAGE_FLIP ? mask : 0,
        .pattern = fault->pattern,
        .pattern_mask = fault->pattern_mask,
        .seed = fault_random(fault, 0),
        .threshold = fault->rate > 0 ? (uint64_t)ldexp(fault->rate, 64) : UINT64_MAX,
        .count = fault->count,
        .after_ns = fault->after_ns,
    };
}

static int64_t tiles_along(int64_t length)
{
    return (length + GEMM_FAULT_TILE - 1) / GEMM_FAULT_TILE;
}

static bool damage(const struct injector *injector, const char *name,
                   const struct gemm_output *output, CUstream stream, launch_function *launch,
                   struct error *error)
{
    const int64_t tiles = tiles_along(output->rows) * tiles_along(output->columns) * output->batch;
    CUkernel kernel;
    CUdeviceptr state;
    if (tiles <= 0)
        return true;
    if (!prepare(stream, &kernel, &state, error))
        return false;
    for (unsigned i = 0; state && i < injector->faults.count; i++) {
        const struct fault *fault = &injector->faults.faults[i];
        if (fault->unit != UNIT_GEMM || !fault_selects_kernel(fault, name))
            continue;
        struct gemm_fault argument = describe(fault, output);
        argument.state = state;
        argument.index = i;
        ledger_own_entry()->instrumented++;
        if (!driver_check(launch((CUfunction)kernel, (unsigned)(tiles < INT_MAX ? tiles : INT_MAX),
                                 1, 1, GEMM_FAULT_TILE, 1, 1, 0, stream, (void *[]){&argument},
                                 NULL),
                          "cuLaunchKernel", error))
            return false;
    }
    return true;
}

static const struct injector *injector_of_products(void)
{
    const struct injector *injector = driver_attach() ? injector_get() : NULL;
    return injector && injector->in_products ? injector : NULL;
}

static void inject(const char *name, struct gemm_output *output, cudaDataType type, CUstream stream,
                   launch_function *launch)
{
    struct error error;
    if (!in_real_numbers(output, type))
        error_set(&ledger_own_entry()->passed_over, "%s has an output of type %d", name, (int)type);
    else if (!damage(injector_get(), name, output, stream, launch, &error))
        injector_refuse(&error);
}

void inject_into_gemm(int major, cublasHandle_t handle, const char *name, struct gemm_output output,
                      cudaDataType type, launch_function *launch)
{
    cudaStream_t stream;
    if (injector_of_products() &&
        LIBRARY_CALL(major, cublasGetStream_v2, handle, &stream) == CUBLAS_STATUS_SUCCESS)
        inject(name, &output, type, stream, launch);
}

void inject_into_matmul(int major, void *d, cublasLtMatrixLayout_t layout, cudaStream_t stream,
                        launch_function *launch)
{
    if (!injector_of_products())
        return;
    struct gemm_output output = {0};
    uint32_t type = 0;
    int32_t order = CUBLASLT_ORDER_COL;
    int32_t batch = 1;
    uint32_t batch_mode = CUBLASLT_BATCH_MODE_STRIDED;
    size_t written;
#define READ(attribute, into)                                                                      \
    LIBRARY_CALL(major, cublasLtMatrixLayoutGetAttribute, layout,                                  \
                 CUBLASLT_MATRIX_LAYOUT_##attribute, into, sizeof *(into), &written)
    READ(TYPE, &type);
    READ(ORDER, &order);
    READ(ROWS, order == CUBLASLT_ORDER_ROW ? &output.columns : &output.rows);
    READ(COLS, order == CUBLASLT_ORDER_ROW ? &output.rows : &output.columns);
    READ(LD, &output.leading);
    READ(BATCH_COUNT, &batch);
    READ(STRIDED_BATCH_OFFSET, &output.stride);
    READ(BATCH_MODE, &batch_mode);
    output.batch = batch;
    output.first = d;
    output.each = batch_mode == CUBLASLT_BATCH_MODE_STRIDED ? NULL : d;
    if (order == CUBLASLT_ORDER_COL || order == CUBLASLT_ORDER_ROW)
        inject("cublasLtMatmul", &output, (cudaDataType)type, stream, launch);
    else
        error_set(&ledger_own_entry()->passed_over, "cublasLtMatmul has a tiled output layout");
}
