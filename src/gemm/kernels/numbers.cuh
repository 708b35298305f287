/* Elements of any type, as complex doubles. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "gemm/contract.h"

typedef double2 number;

static __device__ __forceinline__ number operator+(number a, number b)
{
    return {a.x + b.x, a.y + b.y};
}

static __device__ __forceinline__ number operator-(number a, number b)
{
    return {a.x - b.x, a.y - b.y};
}

static __device__ __forceinline__ number operator*(number a, number b)
{
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

static __device__ __forceinline__ double magnitude(number a)
{
    return fabs(a.x) + fabs(a.y);
}

static __device__ __forceinline__ double square(number a)
{
    return a.x * a.x + a.y * a.y;
}

static __device__ __forceinline__ bool is_zero(number a)
{
    return a.x == 0 && a.y == 0;
}

static __device__ __forceinline__ number load(const void *at, cudaDataType type)
{
    switch (type) {
    case CUDA_R_8I:
        return {(double)*(const int8_t *)at, 0};
    case CUDA_R_32I:
        return {(double)*(const int32_t *)at, 0};
    case CUDA_R_16F:
        return {__half2float(*(const __half *)at), 0};
    case CUDA_R_16BF:
        return {__uint_as_float((unsigned)*(const uint16_t *)at << 16), 0};
    case CUDA_R_32F:
        return {*(const float *)at, 0};
    case CUDA_R_64F:
        return {*(const double *)at, 0};
    case CUDA_C_32F:
        return {((const float *)at)[0], ((const float *)at)[1]};
    default:
        return {((const double *)at)[0], ((const double *)at)[1]};
    }
}

static __device__ void store(void *at, cudaDataType type, number value)
{
    switch (type) {
    case CUDA_R_32I:
        *(int32_t *)at = __double2int_rn(value.x);
        break;
    case CUDA_R_16F:
        *(__half *)at = __float2half((float)value.x);
        break;
    case CUDA_R_16BF:
        *(__nv_bfloat16 *)at = __float2bfloat16((float)value.x);
        break;
    case CUDA_C_32F:
        ((float *)at)[1] = (float)value.y;
        [[fallthrough]];
    case CUDA_R_32F:
        *(float *)at = (float)value.x;
        break;
    case CUDA_C_64F:
        ((double *)at)[1] = value.y;
        [[fallthrough]];
    default:
        *(double *)at = value.x;
    }
}

static __device__ __noinline__ number element(const matrix &of, int64_t member, int64_t row,
                                              int64_t column)
{
    const number value =
        load(matrix_member(&of, member) + matrix_offset(&of, row, column), of.type);
    return {value.x, of.conjugated ? -value.y : value.y};
}

static __device__ __noinline__ number value_of(const scalar &of, cudaDataType type)
{
    return load(of.on_device ? of.on_device : of.bytes, type);
}

/* As in BLAS, what is scaled by zero is not read: it may be garbage, or not there at all. */
static __device__ bool is_read(const product &of, operand which)
{
    const scalar &scale = which == OPERAND_C ? of.beta : of.alpha;
    return operand_of(&of, which)->data &&
           (which > OPERAND_C || !scale.on_device || !is_zero(value_of(scale, of.scale_type)));
}

static __device__ __forceinline__ void add_term(sum &total, number weight, double weight_squared,
                                                number value)
{
    const number term = weight * value;
    total.real += term.x;
    total.imaginary += term.y;
    total.squares += weight_squared * square(value);
}

static __device__ __forceinline__ void add_atomically(sum *total, sum more)
{
    atomicAdd(&total->real, more.real);
    atomicAdd(&total->squares, more.squares);
    if (more.imaginary != 0)
        atomicAdd(&total->imaginary, more.imaginary);
}

template <typename T> static __device__ __forceinline__ T warp_total(T value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

/* For a whole warp. */
static __device__ void add_warp(sum *total, sum more)
{
    more = {warp_total(more.real), warp_total(more.imaginary), warp_total(more.squares)};
    if (threadIdx.x % 32 == 0)
        add_atomically(total, more);
}
