/* Converting elements to and from double, which holds every supported type exactly. */
#include "vgpu/cublas/element.h"

#include <math.h>
#include <string.h>

size_t element_size(cudaDataType type)
{
    static const unsigned char sizes[] = {
        [CUDA_R_8I] = 1,  [CUDA_R_16F] = 2, [CUDA_R_16BF] = 2, [CUDA_R_32F] = 4,
        [CUDA_R_32I] = 4, [CUDA_R_64F] = 8, [CUDA_C_32F] = 8,  [CUDA_C_64F] = 16};
    return type < sizeof sizes ? sizes[type] : 0;
}

union bits {
    float value;
    uint32_t word;
};

struct number element_read(const void *element, cudaDataType type)
{
    const float *floats = element;
    const double *doubles = element;
    switch (type) {
    case CUDA_R_8I:
        return (struct number){*(const int8_t *)element, 0};
    case CUDA_R_32I:
        return (struct number){*(const int32_t *)element, 0};
    case CUDA_R_16F:
        return (struct number){*(const _Float16 *)element, 0};
    case CUDA_R_16BF:
        return (struct number){
            (union bits){.word = (uint32_t) * (const uint16_t *)element << 16}.value, 0};
    case CUDA_R_32F:
    case CUDA_C_32F:
        return (struct number){floats[0], type == CUDA_C_32F ? floats[1] : 0};
    default:
        return (struct number){doubles[0], type == CUDA_C_64F ? doubles[1] : 0};
    }
}

/* To nearest, with ties to even. */
static uint16_t to_bfloat16(float value)
{
    uint32_t word = (union bits){.value = value}.word;
    return isnan(value) ? INT16_MAX : (uint16_t)((word + 0x7fff + (word >> 16 & 1)) >> 16);
}

void element_write(void *element, cudaDataType type, struct number value)
{
    float floats[] = {(float)value.real, (float)value.imaginary};
    switch (type) {
    case CUDA_R_32I:
        *(uint32_t *)element = (uint32_t)(int64_t)fmod(value.real, 0x1p32);
        break;
    case CUDA_R_16F:
        *(_Float16 *)element = (_Float16)floats[0];
        break;
    case CUDA_R_16BF:
        *(uint16_t *)element = to_bfloat16(floats[0]);
        break;
    case CUDA_R_32F:
        *(float *)element = floats[0];
        break;
    case CUDA_C_32F:
        memcpy(element, floats, sizeof floats);
        break;
    case CUDA_R_64F:
        *(double *)element = value.real;
        break;
    default:
        memcpy(element, &value, sizeof value);
    }
}
