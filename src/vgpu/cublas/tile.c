/* Computing a tile. Its bits depend on nothing but the inputs: not on the SM, nor on how many run.
 */
#include "vgpu/cublas/tile.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/random.h"
#include "vgpu/cublas/element.h"

enum {
    PANEL = 256
}; /* how much of the inner dimension is converted at a time */

/* OpenBLAS's Fortran interface, in which all four precisions have one signature. */
typedef void gemm_function(const char *transpose_a, const char *transpose_b, const int *m,
                           const int *n, const int *k, const void *alpha, const void *a,
                           const int *lda, const void *b, const int *ldb, const void *beta, void *c,
                           const int *ldc);

static struct precision {
    cudaDataType type;
    const char *symbol;
    gemm_function *gemm;
} precisions[] = {
    {CUDA_R_32F, "sgemm_", NULL},
    {CUDA_R_64F, "dgemm_", NULL},
    {CUDA_C_32F, "cgemm_", NULL},
    {CUDA_C_64F, "zgemm_", NULL},
};

bool tile_load_blas(void)
{
    static const char name[] = "libopenblas.so.0";
    void *in_use = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    void *library = in_use ? in_use : dlopen(name, RTLD_NOW);
    void (*set_threads)(int) = library ? dlsym(library, "openblas_set_num_threads") : NULL;
    bool found = set_threads;
    for (size_t i = 0; found && i < COUNT_OF(precisions); i++)
        found = (precisions[i].gemm = dlsym(library, precisions[i].symbol));
    if (!found)
        log_message("the virtual cuBLAS needs OpenBLAS: %s", dlerror());
    else if (!in_use)
        set_threads(1); /* the SMs already fill the cores */
    return found;
}

/* Sums of 16-bit numbers are kept in floats, and those of integers, exactly, in doubles. */
static const struct precision *precision_of(const struct product *product)
{
    cudaDataType type = product->d.type == CUDA_R_32I ? CUDA_R_64F : product->a.type;
    for (size_t i = 1; i < COUNT_OF(precisions); i++)
        if (precisions[i].type == type)
            return &precisions[i];
    return &precisions[0];
}

static char *element_at(const struct matrix *matrix, int64_t row, int64_t column)
{
    int64_t index =
        matrix->transposed ? row * matrix->leading + column : column * matrix->leading + row;
    return (char *)matrix->data + index * (int64_t)element_size(matrix->type);
}

static struct run column_of(const struct matrix *matrix, int64_t column, int64_t rows)
{
    return (struct run){element_at(matrix, 0, column), matrix->type,
                        matrix->transposed ? matrix->leading : 1, rows};
}

struct region {
    int64_t row, column, rows, columns;
};

/* Narrows a batch of matrices to a region of one of them. False if kernels may not touch that. */
static bool narrow(struct matrix *matrix, bool listed, int64_t batch, struct region region)
{
    size_t size = element_size(matrix->type);
    if (listed &&
        !cushionVirtualIsMapped((const void *const *)matrix->data + batch, sizeof(void *)))
        return false;
    matrix->data = listed ? ((const void *const *)matrix->data)[batch]
                          : (const char *)matrix->data + batch * matrix->stride * (int64_t)size;
    if (!matrix->data)
        return false;
    const char *first = element_at(matrix, region.row, region.column);
    matrix->data = first;
    const char *last = element_at(matrix, region.rows - 1, region.columns - 1);
    return (uintptr_t)first % MIN(size, sizeof(float)) == 0 &&
           cushionVirtualIsMapped(first, (size_t)(last - first) + size);
}

static bool fetch(struct scalar *scalar, cudaDataType type)
{
    if (!cushionVirtualIsMapped(scalar->pointer, element_size(type)))
        return false;
    scalar->value = element_read(scalar->pointer, type);
    return true;
}

static bool is_zero(struct number number)
{
    return number.real == 0 && number.imaginary == 0;
}

