#include "gemm/stand_in.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/random.h"
#include "gemm/evidence.h"
#include "gemm/operands.h"

enum {
    MOST_BYTES = 128 << 20, /* which leaves many tiles for each SM */
    SIZE_STEP = 128,
};

/* False if every size is small already. */
static bool halve(struct product *product)
{
    int64_t m = product->d.rows, n = product->d.columns, k = product->a.columns;
    int64_t *largest = k >= m && k >= n ? &k : m >= n ? &m : &n;
    if (product->batch > 1)
        product->batch /= 2;
    else if (*largest > SIZE_STEP)
        *largest = roundup(*largest / 2, SIZE_STEP);
    else
        return false;
    product->a.rows = product->c.rows = product->d.rows = m;
    product->b.columns = product->c.columns = product->d.columns = n;
    product->a.columns = product->b.rows = k;
    product->bias.rows = MIN(product->bias.rows, m);
    return true;
}

/* In every floating-point type, such a top byte gives a normal number below 2 in size. */
static void tame(const struct matrix *matrix, int64_t batch, uint8_t *bytes)
{
    const int64_t size = matrix->size / (type_is_complex(matrix->type) ? 2 : 1);
    const int64_t last = (batch - 1) * matrix->stride * matrix->size +
                         matrix_offset(matrix, matrix->rows - 1, matrix->columns - 1);
    for (int64_t top = size - 1; top < last + matrix->size; top += size)
        bytes[top] = (bytes[top] & 0x87) | 0x38;
}

static bool fill(const struct specimen *specimen, struct error *error)
{
    uint64_t dice = 0, *words = malloc(specimen->size);
    if (!words)
        return error_set(error, "out of memory");
    for (size_t i = 0; i < specimen->size / sizeof *words; i++)
        words[i] = random_next(&dice);
    for (enum operand i = 0; i < OPERAND_COUNT; i++) {
        const struct matrix *each = operand_of(&specimen->product, i);
        if (each->data)
            tame(each, specimen->product.batch,
                 (uint8_t *)words + ((CUdeviceptr)each->data - specimen->address));
    }
    const bool written = driver_write(specimen->address, words, specimen->size, error);
    free(words);
    return written;
}

static double bytes_needed(const struct product *product)
{
    struct product with_output = *product;
    with_output.d.data = product->a.data;
    return product_bytes(&with_output);
}

bool stand_in_make(struct specimen *specimen, struct error *error)
{
    struct product *product = &specimen->product;
    size_t free_bytes, total;
    specimen->address = 0;
    if (!DRIVER_CALL(error, cuMemGetInfo_v2, &free_bytes, &total))
        return false;
    while (bytes_needed(product) > (double)MIN(free_bytes / 2, MOST_BYTES) && halve(product))
        continue;
    if (specimen->call.workspace_size > free_bytes / 4) {
        specimen->call.workspace_size = 0;
        specimen->has_plan = false;
    }
    product->alpha = scalar_one(product->scale_type);
    product->beta = product->c.data ? product->alpha : (struct scalar){0};
    specimen_move(specimen, 0);
    CUdeviceptr address;
    if (!DRIVER_CALL(error, cuMemAlloc_v2, &address, specimen->size))
        return false;
    specimen_move(specimen, address);
    return fill(specimen, error);
}

void stand_in_release(const struct specimen *specimen)
{
    if (specimen->address)
        cuda.cuMemFree_v2(specimen->address);
}
