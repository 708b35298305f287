/* One description for every matrix product: D = activation(alpha A B + beta C + bias). */
#pragma once

#include <stdbool.h>

#include <cuda_runtime_api.h>
#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#define TRY(expression)                                                                            \
    do {                                                                                           \
        cublasStatus_t try_status = (expression);                                                  \
        if (try_status != CUBLAS_STATUS_SUCCESS)                                                   \
            return try_status;                                                                     \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE)

struct matrix {
    const void *data; /* in a listed batch, an array of pointers on the device */
    cudaDataType type;
    int64_t leading;
    int64_t stride;  /* between the members of a batch */
    bool transposed; /* its rows, not its columns, are contiguous */
    bool conjugated;
};

struct number {
    double real, imaginary;
};

/* A scalar on the host is read at the call, and one on the device when the product runs. */
struct scalar {
    const void *pointer;
    struct number value;
};

enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU
};

struct product {
    int64_t m, n, k, batches;
    bool listed;
    struct matrix a, b, c, d;
    struct matrix bias; /* one column, or none */
    enum activation activation;
    cudaDataType scale_type;
    bool scalars_on_device;
    struct scalar alpha, beta;
};

/* The type of alpha and beta. */
cudaDataType scale_type_of(cublasComputeType_t compute, cudaDataType output);

/* The matrix as an operation presents it. */
cublasStatus_t matrix_apply(struct matrix *matrix, cublasOperation_t operation);

/* Checks the product and launches it as a kernel. */
cublasStatus_t product_launch(struct product *product, cudaStream_t stream);

/* The name of a status, or a description of it. */
const char *status_text(cublasStatus_t status, bool in_words);

/* Makes a context current, if none is. */
cublasStatus_t start_runtime(void);
