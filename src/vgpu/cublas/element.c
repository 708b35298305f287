/* Converting elements to and from double, which holds every supported type exactly. Each type has
 * its own loop, free of calls and branches, so that the compiler can vectorise it. */
#include "vgpu/cublas/element.h"

#include <math.h>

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

static float float_of(uint32_t word)
{
    return (union bits){.word = word}.value;
}

static uint32_t word_of(float value)
{
    return (union bits){.value = value}.word;
}

static float from_bfloat16(uint16_t half)
{
    return float_of((uint32_t)half << 16);
}

/* To nearest, with ties to even. */
static uint16_t to_bfloat16(float value)
{
    uint32_t word = word_of(value);
    return isnan(value) ? INT16_MAX : (uint16_t)((word + 0x7fff + (word >> 16 & 1)) >> 16);
}

static float from_float16(uint16_t half)
{
    const uint32_t rebias = (127 - 15) << 23;
    int32_t magnitude = half & 0x7fff;
    uint32_t subnormal = -(uint32_t)(magnitude < 0x400);
    uint32_t special = -(uint32_t)(magnitude >= 0x7c00);
    uint32_t normal = ((uint32_t)magnitude << 13) + rebias + (special & rebias);
    uint32_t word = (word_of((float)magnitude * 0x1p-24F) & subnormal) | (normal & ~subnormal);
    return float_of(word | (uint32_t)(half & 0x8000) << 16);
}

/* Runs the statement with `element` pointing at each in turn, and `i` counting them. */
#define EACH(Type, step, ...)                                                                      \
    for (int64_t i = 0; i < run.count; i++) {                                                      \
        Type *element = (Type *)run.first + i * (step);                                            \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    break

#define READ(Type, real) EACH(Type, run.step, numbers[i] = (struct number){real, 0})
#define READ_COMPLEX(Type)                                                                         \
    EACH(Type, 2 * run.step, numbers[i] = (struct number){element[0], element[1]})

void run_read(struct run run, struct number *numbers)
{
    switch (run.type) {
    case CUDA_R_8I:
        READ(int8_t, *element);
    case CUDA_R_32I:
        READ(int32_t, *element);
    case CUDA_R_16F:
        READ(uint16_t, from_float16(*element));
    case CUDA_R_16BF:
        READ(uint16_t, from_bfloat16(*element));
    case CUDA_R_32F:
        READ(float, *element);
    case CUDA_R_64F:
        READ(double, *element);
    case CUDA_C_32F:
        READ_COMPLEX(float);
    default:
        READ_COMPLEX(double);
    }
}

#define WRITE(Type, value) EACH(Type, run.step, *element = (Type)(value))
#define WRITE_COMPLEX(Type)                                                                        \
    EACH(Type, 2 * run.step, element[0] = (Type)numbers[i].real,                                   \
         element[1] = (Type)numbers[i].imaginary)

void run_write(struct run run, const struct number *numbers)
{
    switch (run.type) {
    case CUDA_R_32I:
        WRITE(uint32_t, (int64_t)fmod(numbers[i].real, 0x1p32));
    case CUDA_R_16F:
        WRITE(_Float16, (float)numbers[i].real);
    case CUDA_R_16BF:
        WRITE(uint16_t, to_bfloat16((float)numbers[i].real));
    case CUDA_R_32F:
        WRITE(float, numbers[i].real);
    case CUDA_R_64F:
        WRITE(double, numbers[i].real);
    case CUDA_C_32F:
        WRITE_COMPLEX(float);
    default:
        WRITE_COMPLEX(double);
    }
}

void run_widen(struct run run, float *floats)
{
    switch (run.type) {
    case CUDA_R_8I:
        EACH(int8_t, 1, floats[i] = *element);
    case CUDA_R_16F:
        EACH(uint16_t, 1, floats[i] = from_float16(*element));
    default:
        EACH(uint16_t, 1, floats[i] = from_bfloat16(*element));
    }
}
