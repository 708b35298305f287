/* Reading and writing numbers of any type that products support. */
#pragma once

#include "vgpu/cublas/product.h"

/* 0 for a type that is not supported. */
size_t element_size(cudaDataType type);

/* `count` elements that are `step` elements apart. */
struct run {
    void *first;
    cudaDataType type;
    int64_t step, count;
};

void run_read(struct run run, struct number *numbers);
void run_write(struct run run, const struct number *numbers);

/* Converts adjacent 8-bit or 16-bit elements to floats. */
void run_widen(struct run run, float *floats);

static inline struct number element_read(const void *element, cudaDataType type)
{
    struct number number;
    run_read((struct run){(void *)element, type, 1, 1}, &number);
    return number;
}

static inline bool is_complex(cudaDataType type)
{
    return type == CUDA_C_32F || type == CUDA_C_64F;
}
