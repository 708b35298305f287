/* Reading and writing one number of any type that products support. */
#pragma once

#include "vgpu/cublas/product.h"

/* 0 for a type that is not supported. */
size_t element_size(cudaDataType type);

struct number element_read(const void *element, cudaDataType type);
void element_write(void *element, cudaDataType type, struct number value);

static inline bool is_complex(cudaDataType type)
{
    return type == CUDA_C_32F || type == CUDA_C_64F;
}
