#include "gemm/tolerance.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* The bounds below are on the largest error of a rounding, which is over twice its deviation. */
#define LIKELY_BOUNDS 3.0
#define TF32_UNIT 0x1p-10 /* it may truncate */

struct format {
    double unit;      /* the largest relative error of rounding to nearest */
    double underflow; /* and the absolute one near zero, where some units flush to zero */
    double largest;
};

static const struct format half = {0x1p-11, 0x1p-24, 65504};
static const struct format brain = {0x1p-8, FLT_MIN, 0x1.FEp127};
static const struct format single = {0x1p-24, FLT_MIN, FLT_MAX};
static const struct format dual = {0x1p-53, DBL_MIN, DBL_MAX};
static const struct format exact = {0x1p-53, 0,
                                    INT32_MAX}; /* but for the checksums' own rounding */

static const struct combination {
    cudaDataType input, output, scale;
    const struct format *sums, *result;
} combinations[] = {
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, &half, &half},
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, &single, &half},
    {CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, &single, &single},
    {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, &single, &brain},
    {CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, &single, &single},
    {CUDA_R_8I, CUDA_R_32F, CUDA_R_32F, &single, &single},
    {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, &exact, &exact},
    {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, &single, &single},
    {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, &dual, &dual},
    {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, &single, &single},
    {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, &dual, &dual},
};

static const struct combination *combination_of(const struct product *product)
{
    for (const struct combination *each = combinations;
         each < combinations + COUNT_OF(combinations); each++)
        if (each->input == product->a.type && each->input == product->b.type &&
            each->output == product->d.type && each->scale == product->scale_type)
            return each;
    return NULL;
}

static bool is_switched_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && strcmp(value, "0") != 0;
}

/* The rounding of the inputs, as a unit; or a negative number if that has no simple bound. */
static double input_unit(cudaDataType input, const struct gemm_settings *settings)
{
    const unsigned mode = settings->math_mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    const cublasComputeType_t compute = settings->compute;
    if (input == CUDA_R_64F || input == CUDA_C_64F)
        return compute == CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT ||
                       (mode & CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH) ||
                       is_switched_on("CUBLAS_EMULATE_DOUBLE_PRECISION")
                   ? -1
                   : 0;
    if (input != CUDA_R_32F && input != CUDA_C_32F)
        return 0;
    /* The old tensor modes allow fp16, whose range is not that of the inputs. */
    if (compute == CUBLAS_COMPUTE_32F_FAST_16F || compute == CUBLAS_COMPUTE_32F_EMULATED_16BFX9 ||
        mode == CUBLAS_TENSOR_OP_MATH || (mode & CUBLAS_FP32_EMULATED_BF16X9_MATH) ||
        settings->algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP ||
        is_switched_on("CUBLAS_EMULATE_SINGLE_PRECISION"))
        return -1;
    if (compute == CUBLAS_COMPUTE_32F_FAST_16BF)
        return 2 * brain.unit;
    return compute == CUBLAS_COMPUTE_32F_FAST_TF32 ||
                   (mode & CUBLAS_TF32_TENSOR_OP_MATH) == CUBLAS_TF32_TENSOR_OP_MATH ||
                   is_switched_on("NVIDIA_TF32_OVERRIDE")
               ? TF32_UNIT
               : 0;
}

static bool is_linear(const struct product *product, const struct gemm_settings *settings)
{
    const struct matrix *bias = &product->bias;
    const bool knows_bias =
        bias->data && (bias->type == product->d.type || bias->type == CUDA_R_32F);
    return !settings->is_opaque && !settings->has_side_outputs &&
           (!product->c.data || product->c.type == product->d.type) &&
           (settings->epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
            (settings->epilogue == CUBLASLT_EPILOGUE_BIAS && knows_bias));
}

/* Roundings that fall either way. */
static double walk_of(double unit, double k)
{
    return unit * (6 + sqrt(k) / 2);
}

bool tolerance_of(const struct product *product, const struct gemm_settings *settings,
                  struct tolerance *tolerance)
{
    const struct combination *types = combination_of(product);
    const double inputs = input_unit(product->a.type, settings);
    if (!types || inputs < 0 || !is_linear(product, settings))
        return false;
    const bool sums_in_half =
        settings->compute == CUBLAS_COMPUTE_16F || settings->compute == CUBLAS_COMPUTE_16F_PEDANTIC;
    const struct format *sums = sums_in_half ? &half : types->sums, *result = types->result;
    const double k = (double)product->a.columns * (type_is_complex(types->input) ? 2 : 1);

    /* Split-K may round each part, and each running total, to a 16-bit output. */
    const bool may_split_coarsely = product->d.size == 2;
    const double splits = may_split_coarsely ? fmin(k / 32, fmax(64, k / 256)) : 0;
    const double parts = may_split_coarsely ? result->unit : 0;

    /* Tensor cores truncate their sums: twice the error, and in one direction. */
    const double walk = walk_of(sums->unit, k), drift = sums->unit * k / 16;
    const double worst_of_terms = 2.5 * inputs + 2 * sums->unit * (k + 8) + parts;
    /* They also align a subnormal fp16 input as if it were normal, which an fp32 result shows. */
    const double aligned_as = types->input == CUDA_R_16F && result == &single ? 0x1p-14 : 0;
    *tolerance = (struct tolerance){
        .likely_of_results = LIKELY_BOUNDS * (result->unit + inputs + walk + drift),
        .likely_of_terms = LIKELY_BOUNDS * (inputs + walk + parts / 2),
        .worst_of_result = 2 * result->unit + 8 * sums->unit,
        .worst_of_terms = worst_of_terms,
        .worst_of_partial_sums = splits * result->unit + (sums_in_half ? 2 * sums->unit * k : 0),
        .underflow = (2 + splits) * result->underflow + 2 * k * sums->underflow,
        .input_floor = sums == &single ? FLT_MIN / worst_of_terms + aligned_as : 0,
        .largest_sum = sums->largest,
        .largest_result = result->largest,
    };
    return true;
}

bool tolerance_when_exposed(const struct product *product, const struct gemm_settings *settings,
                            struct tolerance *tolerance)
{
    const cudaDataType type = product->a.type;
    if ((type != CUDA_R_32F && type != CUDA_R_64F) || input_unit(type, settings) != 0 ||
        !tolerance_of(product, settings, tolerance))
        return false;
    /* These types round to nearest. Sums that drift even so, as those of equal terms do, make
     * columns suspect, but their elements are not taken for errors. */
    const double unit = combination_of(product)->sums->unit;
    tolerance->worst_of_partial_sums = 2 * tolerance->likely_of_results;
    tolerance->likely_of_results =
        LIKELY_BOUNDS * (unit + walk_of(unit, (double)product->a.columns));
    tolerance->input_floor *= tolerance->worst_of_terms / (2 * unit);
    tolerance->worst_of_terms = 2 * unit;
    return true;
}
