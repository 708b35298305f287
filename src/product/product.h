/* One description for every matrix product: D = alpha A B + beta C + bias. It is plain data, which
 * kernels read too. */
#pragma once

#include <library_types.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define HOST_AND_DEVICE static inline __host__ __device__
#else
#define HOST_AND_DEVICE static inline
#endif

/* A matrix as the product sees it, after any transposition; or a batch of them. */
struct matrix {
    char *data; /* NULL for none; in a listed batch, an array of pointers on the device */
    int64_t rows, columns;
    int64_t leading; /* elements from one line to the next; 0 repeats one line */
    int64_t stride;  /* and from one member of the batch to the next */
    cudaDataType type;
    uint8_t size; /* of an element, in bytes */
    bool by_rows; /* its lines, which are contiguous, are its rows and not its columns */
    bool conjugated;
    bool listed;
};

struct scalar {
    const void *on_device; /* or NULL, and then `bytes` holds it */
    uint64_t bytes[2];
};

struct product {
    struct matrix a, b, c, d, bias; /* `c` is none if beta is known to be zero */
    int64_t batch;
    struct scalar alpha, beta;
    cudaDataType scale_type;
};

HOST_AND_DEVICE int64_t matrix_line_length(const struct matrix *matrix)
{
    return matrix->by_rows ? matrix->columns : matrix->rows;
}

HOST_AND_DEVICE int64_t matrix_line_count(const struct matrix *matrix)
{
    return matrix->by_rows ? matrix->rows : matrix->columns;
}

HOST_AND_DEVICE struct matrix matrix_transposed(struct matrix matrix)
{
    const int64_t rows = matrix.rows;
    matrix.rows = matrix.columns;
    matrix.columns = rows;
    matrix.by_rows = !matrix.by_rows;
    return matrix;
}

/* The first element of one member of a batch. Only a kernel can find it in a listed one. */
HOST_AND_DEVICE char *matrix_member(const struct matrix *matrix, int64_t member)
{
    return matrix->listed ? ((char **)matrix->data)[member]
                          : matrix->data + member * matrix->stride * matrix->size;
}

/* In bytes, from the first element. */
HOST_AND_DEVICE int64_t matrix_offset(const struct matrix *matrix, int64_t row, int64_t column)
{
    return (matrix->by_rows ? row * matrix->leading + column : column * matrix->leading + row) *
           matrix->size;
}

HOST_AND_DEVICE bool type_is_complex(cudaDataType type)
{
    return type == CUDA_C_16F || type == CUDA_C_16BF || type == CUDA_C_32F || type == CUDA_C_64F;
}

/* 0 for a type that Cushion does not know. */
HOST_AND_DEVICE uint8_t type_size(cudaDataType type)
{
    switch (type) {
    case CUDA_R_8I:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return 1;
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    case CUDA_R_32F:
    case CUDA_R_32I:
    case CUDA_C_16F:
    case CUDA_C_16BF:
        return 4;
    case CUDA_R_64F:
    case CUDA_C_32F:
        return 8;
    case CUDA_C_64F:
        return 16;
    default:
        return 0;
    }
}