/* Makes the product that of one tile. As in BLAS, what is scaled by zero is not read. */
static bool narrow_to_tile(struct product *tile, uint64_t block)
{
    int64_t down = howmany(tile->m, TILE);
    int64_t across = howmany(tile->n, TILE);
    int64_t row = (int64_t)block % down * TILE;
    int64_t column = (int64_t)block / down % across * TILE;
    int64_t batch = (int64_t)block / down / across;
    tile->m = MIN(TILE, tile->m - row);
    tile->n = MIN(TILE, tile->n - column);
    if (tile->scalars_on_device &&
        !(fetch(&tile->alpha, tile->scale_type) && fetch(&tile->beta, tile->scale_type)))
        return false;
    if (is_zero(tile->alpha.value))
        tile->k = 0;
    struct region output = {row, column, tile->m, tile->n};
    bool listed = tile->listed;
    return (!tile->k ||
            narrow(&tile->a, listed, batch, (struct region){row, 0, tile->m, tile->k})) &&
           (!tile->k ||
            narrow(&tile->b, listed, batch, (struct region){0, column, tile->k, tile->n})) &&
           (is_zero(tile->beta.value) || narrow(&tile->c, listed, batch, output)) &&
           (!tile->bias.data ||
            narrow(&tile->bias, false, batch, (struct region){row, 0, tile->m, 1})) &&
           narrow(&tile->d, listed, batch, output);
}

/* A region of the matrix in the given type: in place if it has that type, otherwise in `space`. */
static struct matrix panel_of(const struct matrix *matrix, struct region region, cudaDataType type,
                              void *space)
{
    struct matrix source = *matrix;
    source.data = element_at(matrix, region.row, region.column);
    if (source.type == type)
        return source;
    int64_t length = source.transposed ? region.columns : region.rows;
    int64_t lines = source.transposed ? region.rows : region.columns;
    source.transposed = false;
    for (int64_t line = 0; line < lines; line++) {
        struct number numbers[PANEL];
        if (type == CUDA_R_32F) {
            run_widen(column_of(&source, line, length), (float *)space + line * length);
        } else {
            run_read(column_of(&source, line, length), numbers);
            run_write((struct run){(double *)space + line * length, type, 1, length}, numbers);
        }
    }
    return (struct matrix){
        .data = space, .type = type, .leading = length, .transposed = matrix->transposed};
}

static const char *operation_of(const struct matrix *matrix)
{
    bool conjugated = matrix->conjugated && is_complex(matrix->type);
    return matrix->transposed ? (conjugated ? "C" : "T") : (conjugated ? "R" : "N");
}

struct scratch {
    struct number sums[TILE * TILE];
    double a[TILE * PANEL], b[PANEL * TILE];
};

static struct matrix multiply(const struct product *tile, struct scratch *scratch)
{
    const struct precision *precision = precision_of(tile);
    cudaDataType type = precision->type;
    struct number zero = {0, 0}, one;
    run_write((struct run){&one, type, 1, 1}, &(struct number){1, 0});
    int m = (int)tile->m, n = (int)tile->n;
    for (int64_t done = 0; done < tile->k; done += PANEL) {
        int k = (int)MIN(PANEL, tile->k - done);
        struct matrix a = panel_of(&tile->a, (struct region){0, done, m, k}, type, scratch->a);
        struct matrix b = panel_of(&tile->b, (struct region){done, 0, k, n}, type, scratch->b);
        precision->gemm(operation_of(&a), operation_of(&b), &m, &n, &k, &one, a.data,
                        &(int){(int)a.leading}, b.data, &(int){(int)b.leading}, done ? &one : &zero,
                        scratch->sums, &m);
    }
    return (struct matrix){.data = scratch->sums, .type = type, .leading = m};
}

