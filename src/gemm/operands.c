#include "gemm/operands.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    ALIGNMENT = 256, /* cuBLAS chooses its kernels by no coarser one */
    LEADING_STEP = 64,
};

void *carve(struct carver *carver, int64_t count, size_t size)
{
    const uintptr_t start = carver->base + carver->used;
    carver->used += roundup((size_t)count * size, ALIGNMENT);
    return (void *)start;
}

static struct matrix packed(const struct matrix *matrix, int64_t batch)
{
    struct matrix copy = *matrix;
    copy.leading = MIN(matrix->leading, roundup(matrix_line_length(matrix), LEADING_STEP) +
                                            matrix->leading % LEADING_STEP);
    const int64_t elements =
        MAX(copy.leading, matrix_line_length(matrix)) * matrix_line_count(matrix);
    copy.stride = batch > 1 && (matrix->listed || matrix->stride) ? elements : 0;
    copy.listed = false;
    return copy;
}

struct matrix carve_like(struct carver *carver, const struct matrix *matrix, int64_t batch)
{
    struct matrix copy = packed(matrix, batch);
    const int64_t elements = copy.stride * (batch - 1) + matrix_line_length(&copy) +
                             copy.leading * (matrix_line_count(&copy) - 1);
    /* Never at the very start, so that it cannot be taken for none. */
    const size_t skew = ALIGNMENT + (matrix->listed ? 0 : (uintptr_t)matrix->data % ALIGNMENT);
    copy.data = (char *)((uintptr_t)carve(carver, 1, skew + (size_t)elements * copy.size) + skew);
    return copy;
}

struct scalar scalar_one(cudaDataType type)
{
    const bool is_double = type == CUDA_R_64F || type == CUDA_C_64F;
    return (struct scalar){.bytes = {is_double            ? 0x3FF0000000000000
                                     : type == CUDA_R_16F ? 0x3C00
                                     : type == CUDA_R_32I ? 1
                                                          : 0x3F800000}};
}

struct product carve_inputs(struct carver *carver, const struct product *product)
{
    struct product copy = *product;
    for (enum operand i = 0; i < OPERAND_COUNT; i++) {
        const struct matrix *own = operand_of(product, i);
        struct matrix *kept = (struct matrix *)operand_of(&copy, i);
        *kept = own->data && i != OPERAND_D ? carve_like(carver, own, product->batch)
                                            : packed(own, product->batch);
    }
    copy.d.data = NULL;
    if (product->alpha.on_device && product->beta.on_device) {
        copy.alpha.on_device = carve(carver, 1, sizeof copy.alpha.bytes);
        copy.beta.on_device = carve(carver, 1, sizeof copy.beta.bytes);
    } else if (product->alpha.on_device) { /* a vector */
        copy.alpha = scalar_one(product->scale_type);
    }
    return copy;
}

void carve_saved_c(struct carver *carver, struct check_job *job)
{
    struct product *product = &job->product;
    if (product->c.data && (product->c.data == product->d.data || product->c.listed)) {
        job->live_c = product->c;
        product->c = carve_like(carver, &product->c, product->batch);
    }
}

double matrix_bytes(const struct matrix *matrix, int64_t batch)
{
    return matrix->data
               ? (double)matrix->rows * (double)matrix->columns * (double)batch * matrix->size
               : 0;
}

double product_bytes(const struct product *product)
{
    double bytes = 0;
    for (enum operand i = 0; i < OPERAND_COUNT; i++)
        bytes += matrix_bytes(operand_of(product, i), product->batch);
    return bytes;
}

double product_operations(const struct product *product)
{
    return (type_is_complex(product->a.type) ? 8 : 2) * (double)product->d.rows *
           (double)product->d.columns * (double)product->a.columns * (double)product->batch;
}

/* In elements. */
static int64_t member_span(const struct matrix *matrix)
{
    return (matrix_line_count(matrix) - 1) * matrix->leading + matrix_line_length(matrix);
}

/* Members may follow each other, or lie side by side within the leading dimension. */
static bool members_overlap(const struct matrix *d, int64_t batch)
{
    const int64_t stride = llabs(d->stride), length = matrix_line_length(d);
    return batch > 1 && !d->listed && stride < member_span(d) &&
           (stride < length || stride * (batch - 1) + length > d->leading);
}

struct range {
    uintptr_t start, end;
};

static struct range range_of(const struct matrix *matrix, int64_t batch)
{
    const uintptr_t first = (uintptr_t)matrix->data;
    const uintptr_t last = first + (uintptr_t)((batch - 1) * matrix->stride * matrix->size);
    return (struct range){MIN(first, last),
                          MAX(first, last) + (uintptr_t)(member_span(matrix) * matrix->size)};
}

static bool overlap(const struct matrix *input, const struct matrix *d, int64_t batch)
{
    if (!input->data || input->listed || d->listed)
        return input->data == d->data;
    const struct range own = range_of(input, batch), other = range_of(d, batch);
    if (own.end <= other.start || other.end <= own.start)
        return false;
    /* Factorisations update one block of a matrix from others beside it. */
    const int64_t pitch = d->leading * d->size;
    if (batch > 1 || input->leading * input->size != pitch)
        return true;
    const int64_t shift = ((int64_t)(own.start - other.start) % pitch + pitch) % pitch;
    return shift < matrix_line_length(d) * d->size ||
           shift + matrix_line_length(input) * input->size > pitch;
}

bool product_can_be_checked(const struct product *product, enum unchecked *reason)
{
    /* These keep offsets, and the number of blocks in a grid, far from overflow. */
    const double most_bytes = 1e13, most_lines = 2e9;
    const struct matrix *d = &product->d;
    *reason = UNCHECKED_EMPTY;
    if (!product->a.data || !product->b.data || !d->data || product_operations(product) == 0)
        return false;
    *reason = UNCHECKED_UNSUPPORTED;
    for (enum operand i = 0; i < OPERAND_COUNT; i++) {
        const struct matrix *each = operand_of(product, i);
        const double span = ((double)each->leading * (double)matrix_line_count(each) +
                             (double)llabs(each->stride) * (double)(product->batch - 1));
        if (each->data && (!each->size || span > most_bytes ||
                           (!each->listed && (uintptr_t)each->data % MIN(each->size, 8))))
            return false;
    }
    if (!type_size(product->scale_type) || product_bytes(product) > most_bytes ||
        (double)product->batch * (double)(d->rows + d->columns + product->a.columns) > most_lines)
        return false;
    *reason = UNCHECKED_OVERLAPPING;
    const bool is_in_place = product->c.data == d->data && product->c.leading == d->leading &&
                             product->c.stride == d->stride && product->c.type == d->type &&
                             product->c.by_rows == d->by_rows;
    return !members_overlap(d, product->batch) && !overlap(&product->a, d, product->batch) &&
           !overlap(&product->b, d, product->batch) &&
           !overlap(&product->bias, d, product->batch) &&
           (is_in_place || !overlap(&product->c, d, product->batch));
}
