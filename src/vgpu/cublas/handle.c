/* cuBLAS's handles and their settings, and its helpers that move matrices and vectors. */
#include "vgpu/cublas/handle.h"

#include <stdlib.h>

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    REQUIRE(handle);
    TRY(start_runtime());
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    REQUIRE_HANDLE(handle);
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

static bool is_sm_count(int count)
{
    int device, sm_count;
    return cudaGetDevice(&device) == cudaSuccess &&
           cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, device) ==
               cudaSuccess &&
           count >= 0 && count <= sm_count;
}

#define SETTING(Name, Type, member, is_valid)                                                      \
    cublasStatus_t cublasSet##Name(cublasHandle_t handle, Type value)                              \
    {                                                                                              \
        REQUIRE_HANDLE(handle);                                                                    \
        REQUIRE(is_valid);                                                                         \
        handle->member = value;                                                                    \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }                                                                                              \
    cublasStatus_t cublasGet##Name(cublasHandle_t handle, Type *value)                             \
    {                                                                                              \
        REQUIRE_HANDLE(handle);                                                                    \
        REQUIRE(value);                                                                            \
        *value = handle->member;                                                                   \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }

SETTING(Stream_v2, cudaStream_t, stream, true)
SETTING(PointerMode_v2, cublasPointerMode_t, pointer_mode, value <= CUBLAS_POINTER_MODE_DEVICE)
SETTING(MathMode, cublasMath_t, math_mode,
        value < 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
SETTING(AtomicsMode, cublasAtomicsMode_t, atomics_mode, value <= CUBLAS_ATOMICS_ALLOWED)
SETTING(SmCountTarget, int, sm_count_target, is_sm_count(value))

/* Products need no workspace. */
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size)
{
    (void)size;
    REQUIRE_HANDLE(handle);
    REQUIRE((uintptr_t)workspace % 256 == 0);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    (void)handle;
    REQUIRE(version);
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH};
    REQUIRE(value && type <= PATCH_LEVEL);
    *value = parts[type];
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    return status_text(status, false);
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status_text(status, true);
}

/* A NULL `stream` stands for the synchronous form. A vector is a matrix of one row. */
static cublasStatus_t move(int64_t rows, int64_t columns, int64_t size, const void *from,
                           int64_t from_leading, void *to, int64_t to_leading,
                           enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    REQUIRE(rows >= 0 && columns >= 0 && size > 0 && from_leading > 0 && to_leading > 0);
    size_t to_pitch = (size_t)to_leading * (size_t)size;
    size_t from_pitch = (size_t)from_leading * (size_t)size;
    size_t width = (size_t)rows * (size_t)size;
    size_t height = (size_t)columns;
    cudaError_t status =
        stream ? cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, *stream)
               : cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
    return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

#define UNPACK(...) __VA_ARGS__

#define MOVER(name, suffix, Int, shape, rows, kind)                                                \
    cublasStatus_t name##suffix(UNPACK shape, Int size, const void *from, Int from_step, void *to, \
                                Int to_step)                                                       \
    {                                                                                              \
        return move(rows, columns, size, from, from_step, to, to_step, kind, NULL);                \
    }                                                                                              \
    cublasStatus_t name##Async##suffix(UNPACK shape, Int size, const void *from, Int from_step,    \
                                       void *to, Int to_step, cudaStream_t stream)                 \
    {                                                                                              \
        return move(rows, columns, size, from, from_step, to, to_step, kind, &stream);             \
    }

#define MOVERS(suffix, Int)                                                                        \
    MOVER(cublasSetVector, suffix, Int, (Int columns), 1, cudaMemcpyHostToDevice)                  \
    MOVER(cublasGetVector, suffix, Int, (Int columns), 1, cudaMemcpyDeviceToHost)                  \
    MOVER(cublasSetMatrix, suffix, Int, (Int rows, Int columns), rows, cudaMemcpyHostToDevice)     \
    MOVER(cublasGetMatrix, suffix, Int, (Int rows, Int columns), rows, cudaMemcpyDeviceToHost)

MOVERS(, int)
MOVERS(_64, int64_t)