/* Real numbers stay apart, since an infinity times an imaginary part of 0 would be NaN. */
static void add_scaled(struct number *sums, struct number scale, struct run run)
{
    struct number x[TILE];
    run_read(run, x);
    for (int64_t i = 0; i < run.count; i++)
        sums[i].real += scale.real * x[i].real;
    for (int64_t i = 0; is_complex(run.type) && i < run.count; i++) {
        sums[i].real -= scale.imaginary * x[i].imaginary;
        sums[i].imaginary += scale.real * x[i].imaginary + scale.imaginary * x[i].real;
    }
}

/* cuBLASLt's GELU is the tanh approximation. */
static double activate(enum activation activation, double x)
{
    if (activation == ACTIVATION_GELU)
        return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    return x < 0 ? 0 : x;
}

static void finish(const struct product *tile, const struct matrix *sums)
{
    for (int64_t column = 0; column < tile->n; column++) {
        struct number values[TILE] = {0};
        if (tile->k)
            add_scaled(values, tile->alpha.value, column_of(sums, column, tile->m));
        if (!is_zero(tile->beta.value))
            add_scaled(values, tile->beta.value, column_of(&tile->c, column, tile->m));
        if (tile->bias.data)
            add_scaled(values, (struct number){1, 0}, column_of(&tile->bias, 0, tile->m));
        for (int64_t row = 0; tile->activation && row < tile->m; row++)
            values[row].real = activate(tile->activation, values[row].real);
        run_write(column_of(&tile->d, column, tile->m), values);
    }
}

/* The accumulator of integers has 32 bits, though a double stands for it here. */
static void flip_a_bit(unsigned char *sum, cudaDataType type, bool is_integer, uint64_t choice)
{
    if (is_integer) {
        double value;
        memcpy(&value, sum, sizeof value);
        value = (int32_t)((uint32_t)(int64_t)value ^ UINT32_C(1) << choice % 32);
        memcpy(sum, &value, sizeof value);
    } else {
        sum[choice / CHAR_BIT % element_size(type)] ^= 1U << choice % CHAR_BIT;
    }
}

/* Every tile draws the same elements of the whole product, and flips those that are its own. */
static void apply_faults(const struct product *whole, struct host_faults faults, uint64_t block,
                         const struct matrix *sums)
{
    for (unsigned i = 0; i < faults.count; i++) {
        int64_t row = (int64_t)(random_next(&faults.seed) % (uint64_t)whole->m);
        int64_t column = (int64_t)(random_next(&faults.seed) % (uint64_t)whole->n);
        int64_t batch = (int64_t)(random_next(&faults.seed) % (uint64_t)whole->batches);
        uint64_t choice = random_next(&faults.seed);
        int64_t across = batch * howmany(whole->n, TILE) + column / TILE;
        if (across * howmany(whole->m, TILE) + row / TILE == (int64_t)block)
            flip_a_bit((unsigned char *)element_at(sums, row % TILE, column % TILE), sums->type,
                       whole->d.type == CUDA_R_32I, choice);
    }
}

static CUresult run_tile(const void *argument, struct host_faults faults, uint64_t block,
                         unsigned sm)
{
    (void)sm;
    struct product tile = *(const struct product *)argument;
    if (!narrow_to_tile(&tile, block))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    struct scratch *scratch = malloc(sizeof *scratch);
    if (!scratch)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct matrix sums = multiply(&tile, scratch);
    if (tile.k)
        apply_faults(argument, faults, block, &sums);
    finish(&tile, &sums);
    free(scratch);
    return CUDA_SUCCESS;
}

/* Time follows the width of the inputs. A complex product is four real ones of half its width. */
static double multiply_adds(const void *argument)
{
    const struct product *product = argument;
    double width = (double)element_size(product->a.type) / sizeof(float);
    return (is_complex(product->a.type) ? 2 * width : width) * (double)product->m *
           (double)product->n * (double)product->k * (double)product->batches;
}

const struct host_kernel tile_kernel = {"virtual_gemm", sizeof(struct product), run_tile,
                                        multiply_adds};
